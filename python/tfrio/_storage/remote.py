"""Files behind fsspec URLs."""

from __future__ import annotations

import contextlib
import io
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import IO, TYPE_CHECKING, Any, TypeAlias
from urllib.parse import quote, unquote

from tfrio._arguments import import_extra
from tfrio._storage.files import CHUNK_SIZE, Chunks, Kind, NamedFile, Range, Version
from tfrio._storage.readers import SeekingReader
from tfrio._storage.urls import (
    explained,
    is_web,
    redacted,
    split_url,
    with_paths,
    without_credentials,
)

if TYPE_CHECKING:
    from tfrio._storage.stores import Store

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


@dataclass(frozen=True, repr=False)
class RemoteFile(NamedFile):
    name: str
    storage_options: StorageOptions = field(default=None, compare=False)
    # None stands for whichever version is there when a read begins.
    version: Version | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return redacted(self.name)

    def __repr__(self) -> str:
        return f"RemoteFile({str(self)!r})"

    def locate(self) -> tuple[Any, str]:
        return filesystem(self.name, self.storage_options)

    def errors(self) -> AbstractContextManager[None]:
        """Within this, what the storage client raises becomes an OSError that names the file."""
        return explained(self.name)

    @property
    def path(self) -> str:
        path = self.locate()[1]
        return path.partition("?")[0] if path.startswith(("http://", "https://")) else path

    @property
    def basename(self) -> str:
        return self.unescaped(split_url(self.name)[1].rstrip("/").rpartition("/")[2])

    def escaped(self, name: str) -> str:
        return quote(name, "/=,+@:", errors="surrogateescape") if is_web(self.name) else name

    def unescaped(self, part: str) -> str:
        return unquote(part, errors="surrogateescape") if is_web(self.name) else part

    @property
    def address(self) -> str:
        return without_credentials(self.name)

    def at(self, path: str) -> RemoteFile:
        return self._all_at([path])[0]

    def kind(self) -> Kind:
        try:
            with self.errors():
                return self._store().kind()
        except FileNotFoundError:
            return "missing"

    def children(self) -> dict[NamedFile, Kind]:
        with self.errors():
            kinds = self._store().listing()
        return dict(zip(self._all_at(kinds), kinds.values(), strict=True))

    def pinned(self) -> RemoteFile:
        return self if self.version else replace(self, version=self._version(self._store()))

    def size(self) -> int:
        size = (self.version or self._version(self._store())).size
        if size is None:
            raise OSError(f"{self}: the server does not tell the size of this file")
        return size

    def is_seekable(self) -> bool:
        return True

    def open(self, mode: str = "rb") -> IO[bytes]:
        if mode == "rb":
            return io.BufferedReader(SeekingReader(self.pinned()), CHUNK_SIZE)
        fs, path = self.locate()
        with self.errors():
            fs.invalidate_cache(path)
            stream: IO[bytes] = fs.open(path, mode)
        return stream

    def chunks(self, start: int = 0) -> Chunks:
        store = self._store()
        version = self._version(store)
        with store.reading(), contextlib.closing(store.stream(version, start)) as replies:
            for reply in replies:
                yield from (reply[i : i + CHUNK_SIZE] for i in range(0, len(reply), CHUNK_SIZE))

    def read_range(self, start: int, end: int) -> bytes:
        return read_remote([(self, [(start, end)])])[0][0]

    def make_folder(self) -> None:
        fs, path = self.locate()
        # S3 has no folders, and s3fs would make a bucket of a mistyped name.
        if not has_protocol(getattr(fs, "fs", fs), "s3"):
            with self.errors():
                fs.makedirs(path, exist_ok=True)

    def remove(self) -> None:
        fs, path = self.locate()
        with contextlib.suppress(FileNotFoundError), self.errors():
            fs.rm_file(path)

    def remove_folder(self) -> None:
        # fsspec's `rm` takes a name for a pattern, and on S3 does not report what was refused.
        fs, path = self.locate()
        # In an object store, an empty folder does not exist.
        with contextlib.suppress(FileNotFoundError), self.errors():
            for child, kind in self.children().items():
                if kind == "folder":
                    child.remove_folder()
                else:
                    child.remove()
            if self.kind() == "folder":
                fs.rmdir(path)

    def move_to(self, destination: NamedFile) -> None:
        fs, path = self.locate()
        with self.errors():
            if import_extra("fsspec", "remote").AbstractFileSystem.mv is type(fs).mv:
                # This is all that the inherited `mv` does, after reading the names as patterns.
                fs.cp_file(path, destination.path)
                fs.rm_file(path)
            else:
                fs.mv(path, destination.path)

    def _store(self) -> Store:
        return _store(*self.locate(), self.name)

    def _version(self, store: Store) -> Version:
        with self.errors():
            return self.version or store.version()

    def _all_at(self, paths: Iterable[str]) -> list[RemoteFile]:
        urls = with_paths(self.name, self.path, paths)
        return [RemoteFile(url, self.storage_options) for url in urls]


def read_remote(wanted: Sequence[tuple[RemoteFile, Sequence[Range]]]) -> list[list[bytes]]:
    """Return the bytes of each file's ranges, which stop at its end."""
    from tfrio._storage.stores import read_all

    jobs, clipped = [], []
    for file, ranges in wanted:
        store = file._store()
        version = file._version(store)
        clipped.append([(start, min(end, version.end)) for start, end in ranges])
        # Servers refuse a range that holds nothing.
        jobs.append((store, version, [(start, end) for start, end in clipped[-1] if start < end]))
    return [
        [next(replies) if start < end else b"" for start, end in ranges]
        for ranges, replies in zip(clipped, map(iter, read_all(jobs)), strict=True)
    ]


def _store(fs: Any, path: str, url: str) -> Store:
    # These load asyncio and aiohttp, which `import tfrio` should not wait for.
    from fsspec.implementations.cached import CachingFileSystem

    from tfrio._storage.stores import AsyncStore, CachedStore, Store

    if isinstance(fs, CachingFileSystem):
        return CachedStore(fs, path, url, origin=_store(fs.fs, path, url))
    if has_protocol(fs, "http", "https"):
        from tfrio._storage.web import WebStore

        return WebStore(fs, path, url)
    # dir:: claims to be asynchronous, whatever it wraps.
    is_async = fs.async_impl and getattr(fs, "fs", fs).async_impl
    return (AsyncStore if is_async else Store)(fs, path, url)
