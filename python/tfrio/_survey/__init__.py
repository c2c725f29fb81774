"""What records hold, for choosing a schema and for showing to people."""

from tfrio._survey.html_view import notebook_view, page
from tfrio._survey.partitions import Partitions, PartitionValues
from tfrio._survey.payloads import describe, extension_of, outline, payload_kind
from tfrio._survey.phrases import byte_size, counted, printable, quoted, span
from tfrio._survey.profile import Images, Profile
from tfrio._survey.survey import (
    SHAPE_SUFFIX,
    Key,
    Range,
    Survey,
    decode_any_example,
    kind_of,
    skim_files,
    strings_of,
    survey_files,
)
from tfrio._survey.tables import image_table, key_tables, number_table, record_rows, tally

__all__ = [
    "SHAPE_SUFFIX",
    "Images",
    "Key",
    "PartitionValues",
    "Partitions",
    "Profile",
    "Range",
    "Survey",
    "byte_size",
    "counted",
    "decode_any_example",
    "describe",
    "extension_of",
    "image_table",
    "key_tables",
    "kind_of",
    "notebook_view",
    "number_table",
    "outline",
    "page",
    "payload_kind",
    "printable",
    "quoted",
    "record_rows",
    "skim_files",
    "span",
    "strings_of",
    "survey_files",
    "tally",
]
