"""Settles the formats of the input and the output, and checks the options against them."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from tfrio._cli.arguments import UsageError
from tfrio._cli.convert.options import Options
from tfrio._compression import open_content
from tfrio._storage import SAMPLE_SIZE, File, identify, is_records

_SUFFIXES = {
    "csv": "csv",
    "tsv": "tsv|tab",
    "jsonl": "jsonl?|ndjson",
    "parquet": "parquet|pq",
    "tfrecord": "tfrecords?|tfrec",
}
_COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".zz": "zlib", ".zlib": "zlib"}
# Extensions that promise a format or a compression which is never written.
_FOREIGN = re.compile(
    r"\.(np[yz]|h5|hdf5?|he5|nc|mat|zarr|pkl|pickle|joblib|pth?|ckpt|safetensors|onnx|pb|pbtxt"
    r"|arrow|arrows|feather|ipc|orc|avro|lance|mds|array_?record|riegeli|beton|msgpack|bson"
    r"|db|sqlite3?|duckdb|sql|lmdb|mdb|xls[xmb]?|ods|rds|rdata|dta|sav|arff|libsvm"
    r"|txt|md|xml|html?|ya?ml|toml|pdf|py|png|jpe?g|gif|bmp|tiff?|webp|wav|flac|mp[34]|avi"
    r"|tar|tgz|zip|7z|rar|bz2|xz|lzma|zstd?|lz4|snappy|br)(\.gz)?$",
    re.IGNORECASE,
)
_DELIMITED = ["csv", "tsv"]
# The formats of the input that each of these options applies to.
_INPUTS = {
    **dict.fromkeys(["type", "null"], (*_DELIMITED, "jsonl", "parquet")),
    "encoding": (*_DELIMITED, "jsonl"),
    **dict.fromkeys(["delimiter", "quoting", "header_line", "names", "skip_line"], _DELIMITED),
    **dict.fromkeys(["totals", "decimal", "thousands"], _DELIMITED),
}


def choose_route(files: Sequence[File], options: Options) -> None:
    """Fill in the options that the files and the output's name imply."""
    source = options.input_format = options.input_format or _input_format(files)
    name = options.prefix + options.extension
    target = options.output_format = options.output_format or _output_format(name)
    suffix = os.path.splitext(name)[1].lower()
    options.compression = options.compression or _COMPRESSIONS.get(suffix)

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
    for option in applies:
        if getattr(options, option) and not applies[option]:
            flag = option.replace("_", "-")
            raise UsageError(f"--{flag} does not apply when converting {source} to {target}")


def _output_format(name: str) -> str:
    if foreign := _FOREIGN.search(name):
        raise UsageError(
            f"cannot write a {foreign[0]} file: the output is TFRecord, .parquet or .jsonl, plain "
            "or with gzip; to use this name all the same, give the format with --to"
        )
    return _format_by_name(name) or "tfrecord"


def _format_by_name(path: str) -> str | None:
    ending = r"(-\d+-of-\d+)?(\.(gz|gzip|bz2|xz|zst|zz|zlib))?$"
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
    # Without their byte order marks and zeros, UTF-16 and UTF-32 start as ASCII does.
    if re.match(rb'[\xef\xbb\xbf\xfe\xff]*\s*(\[\s*)?\{\s*["}]', start.replace(b"\0", b"")):
        return "jsonl"
    is_text = found is not None or (start and b"\0" not in start)
    return _format_by_name(file.name) or ("csv" if is_text else "tfrecord")
