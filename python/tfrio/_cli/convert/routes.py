"""Settles the formats of the input and the output, and checks the options against them."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence

from tfrio._cli.arguments import UsageError
from tfrio._cli.convert.options import Options
from tfrio._cli.convert.text import open_content
from tfrio._storage import (
    SAMPLE_SIZE,
    File,
    as_file,
    identify,
    is_records,
    same_file,
    split_sharded,
)

_SUFFIXES = {
    "csv": "csv",
    "tsv": "tsv|tab",
    "jsonl": "jsonl?|ndjson",
    "parquet": "parquet|pq",
    "tfrecord": "tfrecords?|tfrec",
}
_COMPRESSIONS = {".gz": "gzip", ".zz": "zlib", ".zlib": "zlib"}
_DELIMITED = ["csv", "tsv"]
# The formats of the input that each of these options applies to.
_INPUTS = {
    **dict.fromkeys(["type", "null"], (*_DELIMITED, "jsonl", "parquet")),
    "encoding": (*_DELIMITED, "jsonl"),
    **dict.fromkeys(["delimiter", "quoting", "header_line", "names"], _DELIMITED),
    **dict.fromkeys(["decimal", "thousands"], _DELIMITED),
}


def choose_route(files: Sequence[File], options: Options) -> None:
    """Fill in the options that the files and the output's name imply."""
    source = options.input_format = options.input_format or _input_format(files)
    target = options.output_format or _format_by_name(options.destination) or "tfrecord"
    options.output_format = target
    suffix = os.path.splitext(options.destination)[1].lower()
    options.compression = options.compression or _COMPRESSIONS.get(suffix)
    prefix, count, extension = split_sharded(options.destination) or (options.destination, None, "")
    if count and options.shards not in (None, count):
        raise UsageError(f"{options.destination} names {count} shards, but --shards another number")
    options.shards = options.shards or count

    if target in _DELIMITED or "tfrecord" not in (source, target):
        raise UsageError(
            f"cannot convert {source} to {target}: tables become tfrecord, and tfrecord becomes "
            "parquet, jsonl or tfrecord; --from and --to override the formats"
        )
    if target != "tfrecord" and options.compression == "zlib":
        raise UsageError(f"{target} cannot be compressed with zlib; use gzip")
    applies = {name: source in formats for name, formats in _INPUTS.items()}
    applies |= {
        "shards": target == "tfrecord",
        "shuffle": source == target,
        "slice": source == target,
    }
    for name in applies:
        if getattr(options, name) and not applies[name]:
            option = name.replace("_", "-")
            raise UsageError(f"--{option} does not apply when converting {source} to {target}")

    # Writing shards also removes those of an earlier run with another count.
    shard = re.compile(r"(.*)-\d+-of-\d+" + re.escape(extension))
    for file in files:
        name = os.path.realpath(file.name) if file.is_local else file.name
        if options.shards:
            name = match[1] if (match := shard.fullmatch(name)) else ""
        if name and same_file(as_file(name), as_file(prefix)):
            raise UsageError(
                f"writing {options.destination} would replace the input {file}; choose another name"
            )


def _format_by_name(path: str) -> str | None:
    ending = r"(-\d+-of-\d+)?(\.(gz|bz2|xz|zst|zz|zlib))?$"
    named = (f for f, suffix in _SUFFIXES.items() if re.search(rf"(?i)\.({suffix}){ending}", path))
    return next(named, None)


def _input_format(files: Sequence[File]) -> str:
    first = _format_of(files[0])
    # A TFRecord reader refuses other files by itself, which saves opening every shard here.
    for file in files[1:] if first != "tfrecord" else []:
        if (other := _format_of(file)) != first and {first, other} != {"csv", "tsv"}:
            raise ValueError(f"{files[0]} is {first}, but {file} is {other}; convert them apart")
    return first


def _format_of(file: File) -> str:
    if file.name.lower().endswith((".xlsx", ".xls", ".ods")):
        raise ValueError(f"{file}: this is a workbook; save the sheet as CSV")
    if is_records(file.read_range(0, SAMPLE_SIZE)):
        return "tfrecord"
    with open_content(file) as content:
        start = content.read(SAMPLE_SIZE)
    found = identify(start)
    if is_records(start) or (found and found.kind in ("zlib", "parquet")):
        return "parquet" if found and found.kind == "parquet" else "tfrecord"
    if found and found.kind not in ("json", "csv", "text", "xml"):
        raise ValueError(
            f"{file}: this looks like {found.name}, not a table; {found.advice}".rstrip("; ")
        )
    text = start.decode(json.detect_encoding(start), "replace")
    if re.match(r'\s*(\[\s*)?\{\s*["}]', text):
        return "jsonl"
    return _format_by_name(file.name) or ("csv" if start and "\0" not in text else "tfrecord")
