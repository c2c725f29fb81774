"""Local copies for URLs that start with one of fsspec's caches.

tfrio fills the cache's folder itself. fsspec would download to the final name, where other ranks
find a partial copy, and could not tell a copy of an older version from the present one.

    <folder>/<digest of the URL>/<digest of the version>/<offset of the block>
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import hashlib
import io
import os
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fsspec.compression import compr
from fsspec.core import get_compression
from fsspec.implementations.cached import WholeFileCacheFileSystem

from tfrio._storage.files import CHUNK_SIZE, Chunks, Kind, Range, Version
from tfrio._storage.readers import ChunkReader
from tfrio._storage.stores.base import Reply, Store
from tfrio._storage.urls import without_credentials

_BLOCK_SIZE = 4 << 20
_TAIL_SIZE = 64
_making_folder = threading.Lock()


@dataclass
class CachedStore(Store):
    origin: Store

    def look(self, prefetch: int = 0) -> tuple[Kind, Version]:
        kind, original = self.origin.look()
        return kind, self._version(original) if kind == "file" else original

    def listing(self) -> dict[str, Kind]:
        return self.origin.listing()

    def read(self, version: Version, ranges: Sequence[Range]) -> list[bytes]:
        step = self._block_size(version) or version.end
        wanted: dict[int, list[int]] = defaultdict(list)
        for number, (start, end) in enumerate(ranges):
            for offset in range(start - start % step, end, step):
                wanted[offset].append(number)
        data = [b""] * len(ranges)
        for offset in sorted(wanted):
            with self._block(version, offset).open("rb") as block:
                for number in wanted[offset]:
                    start, end = max(ranges[number][0], offset), ranges[number][1]
                    block.seek(start - offset)
                    data[number] += block.read(end - start)
        pairs = zip(ranges, data, strict=True)
        return [self.checked(version, one, Reply(part, version)) for one, part in pairs]

    def stream(self, version: Version, start: int) -> Chunks:
        for first in range(start, version.end, _BLOCK_SIZE):
            end = min(first + _BLOCK_SIZE, version.end)
            starts = range(first, end, CHUNK_SIZE)
            yield from self.read(version, [(one, min(one + CHUNK_SIZE, end)) for one in starts])

    def _version(self, original: Version) -> Version:
        identity: list[object] = [original.size, original.tag, self.fs.compression]
        if not original.tag and original.size and original.has_ranges:
            # With no ETag or time to go by, the checksum that ends the file tells versions apart.
            tail = max(original.size - _TAIL_SIZE, 0), original.size
            identity += self.origin.read(original, [tail])
        version = Version(None, _digest(repr(identity)), origin=original)
        if original.size is None or self.fs.compression:
            return version._replace(size=self._block(version, 0).stat().st_size)
        return version._replace(size=original.size)

    def _block_size(self, version: Version) -> int | None:
        """Return None if the file is copied whole."""
        assert version.origin
        is_whole = isinstance(self.fs, WholeFileCacheFileSystem) or self.fs.compression
        can_seek = version.origin.has_ranges and version.origin.size is not None
        return _BLOCK_SIZE if can_seek and not is_whole else None

    def _block(self, version: Version, offset: int) -> Path:
        """Return the copy of the block that starts at `offset`, which is made if it is missing."""
        name = str(offset) if self._block_size(version) else "whole"
        key = _digest(without_credentials(self.url))
        copies = [Path(folder, key, version.tag, name) for folder in self._folders()]
        if not (copy := next(filter(Path.exists, copies), None)):
            self._download(version, offset, copy := copies[-1])
        return copy

    def _download(self, version: Version, offset: int, copy: Path) -> None:
        copy.parent.mkdir(parents=True, exist_ok=True)
        partial = copy.with_suffix(".partial")
        # Those who download one block at once write the same bytes, so the lock only saves work.
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file, _locked(file):
            if not copy.exists():
                file.writelines(self._content(version, offset))
                file.flush()
                os.fsync(file.fileno())
                with contextlib.suppress(FileNotFoundError):
                    partial.rename(copy)
            partial.unlink(missing_ok=True)
        for older in set(copy.parent.parent.iterdir()) - {copy.parent}:
            shutil.rmtree(older, ignore_errors=True)

    def _content(self, version: Version, offset: int) -> Chunks:
        original = version.origin
        assert original
        if size := self._block_size(version):
            yield from self.origin.read(original, [(offset, min(offset + size, original.end))])
            return
        with contextlib.closing(self.origin.stream(original, 0)) as chunks:
            if compression := get_compression(self.path, self.fs.compression):
                content = compr[compression](io.BufferedReader(ChunkReader(chunks)), mode="rb")
                yield from iter(functools.partial(content.read, CHUNK_SIZE), b"")
            else:
                yield from chunks

    def _folders(self) -> list[str]:
        """Return the folders to look in, of which the last is written to."""
        if self.fs.storage_options.get("cache_storage", "TMP") != "TMP":
            return list(self.fs.storage)
        # fsspec's temporary folder is one thread's.
        with _making_folder:
            return [_temporary_folder().name]


@functools.cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tfrio-cache-", ignore_cleanup_errors=True)


@contextlib.contextmanager
def _locked(file: io.BufferedWriter) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        # Some shared file systems have no locks.
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
            # Closing would not unlock it, if a child that was forked meanwhile has it open.
            stack.callback(fcntl.flock, file, fcntl.LOCK_UN)
        yield


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogateescape"), digest_size=16).hexdigest()
