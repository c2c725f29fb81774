"""Finding a file's layout: in one of its indexes, or by scanning it."""

from __future__ import annotations

import contextlib
import itertools
import os
import random
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets
from tfrio._compression import Span, compression_of
from tfrio._index import sidecar
from tfrio._index.fileset import FileSet
from tfrio._index.layout import FRAMING_SIZE, Layout
from tfrio._index.scanning import scan_file
from tfrio._index.sharing import WorkersFolder, turn_to_write
from tfrio._index.sidecar import Arrays
from tfrio._index.text_index import parse_lines
from tfrio._storage import (
    HEADER_SIZE,
    INDEX_SUFFIX,
    File,
    FileFingerprint,
    NamedFile,
    Paths,
    absolute,
    as_file,
    detect_compression,
    named_file,
    open_output,
    pin,
    resolve,
)

Index: TypeAlias = Paths | Literal[False] | None
_Kept = TypeVar("_Kept")

# What does not exist yet is a folder to make, unless it is named as index files are.
_NAMES_FILES = re.compile(r"(\.(index|idx|tfindex)|@\d+(\.[^/]*)?|[*?[][^/]*)$|\*")


def split_file(fileset: FileSet, parts: int) -> list[Span | None]:
    """Cut a set of one file into up to `parts` spans of like size. None stands for all of it."""
    if parts <= 1 or compression_of(fileset.files[0], fileset.compression):
        return [None]
    # A search for a header in mid-file could take a record inside a payload for a real one.
    offsets = Indexes(fileset).layout(pin(fileset.files[0])).offsets
    cuts = np.unique(np.searchsorted(offsets, np.linspace(0, offsets[-1], parts + 1))).tolist()
    return [
        Span(int(offsets[first]), first, end - first) for first, end in itertools.pairwise(cuts)
    ]


