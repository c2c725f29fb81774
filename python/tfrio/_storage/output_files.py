"""The kinds of file that output goes to. `output.open_output` chooses among them."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import io
import os
import stat
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tfrio._storage.files import File, LocalFile, ObjectFile
from tfrio._storage.remote import RemoteFile, has_protocol

if TYPE_CHECKING:
    from typing_extensions import Buffer, Self


class OutputFile:
    """A binary file that ends with `commit` or `abort`, which a `with` block chooses between.

    `abort` may be called at any time and more than once. After a whole `commit` it does nothing.
    """

    is_atomic = False
    closed = False  # pyarrow asks this of a file object.

    def __init__(self, file: File, append: bool = False) -> None:
        self.file, self._append = file, append

    def start(self) -> None:
        if self._append and self.file.exists():
            self.writelines(self.file.chunks())

    def write(self, data: Buffer) -> int:
        view = memoryview(data)
        done = 0
        while done < view.nbytes:
            done += self._write_some(view.cast("B")[done:])
        return done

    def writelines(self, parts: Iterable[Buffer]) -> None:
        for part in parts:
            self.write(part)

    def flush(self) -> None:
        """Pass on what a remote file holds back, if it can. The others hold nothing back."""

    def release(self) -> None:
        """Give up the descriptor of a local file until it is next needed."""

    def prepare(self) -> None:
        """Do the slow part of `commit`, in which it is likeliest to fail. No write may follow."""

    def commit(self) -> None:
        self.release()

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
    """A bare descriptor: with no buffer, there is nothing that a forked child could write again."""

    _descriptor: int | None = None

    def start(self) -> None:
        self._path = self.file.name
        self._create(os.O_APPEND if self._append else os.O_TRUNC)

    def descriptor(self) -> int:
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
        return self._descriptor

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _create(self, flags: int) -> None:
        try:
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | flags, 0o666)
        except OSError as error:
            error.filename = self.file.name
            raise
        self.is_regular = stat.S_ISREG(os.fstat(self._descriptor).st_mode)

    def _write_some(self, view: memoryview) -> int:
        try:
            return os.write(self.descriptor(), view)
        except OSError as error:
            error.filename = self.file.name
            raise


class AtomicOutput(LocalOutput):
    is_atomic = True
    _is_synced = False

    def __init__(self, file: File, append: bool) -> None:
        super().__init__(file, append)
        # The real path keeps a link a link, and stays right if the working directory changes.
        self._destination = os.path.realpath(file.name)
        self._path = LocalFile(self._destination).temporary().name

    def start(self) -> None:
        self._create(os.O_EXCL)
        # A private file stays private, where there is one and its file system has modes.
        with contextlib.suppress(OSError):
            os.chmod(self._path, stat.S_IMODE(os.stat(self._destination).st_mode))
        OutputFile.start(self)

    def prepare(self) -> None:
        if not self._is_synced:
            _sync_descriptor(self.descriptor())
        self._is_synced = True

    def commit(self) -> None:
        self.prepare()
        self.release()
        os.replace(self._path, self._destination)
        sync_folder(os.path.dirname(self._destination))

    def abort(self) -> None:
        super().abort()
        with contextlib.suppress(OSError):
            os.remove(self._path)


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
    """An upload that S3 holds back until it is committed; elsewhere, a hidden file to rename."""

    is_atomic = True
    _stream: Any = None

    def __init__(self, file: RemoteFile, append: bool) -> None:
        super().__init__(file, append)
        self._destination, self._process = file, os.getpid()
        self._fs = file.locate()[0]
        self._temporary = None if has_protocol(self._fs, "s3") else file.temporary()

    def start(self) -> None:
        with self._destination.errors():
            if self._temporary is None:
                self._stream = self._fs.open(self._destination.path, "wb", autocommit=False)
            else:
                self._stream = self._fs.open(self._temporary.path, "wb")
        super().start()

    def flush(self) -> None:
        with self._destination.errors():
            self._stream.flush()

    def prepare(self) -> None:
        with self._destination.errors():
            self._stream.close()

    def commit(self) -> None:
        self.prepare()
        if self._temporary is None:
            with self._destination.errors():
                self._stream.commit()
        else:
            self._temporary.move_to(self._destination)
        self._stream = self._temporary = None
        self._fs.invalidate_cache(self._destination.path)

    def abort(self) -> None:
        # The error that led here says more than a second one from the same storage would.
        with contextlib.suppress(Exception):
            if self._temporary is None:
                self._disarm()
                self._stream.discard()
            else:
                self._stream.close()
        with contextlib.suppress(Exception):
            if self._temporary is not None:
                self._temporary.remove()

    def __del__(self) -> None:
        if self._process != os.getpid():
            self._disarm()

    def _disarm(self) -> None:
        """Keep fsspec's finalizer from uploading what is in the buffer."""
        with contextlib.suppress(AttributeError):
            self._stream.closed = True

    def _write_some(self, view: memoryview) -> int:
        with self._destination.errors():
            self._stream.write(view)
        return len(view)


def _sync_descriptor(descriptor: int) -> None:
    """Make a file's content, or a folder's renames, survive a loss of power."""
    os.fsync(descriptor)
    # On macOS, `fsync` stops at the drive's cache. Network file systems refuse to go further.
    if hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY):
                raise


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def sync_folder(path: str) -> None:
    try:
        sync(path or os.curdir)
    except OSError as error:
        # Some folders may be written but not read, and some file systems cannot sync one.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise
