"""The hidden folder in which every attempt at one output keeps its files.

Its name follows from the output's, so that a writer finds what a killed one left without listing
the folder that they publish to. Each file's name starts with its attempt's, which says where that
attempt runs, and so whether it is still running.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import time
import weakref
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tfrio._storage.files import Kind, NamedFile

_ENTRY = re.compile(r"\.+([0-9a-f]{8})-(\d+)-(\d+)-([0-9a-f]{8})\.(.*)", re.DOTALL)
# A name has 255 bytes at most, and a character takes up to four.
_CHARACTERS_KEPT = 50
_MOST_TRIES_TO_ENTER = 100
_MOST_TRIES_TO_LEAVE = 3

_running: weakref.WeakValueDictionary[Attempt, Staging] = weakref.WeakValueDictionary()


class Attempt(NamedTuple):
    machine: str
    process: int
    start_time: int
    nonce: str

    def __str__(self) -> str:
        return "-".join(map(str, self))

    def is_abandoned(self, seconds: float, since: int | None = None) -> bool:
        """Tell whether it has ended.

        One on another machine is taken to end `seconds` after its start, or after `since`.
        """
        if self.machine != _this_machine():
            return not seconds or time.time() - (since or self.start_time) > seconds
        if self.process == os.getpid():
            return self not in _running
        try:
            os.kill(self.process, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False


class Entry(NamedTuple):
    file: NamedFile
    kind: Kind
    attempt: Attempt
    name: str


class Staging:
    """One attempt's share of the folder. It can be pickled, for other processes to write in."""

    def __init__(self, target: NamedFile) -> None:
        self.folder = hidden_beside(target, "tmp")
        self.attempt = Attempt(_this_machine(), os.getpid(), int(time.time()), os.urandom(4).hex())
        _running[self.attempt] = self

    def file(self, name: str) -> NamedFile:
        return self.folder.child(f".{self.attempt}.{name}")

    def enter(self, create: Callable[[], object]) -> None:
        """Make the folder, and call `create` to put this attempt's first file in it."""
        if not self.folder.is_local:
            # Most stores need no folder, and the others will refuse the file.
            with contextlib.suppress(OSError):
                self.folder.make_folder()
            create()
            return
        # Another attempt may find the folder empty and remove it, between the two steps.
        for tries_left in reversed(range(_MOST_TRIES_TO_ENTER)):
            with contextlib.suppress(FileExistsError):
                os.mkdir(self.folder.path)
            with contextlib.suppress(*[FileNotFoundError] if tries_left else []):
                create()
                return

    def entries(self) -> list[Entry]:
        """Return the files of all attempts."""
        try:
            children = self.folder.children()
        except (FileNotFoundError, NotADirectoryError):
            return []
        entries = []
        for file, kind in children.items():
            if parts := _ENTRY.fullmatch(file.basename):
                attempt = Attempt(parts[1], int(parts[2]), int(parts[3]), parts[4])
                entries.append(Entry(file, kind, attempt, parts[5]))
        return entries

    def leave(self, is_waste: Callable[[Entry], bool]) -> None:
        """End the attempt, and remove the files that are waste, and the folder if it is empty."""
        _running.pop(self.attempt, None)
        # Cancelled tasks may still be making files, and a store may refuse a request.
        for _ in range(_MOST_TRIES_TO_LEAVE):
            with contextlib.suppress(OSError):
                if self._remove(is_waste):
                    return

    def _remove(self, is_waste: Callable[[Entry], bool]) -> bool:
        """Tell whether no waste is left."""
        if self.folder.is_local and self._remove_if_empty():
            return True
        entries = self.entries()
        waste = list(filter(is_waste, entries))
        for entry in waste:
            entry.file.remove_folder() if entry.kind == "folder" else entry.file.remove()
        return self._remove_if_empty() if len(waste) == len(entries) else not waste

    def _remove_if_empty(self) -> bool:
        if not self.folder.is_local:
            self.folder.remove_folder()
            return True
        try:
            os.rmdir(self.folder.path)
        except OSError as error:
            return isinstance(error, FileNotFoundError)
        return True


def hidden_beside(target: NamedFile, extension: str) -> NamedFile:
    name = target.basename
    checksum = zlib.crc32(os.fsencode(name))
    return target.parent.child(f".{name[:_CHARACTERS_KEPT]}.{checksum:08x}.{extension}")


@functools.cache
def _this_machine() -> str:
    """Name the set of processes whose ids mean the same, which a container or a reboot changes."""
    name = os.uname().nodename
    with contextlib.suppress(OSError):
        name += Path("/proc/sys/kernel/random/boot_id").read_text()
        name += os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(os.fsencode(name)):08x}"
