"""Requests for one object of an fsspec file system, with every reply checked."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import errno
import io
import itertools
import posixpath
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any, TypeVar

from tfrio._errors import DataLossError
from tfrio._pool import is_stopping, ordered_map
from tfrio._storage.files import CHUNK_SIZE, Kind, Range, Version
from tfrio._storage.urls import explained, redacted

_REQUEST_SIZE = 4 << 20
_REQUESTS_AHEAD = 7
# For a client that makes one request at a time.
_LONE_REQUEST_SIZE = 16 << 20
_RANGES_AT_ONCE = 64
_SECONDS_BETWEEN_CHECKS = 0.05
# What file systems call the thing that changes with an object's content, the most exact first.
_TAGS = (
    *("ETag", "etag", "generation", "blob_id", "sha", "CRC"),
    *("mtime", "modify", "modificationTime", "created"),
)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass
class Store:
    """An object behind a client that blocks. The ranges asked for lie within the version's size."""

    fs: Any
    path: str
    url: str

    def call(self, method: str, **arguments: Any) -> Any:
        self._forget_listings()
        return getattr(self.fs, method)(self.path, **arguments)

    def kind(self) -> Kind:
        return _kind(self.call("info"))

    def listing(self) -> dict[str, Kind]:
        """Return the paths in this folder. Where a name is both, a folder hides an empty object."""
        infos = self.call("ls", detail=True)
        infos = sorted(infos, key=lambda info: (bool(info.get("size")), _kind(info) == "folder"))
        kinds = {info["name"].rstrip("/"): _kind(info) for info in infos}
        kinds.pop(self.path.rstrip("/"), None)
        return kinds

    def version(self) -> Version:
        return _version(self.call("info"))

    def read(self, version: Version, ranges: Sequence[Range]) -> list[bytes]:
        with self._open() as file:
            return self._checked(version, ranges, [_read(file, *one) for one in ranges])

    def stream(self, version: Version, start: int) -> Generator[bytes, None, None]:
        with self._open() as file:
            for one in _requests(start, version.end, _LONE_REQUEST_SIZE):
                if not (data := self._checked(version, [one], [_read(file, *one)])[0]):
                    return
                yield data

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Explain what goes wrong in reading a version that has been seen to exist."""
        try:
            with explained(self.url):
                yield
        except FileNotFoundError as error:
            raise self.changed("has been removed") from error

    def changed(self, how: str = "has changed") -> DataLossError:
        name = redacted(self.url)
        return DataLossError(f"{name}: the file {how} since it was opened", path=name)

    def _forget_listings(self) -> None:
        """Some clients, such as FTP's, describe a file from their last listing of its folder."""
        self.fs.invalidate_cache(self.path)
        self.fs.invalidate_cache(posixpath.dirname(self.path))

    def _open(self) -> IO[bytes]:
        # With read-ahead, some clients would fetch 50 MiB for a header.
        file: IO[bytes] = self.fs.open(self.path, "rb", cache_type="none")
        return file

    def _checked(self, version: Version, ranges: Sequence[Range], data: list[bytes]) -> list[bytes]:
        # An object that is still the same after the read was the same during it.
        if self.version() != version:
            raise self.changed()
        return _whole(version, ranges, data)


@dataclass
class CachedStore(Store):
    """An object behind one of fsspec's caches, which decide when to look at the original again."""

    origin: Store

    def kind(self) -> Kind:
        return self.origin.kind()

    def listing(self) -> dict[str, Kind]:
        return self.origin.listing()

    def version(self) -> Version:
        expected, size = self.origin.version().size, self._size()
        if expected not in (size, None) and not self.fs.compression:
            raise OSError("the cached copy is partial or out of date; clear the cache")
        return Version(size)

    def _open(self) -> IO[bytes]:
        file: IO[bytes] = self.fs.open(self.path, "rb")
        return file

    def _checked(self, version: Version, ranges: Sequence[Range], data: list[bytes]) -> list[bytes]:
        if self._size() != version.size:
            raise self.changed()
        return _whole(version, ranges, data)

    def _size(self) -> int:
        with self._open() as file:
            return file.seek(0, io.SEEK_END)


