"""Holding a file to the version that was opened."""

from __future__ import annotations

from dataclasses import dataclass, field

from tfrio import _core
from tfrio._errors import DataLossError
from tfrio._storage.files import File, LocalFile, once_only

_HEAD_SIZE = 256


@dataclass(frozen=True)
class PinnedFile(LocalFile):
    version: _core.FileVersion = field(repr=False, compare=False)
    # The first bytes, if a cut is for the reader to find and report as damage.
    head: bytes | None = field(default=None, repr=False, compare=False)

    def read_range(self, start: int, end: int) -> bytes:
        data = super().read_range(start, end)
        self.version.check()
        return data


def pin(file: File, may_be_cut: bool = False) -> File:
    """Return `file` as it is now, to be read later and from any working directory.

    Reading it after it has changed raises DataLossError.
    """
    if not file.is_seekable():
        raise once_only(file)
    if not file.is_local or isinstance(file, PinnedFile):
        return file.pinned()
    name = absolute(file).name
    return PinnedFile(name, _core.FileVersion(name), _head(name) if may_be_cut else None)


def absolute(file: File) -> File:
    return LocalFile(str(file.address)) if file.is_local else file


def version_of(file: File) -> _core.FileVersion | None:
    return file.version if isinstance(file, PinnedFile) else None


def check_version(file: File) -> None:
    """Call this after reading a file by its descriptor. Other reads check for themselves."""
    if not isinstance(file, PinnedFile):
        return
    try:
        file.version.check()
    except DataLossError:
        if not file.head or file.size() >= file.version.size or _head(file.name) != file.head:
            raise


def _head(name: str) -> bytes:
    return LocalFile(name).read_range(0, _HEAD_SIZE)
