"""Putting hidden files in the place of earlier ones: all of them, or none."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping

from tfrio._storage.files import File, NamedFile
from tfrio._storage.output.access import access_of
from tfrio._storage.output.files import LocalOutput, OutputFile, RemoteOutput
from tfrio._storage.output.staging import RUNNING, Entry, LoneStaging, StagingFolder
from tfrio._storage.remote import RemoteFile

_EARLIER, _PUBLISHING = "old-", "publishing"
# How long a process on another machine, which cannot be asked, is taken to be at each task.
_SECONDS_TO_PUBLISH, _SECONDS_TO_WRITE_A_FILE = 3600, 24 * 3600
_PAUSES_FOR_A_TURN = (0.02, 0.1, 0.5, 1, 2, 4)


class Transaction:
    """Files that are written out of sight, and published together. A lone file is a set of one.

    It can be pickled, so that other processes write some of the files. Unless `commit` succeeds,
    it must end with `abort`.

    Args:
        target: Names the hidden files, which lie beside it. Rivals have the same target.
        like: The published files get the mode and group that all of these allow.
        is_lone: It has one file, which is staged as `LONE` and replaces `target`.
        is_durable: Make the files survive a loss of power.
    """

    def __init__(
        self,
        target: NamedFile,
        like: Iterable[File] = (),
        *,
        is_lone: bool = False,
        is_durable: bool = True,
    ) -> None:
        self._target, self._like = target, list(like)
        self._staging = LoneStaging(target) if is_lone else StagingFolder(target)
        self._is_durable = is_durable and target.is_local
        # Until the files get their mode, they are no one else's to read.
        self._mode = 0o600 if access_of(self._like) else 0o666
        self._synced: set[NamedFile] = set()
        self._departures: list[tuple[NamedFile, NamedFile]] = []
        self._arrivals: list[NamedFile] = []
        self._is_published = False

    @property
    def folder(self) -> NamedFile:
        return self._staging.folder

    def start(self) -> None:
        """Begin. For a set, this makes any folders that are missing."""
        self._staging.enter(self.write)

    def is_running(self) -> bool:
        """Tell a process that writes part of a set whether the set is still wanted."""
        return self.staged(RUNNING).exists()

    def staged(self, name: str) -> NamedFile:
        """Return a hidden place for a new file."""
        return self._staging.file(name)

    def output(self, name: str) -> OutputFile:
        """Return the output that writes `staged(name)`."""
        file = self.staged(name)
        if isinstance(file, RemoteFile):
            return RemoteOutput(file)
        return LocalOutput(self._target, path=file.path, mode=self._mode)

    def write(self, name: str, content: bytes = b"") -> NamedFile:
        """Stage a small file."""
        with self.output(name) as output:
            output.write(content)
        return self.staged(name)

    def staged_so_far(self) -> dict[str, NamedFile]:
        """Return by name the files that this attempt and abandoned ones have staged."""
        entries = self._staging.entries()
        return {e.name: e.file for e in entries if self._is_own(e) or e.attempt.is_abandoned(0)}

    def prepare(self, files: Iterable[NamedFile]) -> None:
        """Do the slow part of `commit` for some staged files."""
        for file in files if self._is_durable else ():
            if file not in self._synced:
                _sync(file.path)
            self._synced.add(file)

    def commit(
        self,
        files: Mapping[NamedFile, NamedFile],
        earlier: Callable[[], Iterable[NamedFile]] | None = None,
    ) -> None:
        """Move each staged file to its destination, or change nothing.

        Args:
            files: The destination of each staged file.
            earlier: Finds the files to remove, which must include every destination that exists.
                A lone file needs none, since one rename replaces it.
        """
        if earlier and not self.is_running():
            raise self._superseded()
        self.prepare(files)
        if access := access_of(self._like):
            for staged in files if self.folder.is_local else ():
                access.grant(staged.path)
        if earlier is None:
            [(staged, destination)] = files.items()
            staged.move_to(destination)
        else:
            self._replace_set(files, earlier)
        if self._is_durable:
            for folder in {file.parent.path for file in (self._target, *files.values())}:
                _sync_folder(folder)
        self._is_published = True
        # A set that is written on two machines at once goes to the first that finishes.
        patience = 0 if earlier else _SECONDS_TO_WRITE_A_FILE
        self._staging.leave(lambda one: self._is_own(one) or one.attempt.is_abandoned(patience))

    def abort(self, keep: Callable[[str], object] = lambda name: False) -> None:
        """Undo an unfinished `commit`, and remove the staged files but those named to `keep`.

        It may be called at any time, and more than once.
        """

        def is_waste(entry: Entry) -> bool:
            # Another process may have set earlier files aside, and failed to put them back.
            is_kept = entry.name.startswith(_EARLIER) or keep(entry.name)
            return self._is_own(entry) and (self._is_published or not is_kept)

        if not self._is_published:
            self._restore()
        self._staging.leave(is_waste)

    def _is_own(self, entry: Entry) -> bool:
        return entry.attempt == self._staging.attempt

    def _superseded(self) -> OSError:
        reason = "Another writer has published the same set, or the staged files were deleted"
        return FileNotFoundError(errno.ENOENT, reason, str(self.folder))

    def _replace_set(
        self, files: Mapping[NamedFile, NamedFile], earlier: Callable[[], Iterable[NamedFile]]
    ) -> None:
        try:
            if not files.keys() <= self._take_turn():
                raise self._superseded()
            # A move is noted before it is made, since one that raises may be half or wholly done.
            for number, old in enumerate(earlier()):
                aside = self.staged(f"{_EARLIER}{number}-{old.basename[:40]}")
                self._departures.append((old, aside))
                old.move_to(aside)
            for staged, destination in files.items():
                self._arrivals.append(destination)
                staged.move_to(destination)
        except BaseException:
            self._restore()
            raise

    def _take_turn(self) -> set[NamedFile]:
        """Wait until no rival is publishing, and return the files that are staged by then.

        Each writer marks its turn before it looks for other marks, so two cannot both go on.
        """
        for pause in _PAUSES_FOR_A_TURN:
            mark = self.write(f"{_PUBLISHING}-{int(time.time())}")
            entries = self._staging.entries()
            rivals = [one for one in entries if not self._is_own(one) and _is_publishing(one)]
            if not rivals:
                return {entry.file for entry in entries}
            mark.remove()
            time.sleep(random.SystemRandom().uniform(0, pause))
        reason = "Another writer is publishing the same files; if it was killed, delete its mark"
        raise BlockingIOError(errno.EAGAIN, reason, str(rivals[0].file))

    def _restore(self) -> None:
        """Put the earlier set back."""
        try:
            while self._arrivals:
                if self._arrivals[-1].exists():
                    self._arrivals[-1].remove()
                self._arrivals.pop()
            hidden = {one.file for one in self._staging.entries()} if self._departures else ()
            while self._departures:
                old, aside = self._departures[-1]
                if aside in hidden:
                    aside.remove() if old.exists() else aside.move_to(old)
                self._departures.pop()
        except OSError as error:
            raise OSError(
                f"the files beside {self.folder} may not be a whole set, and could not be "
                f"restored ({error}); the earlier ones are in that folder, as .*.{_EARLIER}*"
            ) from error


def _is_publishing(entry: Entry) -> bool:
    task, _, start_time = entry.name.partition("-")
    if task != _PUBLISHING or not start_time.isdecimal():
        return False
    return not entry.attempt.is_abandoned(_SECONDS_TO_PUBLISH, since=int(start_time))


def _sync(path: str) -> None:
    """Make a file's content, or a folder's renames, survive a loss of power."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        # On macOS, `fsync` stops at the drive's cache. Network file systems refuse to go further.
        if hasattr(fcntl, "F_FULLFSYNC"):
            with _ignoring(errno.EINVAL, errno.ENOTSUP, errno.ENOTTY):
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def _sync_folder(path: str) -> None:
    # Some folders may be written but not read, and some file systems cannot sync one.
    with _ignoring(errno.EACCES, errno.EINVAL, errno.ENOTSUP):
        _sync(path or os.curdir)


@contextlib.contextmanager
def _ignoring(*numbers: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in numbers:
            raise
