"""One interface to local files, remote files and the caller's file objects."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import pathlib
import re
import stat
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO, Any, ClassVar, Literal, NamedTuple, TypeAlias

from tfrio._storage.pipes import is_pipe, pipe_chunks
from tfrio._storage.urls import redacted

CHUNK_SIZE = 256 << 10
INDEX_SUFFIX = ".index"
# macOS refuses to read 2 GiB at once.
_LARGEST_READ = 1 << 30
# Hadoop writes hdfs:/path, and pathlib turns s3://bucket into s3:/bucket.
_SCHEME_AS_FOLDER = re.compile(r"(?<![^/])[a-z][a-z0-9]+:(?=/)")

Chunks: TypeAlias = Generator[bytes, None, None]
Kind: TypeAlias = Literal["file", "folder", "missing"]
Entries: TypeAlias = Mapping["NamedFile", Kind]
Range: TypeAlias = tuple[int, int]


class Version(NamedTuple):
    """What tells one content of a remote file from another. Not every server gives a size."""

    size: int | None
    tag: str = ""
    has_ranges: bool = True
    # A web server's Content-Encoding.
    encoding: str = ""
    # The first bytes, if the reply that told the version brought any.
    head: bytes = b""
    # For a file that is cached or decoded, the version that it is made from.
    origin: Version | None = None

    @property
    def end(self) -> int:
        return sys.maxsize if self.size is None else self.size


class File(ABC):
    """Something to read records from or write them to. Making one touches no storage."""

    name: str
    is_local: ClassVar[bool] = False

    def __str__(self) -> str:
        """Return the name as messages show it, with no password."""
        return self.name

    @property
    def basename(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def parent(self) -> NamedFile:
        return self.sibling("").parent

    @property
    def address(self) -> str | None:
        """What identifies it in any process, with no credentials. A file object has none."""
        return None

    def kind(self) -> Kind:
        return "file"

    def exists(self) -> bool:
        return self.kind() == "file"

    def found(self) -> File | None:
        """Return the file if it is visible, to be read at once. A remote one takes one request."""
        return self if self.is_visible() else None

    def may_read_early(self) -> bool:
        """Tell whether another thread may read it before its turn, which a pipe would block."""
        return self.is_seekable()

    def is_visible(self) -> bool:
        """As `exists`, but a refusal is a no: a store that may not be listed refuses to say."""
        try:
            return self.exists()
        except OSError as error:
            if isinstance(error, PermissionError) or error.errno == errno.ENAMETOOLONG:
                return False
            raise

    def pinned(self) -> File:
        """Return a file whose reads give the present version or DataLossError, if it is remote."""
        return self

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def is_seekable(self) -> bool:
        """Tell whether it can be read more than once, which a pipe cannot."""

    @abstractmethod
    def open(self) -> AbstractContextManager[IO[bytes]]: ...

    @abstractmethod
    def chunks(self, start: int = 0) -> Chunks:
        """Yield the content from `start` on, in pieces of at most `CHUNK_SIZE`."""

    @abstractmethod
    def read_range(self, start: int, end: int) -> bytes:
        """Return the bytes from `start` up to `end`, or to the end of the file if that is first."""

    @abstractmethod
    def sibling(self, suffix: str, prefix: str = "") -> NamedFile:
        """Return the file whose name is this one's between `prefix` and `suffix`."""


class NamedFile(File):
    """A name in a file system, which may also be a folder or a pattern."""

    @property
    @abstractmethod
    def path(self) -> str:
        """The name within its file system."""

    @abstractmethod
    def at(self, path: str) -> NamedFile:
        """Return another name in the same file system."""

    @abstractmethod
    def kind(self) -> Kind: ...

    @abstractmethod
    def children(self) -> dict[NamedFile, Kind]:
        """Return what this folder holds."""

    @abstractmethod
    def open(self, mode: str = "rb") -> IO[bytes]: ...

    @abstractmethod
    def remove(self) -> None:
        """Remove this file, if it is there."""

    @abstractmethod
    def make_folder(self) -> None: ...

    @abstractmethod
    def remove_folder(self) -> None: ...

    @abstractmethod
    def move_to(self, destination: NamedFile) -> None: ...

    def look(self) -> tuple[Kind, NamedFile]:
        """Return `kind`, and the file to read. A remote one keeps what the request told of it."""
        return self.kind(), self

    @property
    def parent(self) -> NamedFile:
        return self.at(os.path.dirname(self.path))

    def sibling(self, suffix: str, prefix: str = "") -> NamedFile:
        folder, slash, name = self.path.rpartition("/")
        return self.at(folder + slash + self.escaped(prefix) + name + self.escaped(suffix))

    def child(self, name: str) -> NamedFile:
        return self.at(os.path.join(self.path, self.escaped(name)))

    def escaped(self, name: str) -> str:
        """Spell a name as a part of `path`. Only on the web do the two differ."""
        return name

    def unescaped(self, part: str) -> str:
        return part

    def temporary(self) -> NamedFile:
        """Return a fresh hidden name beside this one."""
        # The name is cut short so that the whole fits in 255 bytes.
        return self.parent.child(f".{self.basename[:50]}.{os.urandom(6).hex()}.tmp")


