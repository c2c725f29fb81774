"""From files to examples and batches: in order, by number, and in epochs."""

from tfrio._read.inference import DEFAULT_LIMIT, InferredFeatures, features_of, infer_features
from tfrio._read.items import Items, Records, decode, located, optional_schema
from tfrio._read.sequential import (
    count_records,
    read_batches,
    read_examples,
    read_records,
    tf_record_iterator,
)
from tfrio._read.source import Source, describe_files
from tfrio._read.survey import (
    Context,
    FeatureLists,
    Key,
    Range,
    Survey,
    decode_any_example,
    kind_of,
    skim_files,
    survey_files,
)

__all__ = [
    "DEFAULT_LIMIT",
    "Context",
    "FeatureLists",
    "InferredFeatures",
    "Items",
    "Key",
    "Range",
    "Records",
    "Source",
    "Survey",
    "count_records",
    "decode",
    "decode_any_example",
    "describe_files",
    "features_of",
    "infer_features",
    "kind_of",
    "located",
    "optional_schema",
    "read_batches",
    "read_examples",
    "read_records",
    "skim_files",
    "survey_files",
    "tf_record_iterator",
]
