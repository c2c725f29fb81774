"""The requests behind a remote file: one class for each kind of client.

Importing this loads asyncio and fsspec, which `import tfrio` should not wait for.
"""

from __future__ import annotations

from typing import Any

from fsspec.implementations.cached import CachingFileSystem

from tfrio._storage.clients import has_protocol
from tfrio._storage.stores.base import AsyncStore, Store, read_all
from tfrio._storage.stores.cache import CachedStore
from tfrio._storage.stores.clouds import AzureStore, GcsStore, S3Store

__all__ = ["Store", "read_all", "store_for"]

# By the class's name, so that no client is imported only to be compared with.
_CLOUDS: dict[str, type[Store]] = {
    "S3FileSystem": S3Store,
    "GCSFileSystem": GcsStore,
    "AzureBlobFileSystem": AzureStore,
}


def store_for(fs: Any, path: str, url: str) -> Store:
    if isinstance(fs, CachingFileSystem):
        return CachedStore(fs, path, url, origin=store_for(fs.fs, path, url))
    if has_protocol(fs, "http", "https"):
        from tfrio._storage.stores.web import WebStore, exact_client

        return WebStore(exact_client(fs), path, url)
    for name in (kind.__name__ for kind in type(fs).__mro__):
        if name in _CLOUDS:
            return _CLOUDS[name](fs, path, url)
        if name == "HfFileSystem":
            from tfrio._storage.stores.hub import HubStore

            return HubStore(fs, path, url)
    # dir:: claims to be asynchronous, whatever it wraps.
    is_async = fs.async_impl and getattr(fs, "fs", fs).async_impl
    return (AsyncStore if is_async else Store)(fs, path, url)
