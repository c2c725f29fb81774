"""Writing bytes to a local file, a remote one or the caller's file object."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import stat
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tfrio._storage.clients import has_protocol
from tfrio._storage.files import File, NamedFile, ObjectFile
from tfrio._storage.remote import RemoteFile

if TYPE_CHECKING:
    from typing_extensions import Buffer, Self


class OutputFile:
    """A binary file that ends with `commit` or `abort`, which a `with` block chooses between.

    Making one touches no storage. `abort` may be called at any time and more than once, and after
    a whole `commit` it does nothing.
    """

    # Whether readers see nothing of it before `commit`.
    is_hidden = False
    closed = False  # pyarrow asks this of a file object.

    def __init__(self, file: File) -> None:
        self.file = file

    def start(self) -> None:
        """Open the file."""

    def write(self, data: Buffer) -> int:
        view = memoryview(data)
        done = 0
        while done < view.nbytes:
            done += self._write_some(view.cast("B")[done:])
        return done

    def writelines(self, parts: Iterable[Buffer]) -> None:
        for part in parts:
            self.write(part)

    def descriptor(self) -> int | None:
        """Return the descriptor of a regular local file, which any thread may write to."""
        return None

    def release(self) -> None:
        """Give up the descriptor of a local file until it is next needed."""

    def flush(self) -> None:
        """Pass on what a remote file holds back, if it can. The others hold nothing back."""

    def prepare(self) -> None:
        """Do the slow part of `commit`, in which it is likeliest to fail. No write may follow."""

    def reveal(self) -> None:
        """Publish a hidden local file now, and go on writing it in place."""

    def set_aside(self) -> NamedFile | None:
        """End without publishing, and return the hidden file that keeps the bytes, if one does."""
        self.abort()
        return None

    def commit(self) -> None:
        self.prepare()

    def abort(self) -> None:
        with contextlib.suppress(OSError):
            self.release()

    def __enter__(self) -> Self:
        try:
            self.start()
            return self
        except BaseException:
            self.abort()
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self.commit()
        finally:
            self.abort()

    def _write_some(self, view: memoryview) -> int:
        raise NotImplementedError


class LocalOutput(OutputFile):
    """A bare descriptor: with no buffer, there is nothing that a forked child could write again.

    It writes to `path`, if that is given, and its errors name `file`.
    """

    _descriptor: int | None = None
    _is_regular = False

    def __init__(
        self, file: File, *, path: str | None = None, append: bool = False, mode: int = 0o666
    ) -> None:
        super().__init__(file)
        self._path, self._append, self._mode = path or file.name, append, mode

    def start(self) -> None:
        self._open(os.O_CREAT | (os.O_APPEND if self._append else os.O_TRUNC))

    def descriptor(self) -> int | None:
        return self._opened() if self._is_regular else None

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def prepare(self) -> None:
        # A network file system may report a failed write only now.
        self.release()

    def _opened(self) -> int:
        return self._open(os.O_APPEND) if self._descriptor is None else self._descriptor

    def _open(self, flags: int) -> int:
        try:
            self._descriptor = os.open(self._path, os.O_WRONLY | flags, self._mode)
        except OSError as error:
            error.filename = self.file.name
            raise
        self._is_regular = stat.S_ISREG(os.fstat(self._descriptor).st_mode)
        return self._descriptor

    def _write_some(self, view: memoryview) -> int:
        try:
            return os.write(self._opened(), view)
        except OSError as error:
            error.filename = self.file.name
            raise


class ObjectOutput(OutputFile):
    def __init__(self, file: ObjectFile) -> None:
        super().__init__(file)
        self._stream = file.stream
        writable = getattr(self._stream, "writable", lambda: hasattr(self._stream, "write"))
        if not writable():
            raise ValueError(f"{file.name} is not open for writing")

    def _write_some(self, view: memoryview) -> int:
        count = self._stream.write(view if isinstance(self._stream, io.IOBase) else bytes(view))
        if count is None and not isinstance(self._stream, io.RawIOBase):
            count = len(view)  # Many simple classes take everything and return nothing.
        if not count:
            raise BlockingIOError(errno.EAGAIN, "the file takes no more data", self.file.name)
        # Left in the object's buffer, these bytes would be written again by a forked child.
        if hasattr(self._stream, "flush"):
            self._stream.flush()
        return int(count)


class RemoteOutput(OutputFile):
    """An upload. S3 holds it back until it is committed; other stores may show it at any time."""

    _stream: Any = None

    def __init__(self, file: RemoteFile) -> None:
        super().__init__(file)
        self._errors, self._process = file.errors, os.getpid()
        self._fs, self._path = file.locate()
        self.is_hidden = has_protocol(self._fs, "s3")

    def start(self) -> None:
        with self._errors():
            held = {"autocommit": False} if self.is_hidden else {}
            self._stream = self._fs.open(self._path, "wb", **held)

    def flush(self) -> None:
        with self._errors():
            self._stream.flush()

    def prepare(self) -> None:
        with self._errors():
            self._stream.close()

    def commit(self) -> None:
        self.prepare()
        if self.is_hidden:
            with self._errors():
                self._stream.commit()
        self._stream = None
        self._fs.invalidate_cache(self._path)

    def abort(self) -> None:
        # The error that led here says more than a second one from the same storage would.
        with contextlib.suppress(Exception):
            if self.is_hidden:
                self._disarm()
                self._stream.discard()
            else:
                self._stream.close()

    def __del__(self) -> None:
        if self._stream is not None and self._process != os.getpid():
            self._disarm()

    def _disarm(self) -> None:
        """Keep fsspec's finalizer from uploading what is in the buffer."""
        with contextlib.suppress(AttributeError):
            self._stream.closed = True

    def _write_some(self, view: memoryview) -> int:
        with self._errors():
            self._stream.write(view)
        return len(view)
