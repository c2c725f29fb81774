"""fsspec's clients, which it calls file systems."""

from __future__ import annotations

import os
import weakref
from collections.abc import Mapping
from typing import Any, TypeAlias

from tfrio._arguments import import_extra
from tfrio._storage.urls import explained

StorageOptions: TypeAlias = Mapping[str, Any] | None

# A forked child shares its parent's sockets and their poller. If it collected a client that it
# inherited, that would take the sockets out of the poller, and the parent would wait for good.
_clients: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_inherited: list[Any] = []
os.register_at_fork(after_in_child=lambda: _inherited.extend(_clients.values()))


def filesystem(url: str, storage_options: StorageOptions = None) -> tuple[Any, str]:
    """Return the file system of `url`, and the path within it.

    A file system does not survive `fork`, so ask each time: fsspec keeps one for each process.
    """
    with explained(url):
        fs, path = import_extra("fsspec", "remote").url_to_fs(url, **(storage_options or {}))
    _clients[id(fs)] = fs
    # For the root of dir://, fsspec gives the path of the next link in the chain.
    return fs, "" if url.startswith("dir://::") else path


def has_protocol(fs: Any, *protocols: str) -> bool:
    own = [fs.protocol] if isinstance(fs.protocol, str) else fs.protocol
    return any(protocol in own for protocol in protocols)
