"""The one way to commit output: a file, or a set of files, appears whole or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping

from tfrio._storage.files import NamedFile, ObjectFile
from tfrio._storage.output_files import (
    AtomicOutput,
    LocalOutput,
    ObjectOutput,
    OutputFile,
    RemoteOutput,
    sync,
    sync_folder,
)
from tfrio._storage.paths import Path, as_file
from tfrio._storage.remote import RemoteFile, StorageOptions

_EARLIER = "old-"


def open_output(
    path: Path, *, atomic: bool, append: bool = False, storage_options: StorageOptions = None
) -> OutputFile:
    """Return the output for a path, a URL or a file object. `with`, or else `start`, opens it.

    An atomic output appears only on `commit`. A remote one always is atomic. A file object, a pipe
    or a device cannot be, and takes the bytes as they come.
    """
    file = as_file(path, storage_options)
    if isinstance(file, ObjectFile):
        return ObjectOutput(file)
    if isinstance(file, RemoteFile):
        return RemoteOutput(file, append)
    # Renaming over a device or a pipe would replace it.
    if atomic and file.name and (os.path.isfile(file.name) or not os.path.exists(file.name)):
        return AtomicOutput(file, append)
    return LocalOutput(file, append)


class OutputSet:
    """Files that are written in a hidden folder, and then take the place of an earlier set.

    It can be pickled, so that other processes write some of the files.
    """

    def __init__(self, beside: NamedFile) -> None:
        """Choose a hidden folder that is named after `beside` and lies next to it."""
        self.folder = beside.temporary()
        self._departures: list[tuple[NamedFile, NamedFile]] = []
        self._arrivals: list[NamedFile] = []
        self._is_published = False

    def start(self) -> None:
        self.folder.make_folder()

    def staged(self, name: str) -> NamedFile:
        """Return a hidden place for a new file."""
        return self.folder.child(f".{name}")

    def commit(self, files: Mapping[NamedFile, NamedFile], earlier: Iterable[NamedFile]) -> None:
        """Remove `earlier`, and move each staged file to its destination; or change nothing.

        `earlier` must include every destination that exists.
        """
        try:
            for staged in files if self.folder.is_local else ():
                sync(staged.path)
            # A move is noted before it is made, since one that raises may be half or wholly done.
            for number, old in enumerate(earlier):
                aside = self.folder.child(f"{_EARLIER}{number}-{old.basename[:50]}")
                self._departures.append((old, aside))
                old.move_to(aside)
            for staged, destination in files.items():
                self._arrivals.append(destination)
                staged.move_to(destination)
            if self.folder.is_local:
                sync_folder(self.folder.parent.path)
            self._is_published = True
            self._remove_folder()
        except BaseException:
            self.abort()
            raise

    def abort(self) -> None:
        """Undo an unfinished `commit`, and remove the hidden folder. It may be called again."""
        if self._is_published or self._restore():
            with contextlib.suppress(OSError):
                self._remove_folder()

    def _restore(self) -> bool:
        """Put the earlier set back, and tell whether the hidden folder is free of its files."""
        try:
            while self._arrivals:
                if self._arrivals[-1].exists():
                    self._arrivals[-1].remove()
                self._arrivals.pop()
            hidden = self._hidden_names()
            for old, aside in self._departures:
                if aside.basename in hidden and not old.exists():
                    aside.move_to(old)
                hidden.discard(aside.basename)
        except OSError as error:
            if not (self._departures or self._arrivals):
                return False
            raise OSError(
                f"the files beside {self.folder} may not be a whole set, and could not be "
                f"restored ({error}); the earlier ones are in that folder, as {_EARLIER}*"
            ) from error
        # Another process may have set files aside and failed to put them back.
        return not any(name.startswith(_EARLIER) for name in hidden)

    def _hidden_names(self) -> set[str]:
        try:
            return {file.basename for file in self.folder.children()}
        except FileNotFoundError:
            return set()

    def _remove_folder(self) -> None:
        folders = [self.folder]
        if self.folder.is_local:
            # A new name is out of the reach of processes that still write, as cancelled Spark
            # tasks do. Some file systems cannot rename a folder.
            folders.append(self.folder.sibling("~"))
            with contextlib.suppress(OSError):
                self.folder.move_to(folders[-1])
        for folder in folders:
            with contextlib.suppress(FileNotFoundError):
                folder.remove_folder()