@dataclass(frozen=True)
class LocalFile(NamedFile):
    name: str
    is_local: ClassVar[bool] = True

    @property
    def path(self) -> str:
        return self.name

    @property
    def address(self) -> str:
        return str(pathlib.Path(self.name).absolute())

    def at(self, path: str) -> LocalFile:
        return LocalFile(path)

    def kind(self) -> Kind:
        try:
            return "folder" if stat.S_ISDIR(os.stat(self.name).st_mode) else "file"
        except (FileNotFoundError, NotADirectoryError):
            return "missing"

    def found(self) -> File | None:
        # Most indexes do not exist, and `access` says so without the cost of an exception.
        return super().found() if os.access(self.name, os.F_OK) else None

    def size(self) -> int:
        return os.path.getsize(self.name)

    def is_seekable(self) -> bool:
        return stat.S_ISREG(os.stat(self.name).st_mode)

    def open(self, mode: str = "rb") -> IO[bytes]:
        return open(self.name, mode)

    def chunks(self, start: int = 0) -> Chunks:
        with open(self.name, "rb", buffering=0) as stream:
            if start:
                stream.seek(start)
            while chunk := stream.read(CHUNK_SIZE):
                yield chunk

    def read_range(self, start: int, end: int) -> bytes:
        parts = []
        # A buffer would read far more than a small range holds.
        with open(self.name, "rb", buffering=0) as stream:
            while start < end and (
                part := os.pread(stream.fileno(), min(end - start, _LARGEST_READ), start)
            ):
                parts.append(part)
                start += len(part)
        return b"".join(parts)

    def children(self) -> dict[NamedFile, Kind]:
        # A broken link counts as a file, to fail when it is opened rather than go unnoticed.
        prefix = os.path.join(self.name, "")
        with os.scandir(self.name or os.curdir) as entries:
            return {
                LocalFile(prefix + one.name): "folder" if one.is_dir() else "file"
                for one in entries
            }

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.remove(self.name)

    def make_folder(self) -> None:
        for scheme in _SCHEME_AS_FOLDER.finditer(self.name):
            if not os.path.isdir(self.name[: scheme.end()]):
                reason = f"No folder is named {scheme[0]!r}, and a URL starts with {scheme[0]}//"
                raise FileNotFoundError(errno.ENOENT, reason, self.name)
        os.makedirs(self.name, exist_ok=True)

    def remove_folder(self) -> None:
        import shutil

        shutil.rmtree(self.name)

    def move_to(self, destination: NamedFile) -> None:
        os.replace(self.name, destination.path)


class ObjectFile(File):
    """The caller's file object, from where it stood when it was handed over. It is never closed."""

    def __init__(self, stream: Any) -> None:
        name = getattr(stream, "name", None)
        self.name = name if isinstance(name, str) else f"<{type(stream).__name__}>"
        if isinstance(stream, io.TextIOBase):
            raise TypeError(f"{self.name} is open as text; open it in binary mode")
        self.stream = stream
        seekable = hasattr(stream, "seekable") and stream.seekable()
        self._origin: int | None = stream.tell() if seekable else None
        self._lock = threading.Lock()
        self._consumed = False

    def __reduce__(self) -> Any:
        raise TypeError(f"the file object {self.name} cannot be pickled; pass a path or a URL")

    def may_read_early(self) -> bool:
        return False

    def is_seekable(self) -> bool:
        return self._origin is not None

    def size(self) -> int:
        with self._lock:
            origin = self._seekable_origin()
            self.stream.seek(0, os.SEEK_END)
            return int(self.stream.tell()) - origin

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self._origin is not None:
            self.stream.seek(self._origin)
        elif self._consumed:
            raise once_only(self)
        self._consumed = True
        yield self.stream

    def chunks(self, start: int = 0) -> Chunks:
        if self._origin is None and not start:
            with self.open():
                if is_pipe(self.stream):
                    yield from pipe_chunks(self.stream, CHUNK_SIZE)
                else:
                    yield from iter(lambda: self._read(CHUNK_SIZE), b"")
            return
        # Each pass keeps its own position, so that two readers of one object do not meet.
        while chunk := self._read_at(start, CHUNK_SIZE):
            start += len(chunk)
            yield chunk

    def read_range(self, start: int, end: int) -> bytes:
        parts = []
        while start < end and (part := self._read_at(start, end - start)):
            parts.append(part)
            start += len(part)
        return b"".join(parts)

    def sibling(self, suffix: str, prefix: str = "") -> NamedFile:
        """A file object is in no folder, so this is a file that never exists."""
        return LocalFile(os.path.join(os.devnull, prefix + self.basename + suffix))

    def _seekable_origin(self) -> int:
        if self._origin is None:
            raise once_only(self)
        return self._origin

    def _read_at(self, position: int, size: int) -> bytes:
        position += self._seekable_origin()
        with self._lock:
            if self.stream.tell() != position:
                self.stream.seek(position)
            return self._read(size)

    def _read(self, size: int) -> bytes:
        # On a pipe, `read` waits for all `size` bytes and would hold back records that have come.
        if isinstance(self.stream, io.BufferedReader) and (data := self.stream.read1(size)):
            return data
        result = self.stream.read(size)
        if result is None:
            raise BlockingIOError(errno.EAGAIN, "a non-blocking file has no data", self.name)
        if isinstance(result, str):
            raise TypeError(f"{self.name} is open as text; open it in binary mode")
        return bytes(result)


def not_found(reason: str, file: File) -> FileNotFoundError:
    name = str(file)
    # A URL that pathlib took a slash from is looked for on disk, and still has its secrets.
    url = re.sub(r":/(?!/)", "://", name, count=1)
    return FileNotFoundError(errno.ENOENT, reason, name if redacted(url) == url else redacted(url))


def once_only(file: File) -> ValueError:
    return ValueError(
        f"{file.name} is a stream that can be read only once, in order; "
        "use read_records, read_examples or read_batches, or copy it to a file"
    )
