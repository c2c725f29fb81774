from .html_view import notebook_view, page
from .partitions import Partitions, PartitionValues
from .payloads import describe, extension_of, outline, payload_kind
from .phrases import byte_size, counted, printable, quoted, span
from .profile import Images, Profile
from .survey import (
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
from .tables import image_table, key_tables, number_table, record_rows, tally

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
