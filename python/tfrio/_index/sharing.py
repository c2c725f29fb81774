"""Sharing scans among processes, through a folder of indexes."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
import weakref
from collections.abc import Iterator

from tfrio._pool import is_stopping
from tfrio._storage import NamedFile, named_file

_SECONDS_BETWEEN_CHECKS = 0.02


@contextlib.contextmanager
def turn_to_write(index: NamedFile, *, waits: bool) -> Iterator[bool]:
    """Claim the making of `index`. If another has, wait until it is done, or else yield False.

    A claim only saves work, so where there are no locks, as in an object store, all get their turn.
    The system releases the lock of a process that dies.
    """
    lock = index.sibling(".lock", prefix=".")
    with contextlib.ExitStack() as stack:
        is_turn = True
        with contextlib.suppress(OSError):
            if lock.is_local:
                descriptor = os.open(lock.name, os.O_RDWR | os.O_CREAT, 0o666)
                stack.callback(_release, lock, descriptor)
                is_turn = _claim(descriptor, waits)
                if not is_turn:
                    stack.pop_all()
                    os.close(descriptor)
        yield is_turn


def _claim(descriptor: int, waits: bool) -> bool:
    # Those who waited share the lock, or they would take turns at a file that gets no index.
    mode = fcntl.LOCK_EX
    while True:
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            if not waits:
                return False
        if is_stopping():
            raise SystemExit
        mode = fcntl.LOCK_SH
        time.sleep(_SECONDS_BETWEEN_CHECKS)


def _release(lock: NamedFile, descriptor: int) -> None:
    with contextlib.suppress(OSError):
        lock.remove()
    # Closing would not release the lock while a forked child has the descriptor too.
    with contextlib.suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


class WorkersFolder:
    """A private folder for the indexes that worker processes make, which outlasts the workers.

    It is removed with the object that its owner made. Copies in other processes leave it alone.
    """

    def __init__(self) -> None:
        import tempfile

        self.folder, self._owner = named_file(tempfile.mkdtemp(prefix="tfrio-")), os.getpid()
        weakref.finalize(self, _remove, self.folder, self._owner)

    def takes_indexes(self) -> bool:
        """The owner keeps its scans in memory, which its workers inherit."""
        return os.getpid() != self._owner and self.folder.kind() == "folder"


def _remove(folder: NamedFile, owner: int) -> None:
    if os.getpid() == owner:
        with contextlib.suppress(OSError):
            folder.remove_folder()
