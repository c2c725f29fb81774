"""Writing bytes to a path, a URL or a file object, all or nothing where that is asked for."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import stat
from types import TracebackType
from typing import TYPE_CHECKING, Any

from tfrio._files.files import File, LocalFile, ObjectFile
from tfrio._files.paths import Path, as_file
from tfrio._files.remote import RemoteFile, StorageOptions, has_protocol

if TYPE_CHECKING:
    from typing_extensions import Buffer, Self


class Output:
    """A destination that ends with `commit` or `abort`, which a `with` block chooses between.

    An atomic output appears only on `commit`. A remote one always is atomic; a file object, a pipe
    or a device cannot be, and takes the bytes as they come.
    """

    def __init__(
        self,
        path: Path,
        *,
        atomic: bool,
        append: bool = False,
        storage_options: StorageOptions = None,
    ) -> None:
        file = as_file(path, storage_options)
        self._target = _open_target(file, atomic=atomic, append=append)
        self._ended = False
        self.name = file.name
        self.is_atomic = self._target.is_atomic
        if append and self.is_atomic:
            self._copy_existing(file)

    def write(self, buffer: Buffer) -> None:
        view = memoryview(buffer)
        if view.nbytes:
            self._target.write(view.cast("B"))

    def flush(self) -> None:
        """Pass on what a remote file holds back, if it can. The others hold nothing back."""
        self._target.flush()

    def release(self) -> None:
        """Give up the descriptor of a regular file until it is next needed."""
        if isinstance(self._target, _LocalTarget):
            self._target.close()

    def commit(self) -> None:
        if self._ended:
            return
        try:
            self._target.commit()
        except BaseException:
            self.abort()
            raise
        self._ended = True

    def abort(self) -> None:
        if not self._ended:
            self._ended = True
            self._target.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None:
            self.commit()
        else:
            self.abort()

    def _copy_existing(self, file: File) -> None:
        try:
            for chunk in file.chunks() if file.exists() else ():
                self.write(chunk)
        except BaseException:
            self.abort()
            raise


def sync(path: str) -> None:
    """Make a local file's content, or a folder's renames, survive a loss of power."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_folder(path: str) -> None:
    try:
        sync(path)
    except OSError as error:
        # Some folders may be written but not read, and some file systems cannot sync one.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


class _Target:
    is_atomic = False

    def write(self, view: memoryview) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        pass

    def commit(self) -> None:
        pass

    def abort(self) -> None:
        pass


def _open_target(file: File, *, atomic: bool, append: bool) -> _Target:
    if isinstance(file, ObjectFile):
        return _ObjectTarget(file)
    if isinstance(file, RemoteFile):
        return _RemoteTarget(file)
    # Renaming over a device or a pipe would replace it.
    if atomic and file.name and (os.path.isfile(file.name) or not os.path.exists(file.name)):
        return _AtomicTarget(file.name)
    return _LocalTarget(file.name, os.O_APPEND if append else os.O_TRUNC)


class _LocalTarget(_Target):
    """A bare descriptor: with no buffer, there is nothing that a forked child could write again."""

    def __init__(self, path: str, flags: int) -> None:
        self._name = self._path = path
        self._descriptor: int | None = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o666)

    def write(self, view: memoryview) -> None:
        try:
            while view:
                view = view[os.write(self._open(), view) :]
        except OSError as error:
            error.filename = self._name
            raise

    def commit(self) -> None:
        self.close()

    def abort(self) -> None:
        with contextlib.suppress(OSError):
            self.close()

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _open(self) -> int:
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
        return self._descriptor


class _AtomicTarget(_LocalTarget):
    is_atomic = True

    def __init__(self, path: str) -> None:
        # The real path keeps a link a link, and stays right if the working directory changes.
        self._destination = os.path.realpath(path)
        try:
            super().__init__(LocalFile(self._destination).temporary().name, os.O_EXCL)
        except OSError as error:
            error.filename = path
            raise
        self._name = path
        # A private file stays private, where there is one and its file system has modes.
        with contextlib.suppress(OSError):
            os.chmod(self._path, stat.S_IMODE(os.stat(self._destination).st_mode))

    def commit(self) -> None:
        os.fsync(self._open())
        self.close()
        os.replace(self._path, self._destination)
        sync_folder(os.path.dirname(self._destination))

    def abort(self) -> None:
        super().abort()
        with contextlib.suppress(FileNotFoundError):
            os.remove(self._path)


class _ObjectTarget(_Target):
    def __init__(self, file: ObjectFile) -> None:
        self._name, self._stream = file.name, file.stream
        writable = getattr(self._stream, "writable", lambda: hasattr(self._stream, "write"))
        if not writable():
            raise ValueError(f"{file.name} is not open for writing")

    def write(self, view: memoryview) -> None:
        while view:
            count = self._stream.write(view if isinstance(self._stream, io.IOBase) else bytes(view))
            if count is None and not isinstance(self._stream, io.RawIOBase):
                break  # Many simple classes take everything and return nothing.
            if not count:
                raise BlockingIOError(errno.EAGAIN, "the file takes no more data", self._name)
            view = view[count:]
        # Left in the object's buffer, these bytes would be written again by a forked child.
        if hasattr(self._stream, "flush"):
            self._stream.flush()


class _RemoteTarget(_Target):
    """An upload that S3 holds back until it is committed; elsewhere, a hidden file to rename."""

    is_atomic = True
    _stream: Any = None

    def __init__(self, file: RemoteFile) -> None:
        self._file, self._process = file, os.getpid()
        self._fs, path = file.locate()
        if has_protocol(self._fs, "s3"):
            self._temporary = None
            self._stream = self._fs.open(path, "wb", autocommit=False)
        else:
            self._temporary = file.temporary()
            self._stream = self._fs.open(self._temporary.path, "wb")

    def write(self, view: memoryview) -> None:
        self._stream.write(view)

    def flush(self) -> None:
        self._stream.flush()

    def commit(self) -> None:
        self._stream.close()
        if self._temporary is None:
            self._stream.commit()
        else:
            self._temporary.move_to(self._file)
        self._fs.invalidate_cache(self._file.path)

    def abort(self) -> None:
        # The error that led here says more than a second one from the same storage would.
        if self._temporary is None:
            self._disarm()
            with contextlib.suppress(Exception):
                self._stream.discard()
            return
        with contextlib.suppress(Exception):
            self._stream.close()
        with contextlib.suppress(Exception):
            self._fs.rm_file(self._temporary.path)

    def __del__(self) -> None:
        if self._stream is not None and self._process != os.getpid():
            self._disarm()

    def _disarm(self) -> None:
        """Keep fsspec's finalizer from uploading what is in the buffer."""
        with contextlib.suppress(AttributeError):
            self._stream.closed = True
