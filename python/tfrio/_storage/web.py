"""Requests to a web server.

They use fsspec's session but not its methods, which do not retry, and which hide the status and
headers that a reply is checked by.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import random
import re
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Sequence
from typing import Any, TypeVar

import aiohttp

from tfrio._storage.files import CHUNK_SIZE, Kind, Range, Version
from tfrio._storage.stores import AsyncStore, each
from tfrio._storage.urls import redacted

_ATTEMPTS = 8
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 60
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504, *range(520, 525))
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


class WebStore(AsyncStore):
    def kind(self) -> Kind:
        if self.path.endswith("/") and self.listing():
            return "folder"
        self.version()
        return "file"

    def listing(self) -> dict[str, Kind]:
        """Return the links on this page that lead one level down."""
        below = re.compile(re.escape(self.path.rstrip("/")) + r"/[^/?#]+")
        return {link: kind for link, kind in super().listing().items() if below.fullmatch(link)}

    def version(self) -> Version:
        return self.wait(self._version())

    def stream(self, version: Version, start: int) -> Generator[bytes, None, None]:
        if version.has_ranges and version.size is not None:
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

    async def _version(self) -> Version:
        async def ask(method: str, wanted: Range | None) -> Version:
            async with self._request(method, wanted) as reply:
                return _describe(reply)[1]

        with contextlib.suppress(aiohttp.ClientError, asyncio.TimeoutError, OSError):
            # Some servers answer HEAD with a length of 0, whatever the file holds.
            if (version := await ask("HEAD", None)).size:
                return version
        # A signed URL allows only GET.
        return await _retrying(lambda: ask("GET", (0, 1)))

    async def _body(self, version: Version, start: int, end: int) -> AsyncIterator[bytes]:
        """Yield the bytes from `start` up to `end`, asking again from where a reply breaks off."""
        failures = 0
        while start < end:
            whole = version.size is None or end - start == version.size
            try:
                async with self._request("GET", None if whole else (start, end)) as reply:
                    position = self._check(reply, version, start)
                    async for data in reply.content.iter_any():
                        if wanted := data[max(start - position, 0) : end - position]:
                            start, failures = start + len(wanted), 0
                            yield wanted
                        if (position := position + len(data)) > end:
                            return
                if version.size is None:
                    if not ({"Content-Length", "Transfer-Encoding"} & reply.headers.keys()):
                        self._warn("gives no length, so a cut download could pass for a whole one")
                    return
                if start < end:
                    raise aiohttp.ClientPayloadError(f"the reply ended at byte {position}")
            except Exception as error:
                failures += 1
                await _pause_or_raise(error, failures)

    def _check(self, reply: aiohttp.ClientResponse, version: Version, start: int) -> int:
        """Return where in the file the body of `reply` starts."""
        position, seen = _describe(reply)
        header, _, tag = version.tag.partition(" ")
        resized = None not in (seen.size, version.size) and seen.size != version.size
        if resized or reply.headers.get(header, tag).removeprefix("W/") != tag:
            raise self.changed()
        if position > start:
            raise OSError(f"asked for byte {start}, and the reply starts at byte {position}")
        if start - position > CHUNK_SIZE:
            self._warn("ignores Range, so each read starts over; put simplecache:: before the URL")
        return position

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, wanted: Range | None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        options = dict(self.fs.kwargs)
        # Sizes and ranges must count the file's own bytes.
        headers = {**options.pop("headers", {}), "Accept-Encoding": "identity"}
        if wanted:
            headers["Range"] = f"bytes={wanted[0]}-{wanted[1] - 1}"
        if "timeout" not in self.fs.client_kwargs:
            options.setdefault("timeout", _TIMEOUT)
        session, url = await self.fs.set_session(), self.fs.encode_url(self.path)
        async with session.request(method, url, headers=headers, **options) as reply:
            if reply.status not in _STATUSES_OF_A_FILE:
                reply.raise_for_status()
                raise OSError(f"HTTP {reply.status} {reply.reason}")
            yield reply

    def _warn(self, problem: str) -> None:
        warnings.warn(f"{redacted(self.url)}: the server {problem}", stacklevel=1)


def _describe(reply: aiohttp.ClientResponse) -> tuple[int, Version]:
    """Return where in the file the body starts, and what the headers say of the whole file."""
    headers = reply.headers
    if reply.status == _RANGE_NOT_SATISFIABLE:
        return 0, Version(0)
    start, size = 0, reply.content_length
    if part := re.fullmatch(r"bytes (\d+)-\S+/(\d+|\*)", headers.get("Content-Range", "")):
        start, size = int(part[1]), None if part[2] == "*" else int(part[2])
    elif reply.status == _PARTIAL_CONTENT:
        raise OSError("the server sent a part of the file without saying which")
    # The length of an encoded body is not the file's.
    if headers.get("Content-Encoding", "") not in ("", "identity"):
        size = None
    names = (name for name in ("ETag", "Last-Modified") if name in headers)
    tag = next((f"{name} {headers[name].removeprefix('W/')}" for name in names), "")
    return start, Version(size, tag, bool(part) or headers.get("Accept-Ranges") == "bytes")


async def _next_pieces(body: AsyncIterator[bytes]) -> list[bytes]:
    pieces, room = [], _BYTES_A_TRIP
    while room > 0 and (piece := await anext(body, b"")):
        pieces.append(piece)
        room -= len(piece)
    return pieces


async def _retrying(attempt: Callable[[], Awaitable[_Result]]) -> _Result:
    failures = itertools.count(1)
    while True:
        try:
            return await attempt()
        except Exception as error:
            await _pause_or_raise(error, next(failures))


async def _pause_or_raise(error: Exception, failures: int) -> None:
    if isinstance(error, aiohttp.ClientResponseError):
        transient = error.status in _TRANSIENT_STATUSES
        asked = error.headers.get("Retry-After", "") if error.headers else ""
    else:
        transient = isinstance(error, _TRANSIENT_ERRORS)
        asked = ""
    if not transient or isinstance(error, aiohttp.ClientSSLError) or failures == _ATTEMPTS:
        raise error
    # Ranks that failed together should not return together, though they share a seed.
    pause = _FIRST_PAUSE * 2 ** (failures - 1) * random.SystemRandom().uniform(0.5, 1)
    await asyncio.sleep(min(max(pause, int(asked) if asked.isdecimal() else 0), _LONGEST_PAUSE))
