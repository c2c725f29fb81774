"""Tells the format of the input from its content, and that of the output from its name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from tfrio import _core
from tfrio._convert.text import detect_encoding, open_decompressed
from tfrio._files.formats import SAMPLE_SIZE, detect_compression, identify
from tfrio._files.paths import File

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
    if file.name.lower().endswith((".xlsx", ".xls", ".ods")):
        raise ValueError(f"{file.name}: this is a workbook; save the sheet as CSV")
    with open_decompressed(file) as (content, _):
        start = content.read(SAMPLE_SIZE)
    if _core.is_record_header(start) or detect_compression(start) == "ZLIB":
        return "tfrecord"
    if start.startswith(b"PAR1"):
        return "parquet"
    encoding = detect_encoding(start)
    found = identify(start) if encoding == "utf-8" else None
    if found and not found.name.endswith("text"):
        advice = f"; {found.advice}" if found.advice else ""
        raise ValueError(f"{file.name}: this looks like {found.name}, not a table{advice}")

    text = start.decode(encoding, "replace").lstrip("\ufeff \t\r\n")
    if re.match(r'(\[\s*)?\{\s*["}]', text):
        return "jsonl"
    return format_by_name(file.name) or ("csv" if start and "\0" not in text else "tfrecord")
