"""The hidden files in which each attempt at an output keeps its work.

Their names hold the attempt's, which says where it runs, and so whether it is still running. A
writer finds what a killed one left without listing the folder that they publish to.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import time
import weakref
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tfrio._storage.files import NamedFile

LONE, RUNNING = "tmp", "running"

_ENTRY = re.compile(r"\.+([0-9a-f]{8})-(\d+)-(\d+)-([0-9a-f]{8})\.(.*)", re.DOTALL)
# A name has 255 bytes at most, and a character takes up to four.
_CHARACTERS_KEPT = 40
_MOST_TRIES_TO_ENTER = 3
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
    attempt: Attempt
    name: str


class Staging(ABC):
    """One attempt's hidden files. It can be pickled, for other processes to write some of them."""

    def __init__(self, folder: NamedFile, prefix: str) -> None:
        self.folder, self._prefix = folder, prefix
        self.attempt = Attempt(_this_machine(), os.getpid(), int(time.time()), os.urandom(4).hex())
        self._has_left = False
        _running[self.attempt] = self

    def file(self, name: str) -> NamedFile:
        return self.folder.child(f"{self._prefix}.{self.attempt}.{name}")

    def entries(self) -> list[Entry]:
        """Return the files of all attempts."""
        try:
            children = self.folder.children()
        except (FileNotFoundError, NotADirectoryError):
            return []
        entries = []
        for file in children:
            name = file.basename
            if name.startswith(self._prefix) and (parts := _ENTRY.match(name, len(self._prefix))):
                attempt = Attempt(parts[1], int(parts[2]), int(parts[3]), parts[4])
                entries.append(Entry(file, attempt, parts[5]))
        return entries

    @abstractmethod
    def enter(self, create: Callable[[str], object]) -> None:
        """Start the attempt. `create` stages an empty file of a given name."""

    def leave(self, is_waste: Callable[[Entry], bool]) -> None:
        """End the attempt, and remove the files that are waste. A failure leaves them."""
        _running.pop(self.attempt, None)
        # Cancelled tasks may still be making files, and a store may refuse a request.
        for _ in range(_MOST_TRIES_TO_LEAVE):
            with contextlib.suppress(OSError):
                self._has_left = self._has_left or self._remove(is_waste)

    @abstractmethod
    def _remove(self, is_waste: Callable[[Entry], bool]) -> bool:
        """Tell whether no waste is left."""


class StagingFolder(Staging):
    """The attempts at a set share a hidden folder, whose name follows from the target's."""

    def __init__(self, target: NamedFile) -> None:
        super().__init__(target.parent.child(f"{hidden_name(target)}.tmp"), "")

    def enter(self, create: Callable[[str], object]) -> None:
        # Another attempt may find the folder empty and remove it, between the two steps.
        for tries_left in reversed(range(_MOST_TRIES_TO_ENTER)):
            self.folder.make_folder()
            with contextlib.suppress(*[FileNotFoundError] if tries_left else []):
                create(RUNNING)
                return

    def _remove(self, is_waste: Callable[[Entry], bool]) -> bool:
        entries = self.entries()
        waste = list(filter(is_waste, entries))
        for entry in waste:
            entry.file.remove()
        if len(waste) < len(entries):
            return not waste
        with contextlib.suppress(FileNotFoundError):
            os.rmdir(self.folder.path) if self.folder.is_local else self.folder.remove_folder()
        return True


class LoneStaging(Staging):
    """A lone file is staged beside its target, as `LONE`. Removing a folder can take milliseconds.

    In a local folder a mark stays while any attempt has a file, and only one that finds the mark
    looks for the files of others.
    """

    def __init__(self, target: NamedFile) -> None:
        super().__init__(target.parent, hidden_name(target))
        self._mark = self.folder.child(f"{self._prefix}.writing")
        self._is_alone = True

    def enter(self, create: Callable[[str], object]) -> None:
        try:
            if self.folder.is_local:
                os.close(os.open(self._mark.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666))
        except FileExistsError:
            self._is_alone = False

    def _remove(self, is_waste: Callable[[Entry], bool]) -> bool:
        own = Entry(self.file(LONE), self.attempt, LONE)
        entries = [own] if self._is_alone else self.entries()
        waste = list(filter(is_waste, entries))
        for entry in waste:
            entry.file.remove()
        if self.folder.is_local and len(waste) == len(entries):
            self._mark.remove()
        return True


def hidden_name(target: NamedFile) -> str:
    """Return how the names of the hidden files that belong to `target` start."""
    name = target.basename
    return f".{name[:_CHARACTERS_KEPT]}.{zlib.crc32(os.fsencode(name)):08x}"


@functools.cache
def _this_machine() -> str:
    """Name the set of processes whose ids mean the same, which a container or a reboot changes."""
    name = os.uname().nodename
    with contextlib.suppress(OSError):
        name += Path("/proc/sys/kernel/random/boot_id").read_text()
        name += os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(os.fsencode(name)):08x}"
