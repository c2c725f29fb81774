"""The Hugging Face Hub, which allows few calls to its API but many downloads.

Its client describes a file from a listing of the folder, which it keeps. That listing says only
what exists. A file's version is in the reply to each read.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff

from tfrio._pool import ordered_map
from tfrio._storage.files import Chunks, Kind, Range, Version
from tfrio._storage.stores.base import (
    LONE_REQUEST_SIZE,
    Reply,
    Store,
    kind_in,
    range_header,
    requests,
)

_RANGES_AT_ONCE = 8


class HubStore(Store):
    def call(self, method: str, **arguments: Any) -> Any:
        return getattr(self.fs, method)(self.path, refresh=method == "ls", **arguments)

    def look(self, prefetch: int = 0) -> tuple[Kind, Version]:
        info = self.call("info")
        if kind_in(info) == "folder" or not info["size"]:
            return kind_in(info), Version(0)
        return "file", self._get(self.fs.url(self.path), (0, max(prefetch, 1))).opening(prefetch)

    def read(self, version: Version, ranges: Sequence[Range]) -> list[bytes]:
        link = self.fs.url(self.path)

        def read(one: Range) -> bytes:
            return self.checked(version, one, self._get(link, one))

        return list(ordered_map(read, ranges, min(len(ranges), _RANGES_AT_ONCE), waits=True))

    def stream(self, version: Version, start: int) -> Chunks:
        for one in requests(start, version.end, LONE_REQUEST_SIZE):
            yield from self.read(version, [one])

    def _get(self, link: str, one: Range) -> Reply:
        headers = build_hf_headers(token=self.fs.token)
        headers |= {"Range": range_header(one), "Accept-Encoding": "identity"}
        reply = http_backoff(
            "GET", link, headers=headers, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT
        )
        if reply.status_code == 416:
            raise self.changed()
        hf_raise_for_status(reply)
        # The Hub names the content in its redirect, whichever of its stores then serves it.
        linked = (hop.headers.get("X-Linked-ETag") for hop in [*reply.history, reply])
        tag = next(filter(None, linked), reply.headers.get("ETag", "")).removeprefix("W/")
        return Reply.of(reply.content, reply.headers.get("Content-Range"), tag)
