"""GZIP and ZLIB, as streams and as blocks."""

from tfrio._compression.blocks import HISTORY_SIZE, BlockRecorder, Blocks, find_blocks
from tfrio._compression.content import FILLER, Content, Extent, read_extents
from tfrio._compression.inflate import inflate_fast
from tfrio._compression.options import (
    Options,
    TFRecordOptions,
    as_options,
    compression_name,
    fast_zlib,
    full_zlib,
    stated_compression,
    window_bits,
)
from tfrio._compression.segments import (
    Progress,
    Segment,
    Span,
    compression_of,
    open_segment,
    open_span,
)
from tfrio._compression.text import open_content, read_lines

__all__ = [
    "FILLER",
    "HISTORY_SIZE",
    "BlockRecorder",
    "Blocks",
    "Content",
    "Extent",
    "Options",
    "Progress",
    "Segment",
    "Span",
    "TFRecordOptions",
    "as_options",
    "compression_name",
    "compression_of",
    "fast_zlib",
    "find_blocks",
    "full_zlib",
    "inflate_fast",
    "open_content",
    "open_segment",
    "open_span",
    "read_extents",
    "read_lines",
    "stated_compression",
    "window_bits",
]
