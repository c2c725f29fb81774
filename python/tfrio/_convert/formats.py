"""Tells the format of the input from its content, and that of the output from its name."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from pathlib import PurePosixPath

from tfrio import _core
from tfrio._convert.text import detect_encoding, open_decompressed
from tfrio._io.paths import File

_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".tfrecord": "tfrecord",
    ".tfrecords": "tfrecord",
    ".tfrec": "tfrecord",
}
_UNREADABLE = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save the sheet as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard; decompress it first",
    b"ARROW1": "an Arrow file; write its table with tfrio.arrow.write",
}
_SAMPLE_SIZE = 4096


def format_by_name(path: str) -> str | None:
    name = re.sub(r"(-\d+-of-\d+)?(\.(gz|bz2|xz|zz|zlib))?$", "", path.lower(), count=1)
    return _BY_SUFFIX.get(PurePosixPath(name).suffix)


def input_format(files: Sequence[File]) -> str:
    """Return the one format of `files`. An empty file is a TFRecord unless its name says not."""
    first = _format_of(files[0])
    # A TFRecord reader refuses other files by itself, which saves opening every shard here.
    for file in files[1:] if first != "tfrecord" else []:
        other = _format_of(file)
        if other != first and {first, other} != {"csv", "tsv"}:
            raise ValueError(
                f"{files[0].name} is {first}, but {file.name} is {other}; convert them apart"
            )
    return first


def _format_of(file: File) -> str:
    with file.open() as stored:
        start = stored.read(_SAMPLE_SIZE)
    if _core.is_record_header(start) or _is_zlib_of_records(start):
        return "tfrecord"
    with open_decompressed(file) as (content, _):
        start = content.read(_SAMPLE_SIZE)
    if _core.is_record_header(start):
        return "tfrecord"
    if start.startswith(b"PAR1") and not start.decode("latin-1")[:8].isprintable():
        return "parquet"
    for magic, what in _UNREADABLE.items():
        if start.startswith(magic):
            raise ValueError(f"{file.name}: this is {what}")

    text = start.decode(detect_encoding(start), "replace").lstrip("\ufeff \t\r\n")
    if re.match(r'(\[\s*)?\{\s*["}]', text):
        return "jsonl"
    return format_by_name(file.name) or ("csv" if start and "\0" not in text else "tfrecord")


def _is_zlib_of_records(start: bytes) -> bool:
    try:
        return _core.is_record_header(zlib.decompressobj().decompress(start, _SAMPLE_SIZE))
    except zlib.error:
        return False
