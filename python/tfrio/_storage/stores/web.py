"""Requests to a web server.

They use fsspec's session but not its methods, which do not retry, and which hide the status and
headers that a reply is checked by.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import gzip
import io
import random
import re
import urllib.parse
import warnings
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, TypeVar

import aiohttp
import urllib3
import yarl

from tfrio._errors import DataLossError
from tfrio._storage.clients import filesystem
from tfrio._storage.files import CHUNK_SIZE, Chunks, Kind, Range, Version
from tfrio._storage.formats import SAMPLE_SIZE, content_sample, is_records
from tfrio._storage.readers import ChunkReader
from tfrio._storage.stores.base import AsyncStore, each, parse_content_range, range_header
from tfrio._storage.urls import redacted

_RETRY = urllib3.Retry(
    total=7, backoff_factor=0.1, status_forcelist=(408, 429, 500, 502, 503, 504, *range(520, 525))
)
_LONGEST_PAUSE = 60
_TRANSIENT_ERRORS = (
    aiohttp.ClientConnectionError,
    aiohttp.ClientPayloadError,
    asyncio.TimeoutError,
)
# aiohttp's default limits the whole of a request, which a slow consumer of a stream outlasts.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=60)
_RANGE_NOT_SATISFIABLE = 416
_PARTIAL_CONTENT = 206
# Any other reply, such as the 202 of a check for robots, is not the file.
_STATUSES_OF_A_FILE = (200, 203, _PARTIAL_CONTENT, _RANGE_NOT_SATISFIABLE)
# A body comes in small pieces, and a trip to the event loop for each would double its cost.
_BYTES_A_TRIP = 2 << 20

_Result = TypeVar("_Result")


def exact_client(fs: Any) -> Any:
    """Return a client with the options of `fs`, which follows a redirect as it is spelled."""
    session = {"requote_redirect_url": False, **fs.client_kwargs}
    return filesystem("http://", {**fs.storage_options, "client_kwargs": session})[0]


class WebStore(AsyncStore):
    def look(self, prefetch: int = 0) -> tuple[Kind, Version]:
        if self.path.endswith("/") and self.listing():
            return "folder", Version(None)
        return "file", self.wait(self._version(prefetch))

    def listing(self) -> dict[str, Kind]:
        """Return the links on this page that lead one level down."""
        below = re.compile(re.escape(self.path.rstrip("/")) + r"/[^/?#]+")
        return {link: kind for link, kind in super().listing().items() if below.fullmatch(link)}

    def read(self, version: Version, ranges: Sequence[Range]) -> list[bytes]:
        if version.origin:
            return [self._decoded_range(version.origin, *one) for one in ranges]
        return super().read(version, ranges)

    def stream(self, version: Version, start: int) -> Chunks:
        if version.origin:
            yield from self._decoded(version.origin, start)
        elif version.has_ranges and version.size is not None:
            yield from super().stream(version, start)
        elif start < version.end:
            body = self._body(version, start, version.end)
            while pieces := self.wait(_next_pieces(body)):
                yield from pieces

    async def fetch(self, version: Version, ranges: Sequence[Range]) -> list[bytes]:
        async def get(one: Range) -> bytes:
            return b"".join(await self._pieces(version, one))

        return await each(get, ranges)

    async def _pieces(self, version: Version, one: Range) -> list[bytes]:
        return [data async for data in self._body(version, *one)]

    async def _call(self, method: str, **arguments: Any) -> Any:
        call = super()._call
        return await _retrying(lambda: call(method, **arguments))

    async def _version(self, prefetch: int) -> Version:
        # A signed URL allows only GET, so HEAD is never needed.
        if not prefetch and (version := await self._head()) and not version.encoding:
            return version
        version = await _retrying(lambda: self._start(prefetch))
        if version.size is None and not version.encoding:
            return await self._head() or version._replace(head=b"")
        # Records that are encoded are a compressed file like any other, which has random access.
        if not version.encoding or is_records(content_sample(version.head)):
            return version
        if version.encoding not in ("gzip", "x-gzip"):
            raise OSError(
                f"the server sends Content-Encoding {version.encoding}, which is not gzip"
            )
        return Version(None, version.tag, has_ranges=False, origin=version)

    async def _head(self) -> Version | None:
        with contextlib.suppress(aiohttp.ClientError, asyncio.TimeoutError, OSError):
            async with self._request("HEAD", None) as reply:
                version = _describe(reply)[1]
            # Some servers answer HEAD with a length of 0, whatever the file holds.
            return version if version.size else None
        return None

    async def _start(self, prefetch: int) -> Version:
        size = max(prefetch, SAMPLE_SIZE)
        async with self._request("GET", (0, size)) as reply:
            position, version = _describe(reply)
            head = bytearray()
            while position == 0 and version.size != 0 and len(head) < size:
                if not (data := await reply.content.read(size - len(head))):
                    break
                head += data
        return version._replace(head=bytes(head))

    async def _body(self, version: Version, start: int, end: int) -> AsyncIterator[bytes]:
        """Yield the bytes from `start` up to `end`, asking again from where a reply breaks off."""
        retry = _RETRY
        while start < end:
            whole = version.size is None or end - start == version.size
            try:
                async with self._request("GET", None if whole else (start, end)) as reply:
                    position = self._check(reply, version, start)
                    async for data in reply.content.iter_any():
                        if wanted := data[max(start - position, 0) : end - position]:
                            start, retry = start + len(wanted), _RETRY
                            yield wanted
                        if (position := position + len(data)) > end:
                            return
                if version.size is None:
                    return
                if start < end:
                    raise aiohttp.ClientPayloadError(f"the reply ended at byte {position}")
            except Exception as error:
                retry = await _pause_or_raise(error, retry)

    def _check(self, reply: aiohttp.ClientResponse, version: Version, start: int) -> int:
        """Return where in the file the body of `reply` starts."""
        position, seen = _describe(reply)
        header, _, tag = version.tag.partition(" ")
        if seen.encoding != version.encoding and seen.size != 0:
            raise OSError("the server's replies for this file differ in their Content-Encoding")
        resized = None not in (seen.size, version.size) and seen.size != version.size
        if resized or reply.headers.get(header, tag).removeprefix("W/") != tag:
            raise self.changed()
        is_chunked = "chunked" in reply.headers.get("Transfer-Encoding", "").lower()
        if version.size is None and seen.size is None and not is_chunked:
            raise OSError(
                "the server gives no length, so a cut download could pass for the file; "
                "download it first, and check that it is whole"
            )
        if position > start:
            raise OSError(f"asked for byte {start}, and the reply starts at byte {position}")
        if start - position > CHUNK_SIZE + len(version.head):
            warnings.warn(
                f"{redacted(self.url)}: the server ignores Range, so each read starts over; "
                "put simplecache:: before the URL",
                stacklevel=1,
            )
        return position

    def _decoded(self, encoded: Version, start: int) -> Chunks:
        """Undo a Content-Encoding. aiohttp would not check that the stream ends."""
        with contextlib.closing(self.stream(encoded, 0)) as chunks:
            content = gzip.GzipFile(fileobj=io.BufferedReader(ChunkReader(chunks)))
            try:
                while data := content.read(CHUNK_SIZE):
                    if start < len(data):
                        yield data[start:]
                    start = max(start - len(data), 0)
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                name = redacted(self.url)
                message = f"{name}: its Content-Encoding is cut or damaged: {error}"
                raise DataLossError(message, path=name) from None

    def _decoded_range(self, encoded: Version, start: int, end: int) -> bytes:
        with contextlib.closing(self._decoded(encoded, start)) as chunks:
            return io.BufferedReader(ChunkReader(chunks)).read(end - start)

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, wanted: Range | None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        # Sizes and ranges must count the bytes that are sent.
        options = {**self.fs.kwargs, "auto_decompress": False}
        headers = {**options.pop("headers", {}), "Accept-Encoding": "identity"}
        if wanted:
            headers["Range"] = range_header(wanted)
        if "timeout" not in self.fs.client_kwargs:
            options.setdefault("timeout", _TIMEOUT)
        session = await self.fs.set_session()
        async with session.request(
            method, _as_given(self.path), headers=headers, **options
        ) as reply:
            if reply.status not in _STATUSES_OF_A_FILE:
                reply.raise_for_status()
                raise OSError(f"HTTP {reply.status} {reply.reason}")
            yield reply


@functools.lru_cache(4096)
def _as_given(url: str) -> yarl.URL:
    """Escape only what cannot be sent: a signature may cover the URL's exact text."""
    origin, rest = re.split(r"(?<![:/])(?=[/?#]|$)", url, maxsplit=1)
    rest = re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", rest)
    rest = urllib.parse.quote(rest, "%/?#[]@:!$&'()*+,;=", errors="surrogateescape")
    return yarl.URL(str(yarl.URL(origin)) + rest, encoded=True)


