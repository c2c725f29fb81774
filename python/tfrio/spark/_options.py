"""The data source's options, which Spark passes as strings under names of any case."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tfrio._files.files import File, LocalFile, NamedFile
from tfrio._read.inference import DEFAULT_LIMIT

_DEFAULT_PARTITION_BYTES = 128 << 20
_COMPRESSIONS = {"none": "", "gzip": "GZIP", "zlib": "ZLIB"}


@dataclass(frozen=True)
class Options:
    paths: list[str]
    # None when not given: found from the content in reading, and uncompressed in writing.
    compression: str | None
    storage_options: dict[str, Any] | None
    infer_limit: int | None
    max_partition_bytes: int

    @classmethod
    def parse(cls, given: Mapping[str, str]) -> Options:
        options = {name.lower(): value for name, value in given.items()}
        paths = json.loads(options.get("paths", "[]"))
        if "path" in options:
            paths.append(options["path"])
        if not paths:
            raise ValueError("tfrio needs a path, as in load(path) or save(path)")
        infer_all = options.get("inferlimit", "").lower() == "all"
        return cls(
            paths,
            _compression(options.get("compression")),
            _storage_options(options.get("storageoptions")),
            None if infer_all else _count(options, "inferLimit", DEFAULT_LIMIT),
            _count(options, "maxPartitionBytes", _DEFAULT_PARTITION_BYTES),
        )


def anchored(file: File) -> NamedFile:
    """Return a name that holds on the executors, which work in folders of their own."""
    assert isinstance(file, NamedFile)
    return LocalFile(os.path.join(os.getcwd(), file.name)) if file.is_local else file


def _compression(text: str | None) -> str | None:
    if text is not None and text.lower() not in _COMPRESSIONS:
        raise ValueError(f"the option compression must be none, gzip or zlib, not {text!r}")
    return None if text is None else _COMPRESSIONS[text.lower()]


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
