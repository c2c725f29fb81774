"""What `Source` and `Loader` need of a list of files that they read again and again."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from tfrio import _core
from tfrio._arrays.columns import Offsets
from tfrio._files.files import LocalFile, once_only
from tfrio._files.paths import File, fetch_ranges

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# A file ends in the checksum of its last record, or if it is compressed, of all its records.
_BYTES_SAMPLED = 64


def open_table(files: Sequence[File], offsets: Sequence[Offsets]) -> _core.RecordTable:
    """Return a table, which keeps some of the files open for as long as it lives."""
    return _core.RecordTable(
        _core.Shard.on_disk(file.name, starts, _core.FileVersion(file.name))
        if file.is_local
        else _core.Shard.in_memory(file.name, file.read_range(0, int(starts[-1])), starts, 0)
        for file, starts in zip(files, offsets, strict=True)
    )


def rereadable(files: Sequence[File]) -> list[File]:
    """Return `files` as they can be opened again later, even from another working directory."""
    for file in files:
        if not file.is_seekable():
            raise once_only(file)
    return [
        LocalFile(os.fspath(Path(file.name).absolute())) if file.is_local else file
        for file in files
    ]


def in_parallel(
    function: Callable[[_Item], _Result], items: Sequence[_Item], threads: int
) -> list[_Result]:
    """Map `function` over `items`. An error is that of the first item that fails."""
    if min(threads, len(items)) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads, "tfrio-scanner") as pool:
        return list(pool.map(function, items))


def fingerprint(files: Sequence[File], threads: int) -> str:
    """Identify data by its files' sizes and end bytes, so that it may be moved but not changed."""
    sizes = in_parallel(lambda file: file.size(), files, threads)
    filled = [(file, size) for file, size in zip(files, sizes, strict=True) if size]
    heads = [(file, 0, min(size, _BYTES_SAMPLED)) for file, size in filled]
    tails = [(file, max(size - _BYTES_SAMPLED, 0), size) for file, size in filled]
    samples = fetch_ranges(*map(list, zip(*heads, *tails, strict=True))) if filled else []
    return hashlib.blake2b(repr(sizes).encode() + b"".join(samples), digest_size=16).hexdigest()
