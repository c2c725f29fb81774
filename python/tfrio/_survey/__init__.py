"""What records hold, for choosing a schema and for showing to people."""

from tfrio._survey.payloads import describe, outline, payload_kind
from tfrio._survey.phrases import byte_size, counted, printable, quoted, span
from tfrio._survey.survey import (
    SHAPE_SUFFIX,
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
    "SHAPE_SUFFIX",
    "Context",
    "FeatureLists",
    "Key",
    "Range",
    "Survey",
    "byte_size",
    "counted",
    "decode_any_example",
    "describe",
    "kind_of",
    "outline",
    "payload_kind",
    "printable",
    "quoted",
    "skim_files",
    "span",
    "survey_files",
]
