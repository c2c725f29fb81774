"""Requests for one object of any fsspec file system, with every reply checked."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import errno
import io
import itertools
import os
import posixpath
import re
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, TypeVar

from tfrio._errors import DataLossError
from tfrio._pool import is_stopping, ordered_map
from tfrio._storage.files import CHUNK_SIZE, Chunks, Kind, Range, Version
from tfrio._storage.urls import explained, redacted, status_of

_REQUEST_SIZE = 4 << 20
_REQUESTS_AHEAD = 7
# For a client that makes one request at a time.
LONE_REQUEST_SIZE = 16 << 20
_RANGES_AT_ONCE = 64
_SECONDS_BETWEEN_CHECKS = 0.05
# What file systems call the thing that changes with an object's content, the most exact first.
# On GCS the etag also changes with the object's metadata.
_TAGS = (
    *("generation", "ETag", "etag", "blob_id", "sha", "CRC"),
    *("mtime", "modify", "modificationTime", "created"),
)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Reply(NamedTuple):
    """A range's bytes, and the version that the same reply says they are of."""

    data: bytes
    version: Version

    @classmethod
    def of(cls, data: bytes, content_range: str | None, tag: object) -> Reply:
        part = parse_content_range(content_range or "")
        return cls(data, Version(part[1] if part else len(data), str(tag or "").strip('"')))

    def opening(self, prefetch: int) -> Version:
        return self.version._replace(head=self.data[:prefetch])


@dataclass
class Store:
    """An object behind a client that blocks. The ranges asked for lie within the version's size.

    Such a client gives bytes without their version, so each batch of reads is confirmed after it.
    """

    fs: Any
    path: str
    url: str

    def call(self, method: str, **arguments: Any) -> Any:
        self._forget_listings()
        return getattr(self.fs, method)(self.path, **arguments)

    def look(self, prefetch: int = 0) -> tuple[Kind, Version]:
        """Return what is there. Up to `prefetch` first bytes come too, if that takes no request."""
        info = self.call("info")
        return kind_in(info), version_in(info)

    def open(self, prefetch: int = 0) -> Version:
        """As `look`, for what must be a file."""
        kind, version = self.look(prefetch)
        if kind == "folder":
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        return version

    def listing(self) -> dict[str, Kind]:
        """Return the paths in this folder. Where a name is both, a folder hides an empty object."""
        infos = self.call("ls", detail=True)
        infos = sorted(infos, key=lambda info: (bool(info.get("size")), kind_in(info) == "folder"))
        kinds = {info["name"].rstrip("/"): kind_in(info) for info in infos}
        kinds.pop(self.path.rstrip("/"), None)
        return kinds

    def read(self, version: Version, ranges: Sequence[Range]) -> list[bytes]:
        with self._open() as file:
            return self._confirmed(version, ranges, [_read(file, *one) for one in ranges])

    def stream(self, version: Version, start: int) -> Chunks:
        with self._open() as file:
            for one in requests(start, version.end, LONE_REQUEST_SIZE):
                if not (data := self._confirmed(version, [one], [_read(file, *one)])[0]):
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

    def checked(self, version: Version, one: Range, reply: Reply) -> bytes:
        """Return a reply's bytes, if they are the whole range and of the right version."""
        if (reply.version.size, reply.version.tag) != (version.size, version.tag):
            raise self.changed()
        (start, end), size = one, len(reply.data)
        if size != end - start and (version.size is not None or size > end - start):
            raise OSError(f"asked for {end - start} bytes at byte {start}, and got {size}")
        return reply.data

    def _confirmed(
        self, version: Version, ranges: Sequence[Range], data: list[bytes], info: Any = None
    ) -> list[bytes]:
        # An object that is still the same after the read was the same during it.
        now = version_in(info or self.call("info"))
        pairs = zip(ranges, data, strict=True)
        return [self.checked(version, one, Reply(part, now)) for one, part in pairs]

    def _forget_listings(self) -> None:
        """Some clients, such as FTP's, describe a file from their last listing of its folder."""
        self.fs.invalidate_cache(self.path)
        self.fs.invalidate_cache(posixpath.dirname(self.path))

    def _open(self) -> IO[bytes]:
        # With read-ahead, some clients would fetch 50 MiB for a header.
        file: IO[bytes] = self.fs.open(self.path, "rb", cache_type="none")
        return file


