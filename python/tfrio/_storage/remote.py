"""Files behind fsspec URLs."""

from __future__ import annotations

import contextlib
import errno
import io
import itertools
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from tfrio._storage.clients import StorageOptions, filesystem, has_protocol
from tfrio._storage.files import CHUNK_SIZE, Chunks, File, Kind, NamedFile, Range, Version
from tfrio._storage.formats import SAMPLE_SIZE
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

# The request that opens a file brings this much of it, or with `found` this much.
_HEAD_SIZE = SAMPLE_SIZE
_SMALL_FILE = 4 << 20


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
        return self._look(0)[0]

    def look(self) -> tuple[Kind, RemoteFile]:
        return self._look(_HEAD_SIZE)

    def found(self) -> File | None:
        try:
            return self if self.version else replace(self, version=self._open(_SMALL_FILE))
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.EISDIR, errno.EACCES):
                return None
            raise

    def children(self) -> dict[NamedFile, Kind]:
        with self.errors():
            kinds = self._store().listing()
        return dict(zip(self._all_at(kinds), kinds.values(), strict=True))

    def pinned(self) -> RemoteFile:
        return self if self.version else replace(self, version=self._open(_HEAD_SIZE))

    def size(self) -> int:
        size = (self.version or self._open(0)).size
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
        version, store = self.version or self._open(0 if start else CHUNK_SIZE), self._store()
        rest = store.stream(version, max(start, len(version.head)))
        with store.reading(), contextlib.closing(rest):
            for reply in itertools.chain([version.head[start:]], rest):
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
                # On WebHDFS, `rmdir` does nothing.
                (fs.rm_file if has_protocol(fs, "webhdfs") else fs.rmdir)(path)

    def move_to(self, destination: NamedFile) -> None:
        from tfrio._storage.moves import move

        with self.errors():
            move(*self.locate(), destination.path)

    def _store(self) -> Store:
        fs, path = self.locate()
        from tfrio._storage.stores import store_for

        return store_for(fs, path, self.name)

    def _look(self, prefetch: int) -> tuple[Kind, RemoteFile]:
        try:
            with self.errors():
                kind, version = self._store().look(prefetch)
        except FileNotFoundError:
            return "missing", self
        return kind, replace(self, version=version)

    def _open(self, prefetch: int) -> Version:
        with self.errors():
            return self._store().open(prefetch)

    def _all_at(self, paths: Iterable[str]) -> list[RemoteFile]:
        urls = with_paths(self.name, self.path, paths)
        return [RemoteFile(url, self.storage_options) for url in urls]


def read_remote(wanted: Sequence[tuple[RemoteFile, Sequence[Range]]]) -> list[list[bytes]]:
    """Return the bytes of each file's ranges, which stop at its end."""
    from tfrio._storage.stores import read_all

    jobs, results = [], []
    for file, ranges in wanted:
        # If the file has yet to be opened, that request may bring all that is wanted.
        prefetch = max((end for start, end in ranges if start == 0), default=0)
        version = file.version or file._open(prefetch)
        clipped = [(start, min(end, version.end)) for start, end in ranges]
        # None stands for a range to fetch. Servers refuse one that holds nothing.
        known = [
            version.head[start:end] if end <= max(start, len(version.head)) else None
            for start, end in clipped
        ]
        if unknown := [one for one, data in zip(clipped, known, strict=True) if data is None]:
            jobs.append((file._store(), version, unknown))
        results.append(known)
    fetched = itertools.chain.from_iterable(read_all(jobs))
    return [[next(fetched) if data is None else data for data in known] for known in results]
