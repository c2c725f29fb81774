"""The data source's options, which Spark passes as strings under names of any case."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from tfrio._index import FileSet
from tfrio._read import DEFAULT_LIMIT

_HADOOP_CODECS = "org.apache.hadoop.io.compress."
_COMPRESSIONS = {
    **dict.fromkeys(["none", "uncompressed"], ""),
    **dict.fromkeys(["gzip", "gzipcodec"], "GZIP"),
    **dict.fromkeys(["zlib", "deflate", "deflatecodec", "defaultcodec"], "ZLIB"),
}
_RECORD_TYPES = {name.lower(): name for name in ("Example", "SequenceExample", "ByteArray")}
# Spark's own sources choose files by these, so ignoring one would read other files than were meant.
_FILE_FILTERS = ("pathGlobFilter", "recursiveFileLookup", "modifiedBefore", "modifiedAfter")


class Options:
    def __init__(self, given: Mapping[str, str]) -> None:
        options = {name.lower(): value for name, value in given.items()}
        self.paths: list[str] = json.loads(options.get("paths", "[]"))
        if "path" in options:
            self.paths.append(options["path"])
        if not self.paths:
            raise ValueError(
                "tfrio needs a path, as in load(path) or save(path). Spark does not pass on the "
                "path of a table, so tables cannot be used; in SQL, use CREATE TEMPORARY VIEW ... "
                "USING tfrio OPTIONS (path '...')"
            )
        for name in _FILE_FILTERS:
            if options.get(name.lower(), "false").lower() != "false":
                raise ValueError(
                    f"the option {name} is not supported; choose the files with a list of paths, "
                    "or a pattern such as folder/**/*.tfrecord"
                )
        self.compression = _compression(options)
        # As in spark-tfrecord, `codec` is for writing alone. A reader goes by each file's content.
        self._stated_compression = self.compression if "compression" in options else None
        self.record_type = _record_type(options.get("recordtype"))
        self.storage_options = _storage_options(options.get("storageoptions"))
        infer_all = options.get("inferlimit", "").lower() == "all"
        self.infer_limit = None if infer_all else _count(options, "inferLimit", DEFAULT_LIMIT)
        self.max_partition_bytes = _count(options, "maxPartitionBytes", 128 << 20)

    def files(self) -> FileSet:
        return FileSet.of(self.paths, self._stated_compression, self.storage_options)


def _compression(options: Mapping[str, str]) -> str:
    chosen = set()
    for name in options.keys() & {"compression", "codec"}:
        if (text := options[name].lower().removeprefix(_HADOOP_CODECS)) not in _COMPRESSIONS:
            raise ValueError(f"the option {name} must be none, gzip or zlib, not {options[name]!r}")
        chosen.add(_COMPRESSIONS[text])
    if len(chosen) > 1:
        raise ValueError("the options compression and codec disagree")
    return next(iter(chosen), "")


def _record_type(text: str | None) -> str | None:
    if text is not None and text.lower() not in _RECORD_TYPES:
        raise ValueError(
            f"the option recordType must be Example, SequenceExample or ByteArray, not {text!r}"
        )
    return text and _RECORD_TYPES[text.lower()]


def _storage_options(text: str | None) -> dict[str, Any] | None:
    if text is None:
        return None
    try:
        parsed = json.loads(text)
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        # The text may hold secrets, so it stays out of the message.
        raise ValueError("the option storageOptions must be a JSON object, as from json.dumps")
    return parsed


def _count(options: Mapping[str, str], name: str, default: int) -> int:
    text = options.get(name.lower(), str(default))
    if not text.isdecimal() or not int(text):
        raise ValueError(f"the option {name} must be a positive integer, not {text!r}")
    return int(text)