class AsyncStore(Store):
    """An object behind a client on fsspec's event loop, such as s3fs, which retries by itself."""

    def call(self, method: str, **arguments: Any) -> Any:
        return self.wait(self._call(method, **arguments))

    def kind(self) -> Kind:
        info = self.call("info")
        # An object can have a folder's name: Hadoop and others mark folders with empty ones.
        if _kind(info) == "file" and (not info["size"] or self.url.endswith("/")):
            try:
                return "folder" if self.listing() else "file"
            except (PermissionError, FileNotFoundError, NotADirectoryError):
                return "file"
        return _kind(info)

    def read(self, version: Version, ranges: Sequence[Range]) -> list[bytes]:
        return self.wait(self.fetch(version, ranges))

    def stream(self, version: Version, start: int) -> Generator[bytes, None, None]:
        def read(one: Range) -> list[bytes]:
            return self.wait(self._pieces(version, one))

        if version.size is None:
            yield from super().stream(version, start)
            return
        requests = _requests(start, version.size, _REQUEST_SIZE)
        # Nothing is fetched ahead for a reader that wants only the first few records.
        if first := next(requests, None):
            yield from read(first)
        replies = ordered_map(read, requests, _REQUESTS_AHEAD + 1, ahead=_REQUESTS_AHEAD)
        with contextlib.closing(replies):
            yield from itertools.chain.from_iterable(replies)

    async def fetch(self, version: Version, ranges: Sequence[Range]) -> list[bytes]:
        async def get(one: Range) -> Any:
            return await self.fs._cat_file(self.path, start=one[0], end=one[1])

        try:
            data = await each(get, ranges)
        except OSError as error:
            # This is how S3 refuses a range beyond the end of an object that has shrunk.
            if error.errno == errno.EINVAL:
                await self._confirm(version)
            raise
        await self._confirm(version)
        return _whole(version, ranges, data)

    def wait(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        """Run `work` on the event loop. Ctrl-C, or this thread being told to stop, cancels it."""
        future = asyncio.run_coroutine_threadsafe(work, self.fs.loop)
        try:
            while not concurrent.futures.wait([future], _SECONDS_BETWEEN_CHECKS).done:
                if is_stopping():
                    raise SystemExit
            return future.result()
        finally:
            future.cancel()

    async def _pieces(self, version: Version, one: Range) -> list[bytes]:
        """Return one range in the pieces that it came in, since joining them costs a copy."""
        return await self.fetch(version, [one])

    async def _call(self, method: str, **arguments: Any) -> Any:
        self._forget_listings()
        return await getattr(self.fs, f"_{method}")(self.path, **arguments)

    async def _confirm(self, version: Version) -> None:
        if _version(await self._call("info")) != version:
            raise self.changed()


async def each(
    function: Callable[[_Item], Awaitable[_Result]], items: Sequence[_Item]
) -> list[_Result]:
    """Return `function` of each item, running many at once. An error cancels the rest."""
    results: dict[int, _Result] = {}
    numbered = enumerate(items)

    async def work() -> None:
        for number, item in numbered:
            results[number] = await function(item)

    workers = [asyncio.create_task(work()) for _ in items[:_RANGES_AT_ONCE]]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
    return [results[number] for number in range(len(items))]


def read_all(jobs: Sequence[tuple[Store, Version, Sequence[Range]]]) -> list[list[bytes]]:
    """Read ranges of many objects, all at once where their clients can."""

    async def fetch(job: tuple[Any, Version, Sequence[Range]]) -> list[bytes]:
        store, version, ranges = job
        with store.reading():
            data: list[bytes] = await store.fetch(version, ranges)
        return data

    stores = [store for store, *_ in jobs if isinstance(store, AsyncStore)]
    if stores and len(stores) == len(jobs):
        return stores[0].wait(each(fetch, jobs))
    results = []
    for store, version, ranges in jobs:
        with store.reading():
            results.append(store.read(version, ranges))
    return results


def _requests(start: int, end: int, later_size: int) -> Iterator[Range]:
    """Yield a small file whole. Of a large one, yield a small range first."""
    size = CHUNK_SIZE if end - start > _REQUEST_SIZE else _REQUEST_SIZE
    while start < end:
        yield start, min(start + size, end)
        start, size = start + size, later_size


def _read(file: IO[bytes], start: int, end: int) -> bytes:
    # Every reader of a memory:// file is handed the same object, with one position.
    if isinstance(file, io.BytesIO):
        return file.getvalue()[start:end]
    file.seek(start)
    return file.read(end - start)


def _whole(version: Version, ranges: Sequence[Range], replies: list[bytes]) -> list[bytes]:
    for (start, end), data in zip(ranges, replies, strict=True):
        if len(data) != end - start and (version.size is not None or len(data) > end - start):
            raise OSError(f"asked for {end - start} bytes at byte {start}, and got {len(data)}")
    return replies


def _version(info: Mapping[str, Any]) -> Version:
    return Version(info.get("size"), next((str(info[key]) for key in _TAGS if info.get(key)), ""))


def _kind(info: Mapping[str, Any]) -> Kind:
    # Some tools mark a folder in an object store with an empty object whose name ends in a slash.
    return "folder" if info["type"] == "directory" or info["name"].endswith("/") else "file"
