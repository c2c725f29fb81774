"""Moving an object within an fsspec file system, and confirming that it has arrived."""

from __future__ import annotations

import os
import posixpath
import time
from typing import Any

from fsspec import AbstractFileSystem

from tfrio._storage.clients import has_protocol

# What a store is given to finish a copy that it has only started.
_SECONDS_TO_COPY, _SLOWEST_BYTES_A_SECOND = 20, 5 << 20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0


def move(fs: Any, source: str, destination: str) -> None:
    store = fs.fs if isinstance(getattr(fs, "fs", None), AbstractFileSystem) else fs
    # The inherited `mv` and that of gcsfs take names for patterns, and skip what matches nothing.
    if type(store).mv is AbstractFileSystem.mv or has_protocol(store, "gs", "gcs"):
        # S3 answers only when the copy is whole, and its client checks that answer.
        if has_protocol(store, "s3"):
            fs.cp_file(source, destination)
        else:
            _copy(fs, source, destination)
        fs.rm_file(source)
    elif not _rename(fs, source, destination):
        _rename_over(fs, source, destination)


def _copy(fs: Any, source: str, destination: str) -> None:
    """Azure's copy is empty until it has ended, and needs its source until then."""
    size, pause = _size(fs, source), _FIRST_PAUSE
    fs.cp_file(source, destination)
    deadline = time.monotonic() + _SECONDS_TO_COPY + (size or 0) / _SLOWEST_BYTES_A_SECOND
    while (copied := _size(fs, destination)) != size:
        if time.monotonic() > deadline:
            raise OSError(f"its copy {destination} has only {copied or 0} of {size} bytes")
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


def _rename(fs: Any, source: str, destination: str) -> bool:
    """Tell whether it happened. HDFS refuses to replace a file, and fsspec hides that."""
    fs.mv(source, destination)
    return _size(fs, source) is None


def _rename_over(fs: Any, source: str, destination: str) -> None:
    aside = posixpath.join(posixpath.dirname(destination), f".{os.urandom(6).hex()}.old")
    refusal = OSError(f"the store did not rename it to {destination}")
    if not fs.isfile(destination) or not _rename(fs, destination, aside):
        raise refusal
    try:
        if not _rename(fs, source, destination):
            raise refusal
    except BaseException:
        fs.mv(aside, destination)
        raise
    fs.rm_file(aside)


def _size(fs: Any, path: str) -> int | None:
    fs.invalidate_cache(path)
    fs.invalidate_cache(posixpath.dirname(path))
    try:
        return int(fs.info(path)["size"] or 0)
    except FileNotFoundError:
        return None
