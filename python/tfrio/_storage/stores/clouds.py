"""S3, GCS and Azure, whose replies tell the version of their bytes, so a read is one request.

fsspec's `cat_file` drops those headers. Each class makes the call that it would have made.
"""

from __future__ import annotations

import contextlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence

from tfrio._storage.files import Kind, Range, Version
from tfrio._storage.stores.base import (
    AsyncStore,
    Reply,
    each,
    is_beyond_end,
    range_header,
    version_in,
)
from tfrio._storage.urls import explained


class CloudStore(AsyncStore, ABC):
    @abstractmethod
    async def _get(self, one: Range) -> Reply: ...

    def look(self, prefetch: int = 0) -> tuple[Kind, Version]:
        with contextlib.suppress(FileNotFoundError, PermissionError), explained(self.url):
            if version := self._with_head(prefetch):
                return "file", version
        return super().look()

    def open(self, prefetch: int = 0) -> Version:
        return self._with_head(prefetch) or super().open()

    async def fetch(self, version: Version, ranges: Sequence[Range]) -> list[bytes]:
        async def get(one: Range) -> bytes:
            try:
                return self.checked(version, one, await self._get(one))
            except Exception as error:
                if is_beyond_end(error):
                    raise self.changed() from error
                raise

        return await each(get, ranges)

    def _with_head(self, prefetch: int) -> Version | None:
        """Return None for what may be a folder: a bucket, or an empty object."""
        if not prefetch or "/" not in self.path.strip("/") or self.url.endswith("/"):
            return None
        try:
            version = self.wait(self._get((0, prefetch))).opening(prefetch)
        except Exception as error:
            if is_beyond_end(error):
                return None
            raise
        return version if version.size else None


class S3Store(CloudStore):
    async def _get(self, one: Range) -> Reply:
        from s3fs.core import _error_wrapper, version_id_kw

        bucket, key, version_id = self.fs.split_path(self.path)
        options = {**version_id_kw(version_id), **self.fs.req_kw, "Range": range_header(one)}

        async def attempt() -> Reply:
            reply = await self.fs._call_s3("get_object", Bucket=bucket, Key=key, **options)
            with contextlib.closing(reply["Body"]) as body:
                return Reply.of(await body.read(), reply.get("ContentRange"), reply.get("ETag"))

        # This retries a body that breaks off.
        reply: Reply = await _error_wrapper(attempt, retries=self.fs.retries)
        return reply


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """gcsfs logs a traceback for the refused range that tells us that an object is empty."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, Exception) and is_beyond_end(error))


class GcsStore(CloudStore):
    async def _get(self, one: Range) -> Reply:
        logging.getLogger("gcsfs").addFilter(_is_worth_logging)
        # Newer clients read some kinds of bucket by gRPC, which has no such headers.
        names = ("_uses_grpc_data_path", "_is_zonal_bucket")
        uses_grpc = next((getattr(self.fs, name) for name in names if hasattr(self.fs, name)), None)
        if uses_grpc and await uses_grpc(self.fs.split_path(self.path)[0]):
            data = await self.fs._cat_file(self.path, start=one[0], end=one[1])
        else:
            wanted = {"Range": range_header(one)}
            headers, data = await self.fs._call("GET", self.fs.url(self.path), headers=wanted)
            if generation := headers.get("x-goog-generation"):
                return Reply.of(data, headers.get("Content-Range"), generation)
        return Reply(data, version_in(await self._call("info")))


class AzureStore(CloudStore):
    async def _get(self, one: Range) -> Reply:
        container, name, version_id = self.fs.split_path(self.path)
        async with self.fs.service_client.get_blob_client(container, name) as blob:
            download = await blob.download_blob(
                one[0], one[1] - one[0], version_id=version_id, **self.fs._timeout_kwargs
            )
            about = download.properties
            return Reply.of(await download.readall(), about.content_range, about.etag)
