"""From files to examples and batches: in order, by number, and in epochs."""

from tfrio._read.images import run_image_pipeline
from tfrio._read.inference import DEFAULT_LIMIT, InferredFeatures, features_of, infer_features
from tfrio._read.items import Items, Records, optional_schema
from tfrio._read.origins import decode, image_damage, located
from tfrio._read.sequential import (
    count_records,
    read_batches,
    read_examples,
    read_records,
    tf_record_iterator,
)
from tfrio._read.source import Source, describe_files, payloads

__all__ = [
    "DEFAULT_LIMIT",
    "InferredFeatures",
    "Items",
    "Records",
    "Source",
    "count_records",
    "decode",
    "describe_files",
    "features_of",
    "image_damage",
    "infer_features",
    "located",
    "optional_schema",
    "payloads",
    "read_batches",
    "read_examples",
    "read_records",
    "run_image_pipeline",
    "tf_record_iterator",
]