def _describe(reply: aiohttp.ClientResponse) -> tuple[int, Version]:
    """Return where in the file the body starts, and what the headers say of the whole file."""
    headers = reply.headers
    if reply.status == _RANGE_NOT_SATISFIABLE:
        return 0, Version(0)
    part = parse_content_range(headers.get("Content-Range", ""))
    if not part and reply.status == _PARTIAL_CONTENT:
        raise OSError("the server sent a part of the file without saying which")
    start, size = part or (0, reply.content_length)
    names = (name for name in ("ETag", "Last-Modified") if name in headers)
    tag = next((f"{name} {headers[name].removeprefix('W/')}" for name in names), "")
    has_ranges = bool(part) or headers.get("Accept-Ranges") == "bytes"
    # S3 keeps the aws-chunked of an upload as a label, though it has undone it.
    codings = headers.get("Content-Encoding", "").lower().replace(",", " ").split()
    encoding = ", ".join(one for one in codings if one not in ("identity", "aws-chunked", "utf-8"))
    return start, Version(size, tag, has_ranges, encoding)


async def _next_pieces(body: AsyncIterator[bytes]) -> list[bytes]:
    pieces, room = [], _BYTES_A_TRIP
    while room > 0 and (piece := await anext(body, b"")):
        pieces.append(piece)
        room -= len(piece)
    return pieces


async def _retrying(attempt: Callable[[], Awaitable[_Result]]) -> _Result:
    retry = _RETRY
    while True:
        try:
            return await attempt()
        except Exception as error:
            retry = await _pause_or_raise(error, retry)


async def _pause_or_raise(error: Exception, retry: urllib3.Retry) -> urllib3.Retry:
    """Wait as long as urllib3 says, and return what is left of `retry`."""
    asked = 0.0
    if isinstance(error, aiohttp.ClientResponseError):
        is_transient = retry.is_retry("GET", error.status)
        with contextlib.suppress(urllib3.exceptions.InvalidHeader):
            if error.headers and "Retry-After" in error.headers:
                asked = retry.parse_retry_after(error.headers["Retry-After"])
    else:
        is_transient = isinstance(error, _TRANSIENT_ERRORS)
    if not is_transient or isinstance(error, aiohttp.ClientSSLError) or not retry.total:
        raise error
    retry = retry.increment()
    # Ranks that failed together should not return together, though they share a seed.
    pause = retry.get_backoff_time() * random.SystemRandom().uniform(0.5, 1)
    await asyncio.sleep(min(max(pause, asked), _LONGEST_PAUSE))
    return retry
