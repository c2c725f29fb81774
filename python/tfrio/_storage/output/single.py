"""Writing one file: as a transaction of its own where that is possible, or else in place."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import re
from collections.abc import Iterable, Iterator

from tfrio._storage.files import File, LocalFile, NamedFile, ObjectFile
from tfrio._storage.output.files import LocalOutput, ObjectOutput, OutputFile, RemoteOutput
from tfrio._storage.output.staging import LONE, hidden_name
from tfrio._storage.output.transaction import Transaction
from tfrio._storage.paths import Path, as_file
from tfrio._storage.remote import RemoteFile

# These stand for a file that some process has open, and that it would not find under a new inode.
_DESCRIPTOR = re.compile(r"/dev/(std(out|err)$|fd/)|/proc/")
# How a folder refuses a hidden file or a rename: read-only, sticky, a bucket or a mounted file.
_REFUSALS = {
    *(errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.EXDEV),
    *(errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENAMETOOLONG),
}


def open_output(
    path: Path, *, atomic: bool | None, append: bool = False, like: Iterable[File] = ()
) -> OutputFile:
    """Return the output for a path, a URL or a file object. `with`, or else `start`, opens it.

    A remote file appears only on `commit`. A file object, a pipe or a device takes the bytes as
    they come.

    Args:
        path: The destination.
        atomic: For a regular local file. True syncs it and publishes it on `commit`, and False
            writes it in place. None does not sync, and works in place where it has to.
        append: Keep the bytes that are there.
        like: Files that the new one must not be more open than. It also keeps its own mode.
    """
    file = as_file(path)
    if isinstance(file, ObjectFile):
        return ObjectOutput(file)
    if isinstance(file, RemoteFile):
        upload = RemoteOutput(file)
        return upload if upload.is_hidden and not append else _HiddenOutput(file, append)
    if atomic is False or not _can_replace(file.name, is_strict=bool(atomic)):
        return _InPlaceOutput(file, append=append)
    # The real path keeps a link a link, and stays right if the working directory changes.
    destination = LocalFile(os.path.realpath(file.name))
    return _HiddenOutput(destination, append, like, is_strict=bool(atomic), name=file)


@contextlib.contextmanager
def lock_to_append(file: File, may_create: bool) -> Iterator[None]:
    """Keep other appenders from a local file."""
    if not file.is_local or not (os.path.isfile(file.name) or (may_create and not file.exists())):
        yield
        return
    process = os.getpid()
    with open(file.name, "ab", buffering=0) as locked:
        try:
            fcntl.flock(locked, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            reason = "Another writer is appending to the file; close that one first"
            raise BlockingIOError(error.errno, reason, file.name) from None
        except OSError:  # The file system has no locks.
            pass
        try:
            yield
        finally:
            # A forked child shares the lock, and must neither keep it nor give it up.
            if process == os.getpid():
                with contextlib.suppress(OSError):
                    fcntl.flock(locked, fcntl.LOCK_UN)


class _InPlaceOutput(LocalOutput):
    def start(self) -> None:
        super().start()
        self._real_file = LocalFile(os.path.realpath(self.file.name))

    def commit(self) -> None:
        super().commit()
        _remove_partial(self._real_file)


class _HiddenOutput(OutputFile):
    """A file in a transaction. Unless it `is_strict`, it is written in place as a last resort."""

    is_hidden = True

    def __init__(
        self,
        destination: NamedFile,
        append: bool,
        like: Iterable[File] = (),
        *,
        is_strict: bool = True,
        name: File | None = None,
    ) -> None:
        super().__init__(name or destination)
        self._destination, self._append, self._is_strict = destination, append, is_strict
        self._transaction = Transaction(
            destination, [*like, destination], is_lone=True, is_durable=is_strict
        )
        self._staged = self._transaction.staged(LONE)
        self._output = self._transaction.output(LONE)
        self._earlier_size: int | None = None
        self._is_prepared = False

    def start(self) -> None:
        try:
            self._transaction.start()
            self._output.start()
        except OSError as error:
            error.filename = str(self.file)
            self._transaction.abort()
            if not self._may_go_in_place(error):
                raise
            self._go_in_place()
        if self._append and self.is_hidden:
            self._earlier_size = self._size_in_place()
            self.writelines(self._destination.chunks() if self._earlier_size else ())

    def descriptor(self) -> int | None:
        return self._output.descriptor()

    def flush(self) -> None:
        self._output.flush()

    def prepare(self) -> None:
        if not self._is_prepared:
            self._output.commit()
        self._is_prepared = True
        self._transaction.prepare([self._staged])

    def reveal(self) -> None:
        if not self.is_hidden:
            return
        if self._append and self._size_in_place() != self._earlier_size:
            reason = "Another writer changed the file while this one appended to a copy"
            raise OSError(errno.EBUSY, reason, str(self.file))
        if not self._rename():
            self._output.release()
            self._go_in_place()
            self._copy_staged()
        self.is_hidden = False

    def set_aside(self) -> NamedFile | None:
        self.prepare()
        kept = _partial_of(self._destination)
        try:
            self._staged.move_to(kept)
        except OSError:
            kept = self._staged
        self._transaction.abort(keep=lambda name: kept == self._staged)
        return kept

    def commit(self) -> None:
        self.prepare()
        self.reveal()
        self._output.release()
        if self._destination.is_local:
            _remove_partial(self._destination)

    def abort(self) -> None:
        self._output.abort()
        self._transaction.abort()

    def _write_some(self, view: memoryview) -> int:
        return self._output.write(view)

    def _size_in_place(self) -> int:
        return self._destination.size() if self._destination.exists() else 0

    def _rename(self) -> bool:
        """Publish the staged file, or tell that it has to be copied."""
        # An empty file was made to be filled, as a temporary one is, and its maker may hold it.
        if not self._is_strict and self._destination.exists() and not self._destination.size():
            return False
        try:
            self._transaction.commit({self._staged: self._destination})
        except OSError as error:
            if not self._may_go_in_place(error):
                raise
            return False
        return True

    def _may_go_in_place(self, error: OSError) -> bool:
        return not self._is_strict and error.errno in _REFUSALS

    def _go_in_place(self) -> None:
        self._output = LocalOutput(self.file, path=self._destination.path, append=self._append)
        self._output.start()
        self.is_hidden = False

    def _copy_staged(self) -> None:
        # A copy that is killed then ends in zeros, and cannot pass for whole.
        with contextlib.suppress(OSError):
            os.truncate(self._destination.path, self._staged.size())
        self.writelines(self._staged.chunks())
        self._transaction.abort()


def _partial_of(file: NamedFile) -> NamedFile:
    """Name the hidden file that keeps what a failed attempt at `file` had written."""
    return file.parent.child(f"{hidden_name(file)}.partial")


def _remove_partial(file: NamedFile) -> None:
    with contextlib.suppress(OSError):
        _partial_of(file).remove()


def _can_replace(name: str, is_strict: bool) -> bool:
    if not name or name.endswith("/") or _DESCRIPTOR.match(name):
        return False
    if not os.path.exists(name):
        return True
    # A rename would replace a device or a pipe, and get round a file's being read-only.
    return os.path.isfile(name) and (is_strict or os.access(name, os.W_OK))