class AsyncStore(Store):
    """An object behind a client on fsspec's event loop, which retries by itself."""

    def call(self, method: str, **arguments: Any) -> Any:
        return self.wait(self._call(method, **arguments))

    def look(self, prefetch: int = 0) -> tuple[Kind, Version]:
        kind, version = super().look()
        # An object can have a folder's name: Hadoop and others mark folders with empty ones.
        if kind == "file" and (not version.size or self.url.endswith("/")):
            with contextlib.suppress(PermissionError, FileNotFoundError, NotADirectoryError):
                kind = "folder" if self.listing() else "file"
        return kind, version

    def read(self, version: Version, ranges: Sequence[Range]) -> list[bytes]:
        return self.wait(self.fetch(version, ranges))

    def stream(self, version: Version, start: int) -> Chunks:
        def read(one: Range) -> list[bytes]:
            return self.wait(self._pieces(version, one))

        if version.size is None:
            yield from super().stream(version, start)
            return
        ranges = requests(start, version.size, _REQUEST_SIZE)
        # Nothing is fetched ahead for a reader that wants only the first few records.
        if first := next(ranges, None):
            yield from read(first)
        replies = ordered_map(read, ranges, _REQUESTS_AHEAD + 1, ahead=_REQUESTS_AHEAD, waits=True)
        with contextlib.closing(replies):
            yield from itertools.chain.from_iterable(replies)

    async def fetch(self, version: Version, ranges: Sequence[Range]) -> list[bytes]:
        async def get(one: Range) -> Any:
            return await self.fs._cat_file(self.path, start=one[0], end=one[1])

        try:
            data = await each(get, ranges)
        except Exception as error:
            if is_beyond_end(error) and version_in(await self._call("info")).size != version.size:
                raise self.changed() from error
            raise
        return self._confirmed(version, ranges, data, await self._call("info"))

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

    stores = [one for one, version, _ in jobs if isinstance(one, AsyncStore) and not version.origin]
    if stores and len(stores) == len(jobs):
        return stores[0].wait(each(fetch, jobs))
    results = []
    for store, version, ranges in jobs:
        with store.reading():
            results.append(store.read(version, ranges))
    return results


def requests(start: int, end: int, later_size: int) -> Iterator[Range]:
    """Yield a small file whole. Of a large one, yield a small range first."""
    size = CHUNK_SIZE if end - start > _REQUEST_SIZE else _REQUEST_SIZE
    while start < end:
        yield start, min(start + size, end)
        start, size = start + size, later_size


def range_header(one: Range) -> str:
    return f"bytes={one[0]}-{one[1] - 1}"


def parse_content_range(header: str) -> tuple[int, int | None] | None:
    """Return where a part starts, and the size of the whole file if that is known."""
    part = re.fullmatch(r"bytes (\d+)-\S+/(\d+|\*)", header)
    return (int(part[1]), None if part[2] == "*" else int(part[2])) if part else None


def is_beyond_end(error: Exception) -> bool:
    """Tell whether a store refused a range because the object ends before it."""
    return status_of(error) == 416 or getattr(error, "errno", None) == errno.EINVAL


def version_in(info: Mapping[str, Any]) -> Version:
    tag = next((str(info[key]) for key in _TAGS if info.get(key)), "")
    return Version(info.get("size"), tag.strip('"'))


def kind_in(info: Mapping[str, Any]) -> Kind:
    # Some tools mark a folder in an object store with an empty object whose name ends in a slash.
    return "folder" if info["type"] == "directory" or info["name"].endswith("/") else "file"


def _read(file: IO[bytes], start: int, end: int) -> bytes:
    # Every reader of a memory:// file is handed the same object, with one position.
    if isinstance(file, io.BytesIO):
        return file.getvalue()[start:end]
    file.seek(start)
    return file.read(end - start)