@dataclass(frozen=True)
class Indexes:
    """Where the argument `index` says that indexes are. Its methods take pinned files."""

    fileset: FileSet
    # By the absolute name of the file that each belongs to.
    named: Mapping[str, File] | None = None
    folder: NamedFile | None = None
    are_ignored: bool = False
    # Stands in for `folder`, for files that are not opened until worker processes read them.
    workers_folder: WorkersFolder | None = None

    @classmethod
    def of(cls, fileset: FileSet, index: Index = None) -> Indexes:
        if index is None:
            return cls(fileset)
        if index is False:
            return cls(replace(fileset, uses_indexes=False), are_ignored=True)
        if isinstance(index, str | bytes | os.PathLike):
            place = named_file(absolute(as_file(index, fileset.storage_options)))
            if _is_folder(place):
                return cls(fileset, folder=place)
        named = resolve(index, fileset.storage_options, all_splits=True)
        if len(named) != len(fileset.files):
            raise ValueError(
                f"index names {len(named)} files, and paths names {len(fileset.files)}"
            )
        names = (absolute(file).name for file in fileset.files)
        return cls(fileset, dict(zip(names, map(absolute, named), strict=True)))

    def shared_with_workers(self) -> Indexes:
        if self.folder is None and not self.are_ignored:
            # With no place for temporary files, each worker scans for itself.
            with contextlib.suppress(OSError):
                return replace(self, workers_folder=WorkersFolder())
        return self

    def layouts(self, threads: int) -> list[Layout]:
        """Return every file's layout. Ranks that start together share the scanning."""
        files, numbers = self.fileset.files, list(range(len(self.fileset.files)))
        if self.folder:
            # A remote folder has no locks, so there only this keeps the ranks at different files.
            random.Random().shuffle(numbers)
        unclaimed = self.fileset.map(
            lambda n: self._layout(files[n], waits=False), numbers, threads
        )
        found = dict(zip(numbers, unclaimed, strict=True))
        return [found[number] or self.layout(file) for number, file in enumerate(files)]

    def layout(self, file: File) -> Layout:
        """Read a file's layout from its index; or else scan it, and save that in the folder."""
        layout = self._layout(file, waits=True)
        assert layout is not None
        return layout

    def stored(self, file: File, ends: FileFingerprint | None = None) -> Layout | None:
        """Read a file's layout from its index, if it has one."""
        ends = ends or FileFingerprint.of(file)
        compression = detect_compression(ends.head)
        # Scanning says what is wrong with a file that is not compressed as stated.
        if self.are_ignored or self.fileset.compression not in (None, compression):
            return None
        layout = self._kept(file, sidecar.RECORDS, partial(Layout.unpack, ends=ends))
        if layout is None and (index := self._search(file, bool(compression))):
            with sidecar.blaming(index, file):
                layout = self._read(index, file, ends, bool(compression))
        # It also says what is wrong with one that lacks records, or has too many.
        if layout and self.fileset.evidence.count_of(file) in (None, len(layout.offsets) - 1):
            return layout
        return None

    def derived(self, file: File, kind: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return what `compute` finds out about a file, which the folder keeps under `kind`.

        `kind` becomes part of a file's name. It must differ wherever the arrays' meaning does.
        """
        if self.folder is None or file.address is None:
            return compute()
        ends = FileFingerprint.of(file)
        unpack = partial(sidecar.unpack, kind=kind, ends=ends)
        if (arrays := self._kept(file, kind, unpack)) is not None:
            return arrays
        self.folder.make_folder()
        index = sidecar.within(self.folder, file, kind)
        with turn_to_write(index, waits=True):
            if (arrays := self._kept(file, kind, unpack)) is None:
                arrays = compute()
                save_index(index, file, [sidecar.pack(kind, ends, arrays)])
        return arrays

    def _layout(self, file: File, *, waits: bool) -> Layout | None:
        """Unless it `waits`, return None for a file that another process is scanning."""
        ends = FileFingerprint.of(file)
        if layout := self.stored(file, ends):
            return layout
        if (folder := self._folder_to_fill()) is None or file.address is None:
            return scan_file(self.fileset, file, ends)
        index = sidecar.within(folder, file)
        with turn_to_write(index, waits=waits) as is_turn:
            if not is_turn:
                return None
            if index.is_local and (layout := self.stored(file, ends)):
                return layout
            layout = scan_file(self.fileset, file, ends)
            if layout.damage is None:
                # Only a folder that the caller asked for is worth an error.
                with contextlib.suppress(*([] if self.folder else [OSError])):
                    save_index(index, file, [layout.pack()])
            return layout

    def _folder_to_fill(self) -> NamedFile | None:
        if self.workers_folder and self.workers_folder.takes_indexes():
            return self.workers_folder.folder
        if self.folder:
            self.folder.make_folder()
        return self.folder

    def _kept(self, file: File, kind: str, unpack: Callable[[bytes], _Kept]) -> _Kept | None:
        """Unpack the sidecar that the folder keeps for a file, if there is one."""
        folder = self.workers_folder.folder if self.workers_folder else self.folder
        if folder is None or file.address is None:
            return None
        place = sidecar.within(folder, file, kind)
        if index := place.found():
            with sidecar.blaming(index, file, self._remedy(kind)):
                return unpack(sidecar.read(index))
        former = sidecar.formerly_within(folder, file, kind)
        if former != place and (index := former.found()):
            # Several URLs can have had this name, so the sidecar may well be another's.
            with contextlib.suppress(ValueError):
                return unpack(sidecar.read(index))
        return None

    def _remedy(self, kind: str) -> str:
        if self.workers_folder:
            return "Open the data again"
        return sidecar.REBUILD if kind == sidecar.RECORDS else "Delete the index"

    def _search(self, file: File, is_compressed: bool) -> File | None:
        if self.named:
            return self.named[file.name]
        places = [index_beside(file, is_compressed)]
        if self.folder and file.address and not is_compressed:
            by_name = [self.folder.child(file.basename + end) for end in (INDEX_SUFFIX, ".idx")]
            places = [*by_name, *places]
        return next(filter(None, (place.found() for place in places)), None)

    def _read(self, index: File, file: File, ends: FileFingerprint, is_compressed: bool) -> Layout:
        with contextlib.closing(index.chunks()) as rest:
            first = next(rest, b"")
            if is_compressed or sidecar.is_sidecar(first):
                return Layout.unpack(b"".join([first, *rest]), ends)
            offsets = parse_lines(itertools.chain([first], rest))
        if offsets[-1] != ends.size:
            raise ValueError(f"it covers {offsets[-1]} bytes, and the file has {ends.size}")
        # The core checks each header that it reads. Two now catch most stale indexes early.
        if len(offsets) > 1:
            last = file.read_range(int(offsets[-2]), int(offsets[-2]) + HEADER_SIZE)
            if not self._starts(ends.head, offsets[:2]) or not self._starts(last, offsets[-2:]):
                raise ValueError("the file's records lie elsewhere")
        return Layout(ends, offsets, is_indexed=True)

    def _starts(self, header: bytes, extent: Offsets) -> bool:
        if self.fileset.on_damage is not None and not _core.is_record_header(header):
            return True
        return bool(int.from_bytes(header[:8], "little") == extent[1] - extent[0] - FRAMING_SIZE)


def _is_folder(place: NamedFile) -> bool:
    kind = "folder" if place.name.endswith("/") else place.kind()
    return kind == "folder" or (kind == "missing" and not _NAMES_FILES.search(place.name))


def index_beside(file: File, is_sidecar: bool) -> File:
    return sidecar.beside(file) if is_sidecar else file.sibling(INDEX_SUFFIX)


def save_index(index: File, file: File, parts: Iterable[bytes]) -> None:
    """Ranks that save one index at once all write the same bytes, and each rename is atomic."""
    with open_output(index, atomic=True, like=[file]) as output:
        output.writelines(parts)
