"""The two index formats, and the one catalog of where records lie."""

from tfrio._index.building import build_index, write_index
from tfrio._index.catalog import MOST_BYTES_A_GAP, Catalog, fingerprint
from tfrio._index.fileset import FileSet
from tfrio._index.indexes import Index, Indexes, split_file
from tfrio._index.layout import FRAMING_SIZE, Layout
from tfrio._index.scanning import scan_layout
from tfrio._index.sidecar import Arrays, beside
from tfrio._index.text_index import format_lines
from tfrio._index.verify import Report, check_files, verify

__all__ = [
    "FRAMING_SIZE",
    "MOST_BYTES_A_GAP",
    "Arrays",
    "Catalog",
    "FileSet",
    "Index",
    "Indexes",
    "Layout",
    "Report",
    "beside",
    "build_index",
    "check_files",
    "fingerprint",
    "format_lines",
    "scan_layout",
    "split_file",
    "verify",
    "write_index",
]
