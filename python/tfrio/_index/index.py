"""Finding a file's layout: in one of its indexes, or by scanning it."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from tfrio import _core
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE
from tfrio._arrays import Offsets
from tfrio._compression import BlockRecorder, Span, compression_of, find_blocks, open_segment
from tfrio._errors import Damage, DataLossError
from tfrio._index import sidecar
from tfrio._index.fileset import FileSet
from tfrio._index.layout import FRAMING_SIZE, Layout
from tfrio._index.sidecar import Arrays
from tfrio._index.text_index import format_lines, parse_lines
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
    open_output,
    pin,
    resolve,
    same_file,
    version_of,
    without_password,
)

Index: TypeAlias = Paths | Literal[False] | None

# What does not exist yet is a folder to make, unless it is named as index files are.
_NAMES_FILES = re.compile(r"(\.(index|idx|tfindex)|@\d+(\.[^/]*)?|[*?[][^/]*)$|\*")


def build_index(
    path: Paths,
    index_path: str | os.PathLike[str] | None = None,
    *,
    storage_options: Mapping[str, Any] | None = None,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
) -> str:
    """Write the index of one file, plain or compressed. It appears whole or not at all.

    Args:
        path: The file. Its records' headers are checked, and a compressed stream's checksum.
        index_path: The file to write, or an existing folder that `index=` will name. By default
            it is `<name>.index` beside a plain file, and `.<name>.records.index` beside a
            compressed one.
        storage_options: What fsspec needs to open a URL.
        max_record_size: A larger record is taken for damage.

    Returns:
        The name of the index.

    Raises:
        DataLossError: The file is damaged.
        ValueError: `path` names several files or a stream, or `index_path` is the file itself.
    """
    fileset = FileSet.of(path, storage_options=storage_options, max_record_size=max_record_size)
    if len(fileset.files) != 1:
        shown = without_password(repr(path))
        raise ValueError(f"an index covers one file, but {shown} names {len(fileset.files)}")
    return write_index(fileset, index_path)


def write_index(fileset: FileSet, index_path: str | os.PathLike[str] | None = None) -> str:
    """Do the work of `build_index`, for a set of one file."""
    (file,) = fileset.files
    target = None if index_path is None else as_file(index_path, fileset.storage_options)
    if target and same_file(file, target):
        raise ValueError(f"the index would overwrite {file} itself")
    layout = scan_layout(fileset.pinned())
    is_sidecar = layout.blocks is not None
    if isinstance(target, NamedFile) and target.kind() == "folder":
        target, is_sidecar = sidecar.within(target, absolute(file)), True
    target = target or _beside(file, is_sidecar)
    _save(target, [layout.pack()] if is_sidecar else format_lines(layout.offsets))
    return target.name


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

    @classmethod
    def of(cls, fileset: FileSet, index: Index = None) -> Indexes:
        if index is None or index is False:
            return cls(fileset, are_ignored=index is False)
        if isinstance(index, str | bytes | os.PathLike):
            place = absolute(as_file(index, fileset.storage_options))
            if isinstance(place, NamedFile) and _is_folder(place):
                return cls(fileset, folder=place)
        named = resolve(index, fileset.storage_options)
        if len(named) != len(fileset.files):
            raise ValueError(
                f"index names {len(named)} files, and paths names {len(fileset.files)}"
            )
        names = (absolute(file).name for file in fileset.files)
        return cls(fileset, dict(zip(names, map(absolute, named), strict=True)))

    def layout(self, file: File) -> Layout:
        """Read a file's layout from its index; or else scan it, and save that in the folder."""
        ends = FileFingerprint.of(file)
        if layout := self.stored(file, ends):
            return layout
        layout = scan_layout(replace(self.fileset, files=(file,)), ends)
        if self.folder and isinstance(file, NamedFile) and layout.damage is None:
            self.folder.make_folder()
            _save(sidecar.within(self.folder, file), [layout.pack()])
        return layout

    def stored(self, file: File, ends: FileFingerprint | None = None) -> Layout | None:
        """Read a file's layout from its index, if it has one."""
        ends = ends or FileFingerprint.of(file)
        compression = detect_compression(ends.head)
        # Scanning says what is wrong with a file that is not compressed as stated.
        if self.are_ignored or self.fileset.compression not in (None, compression):
            return None
        index = self.named[file.name] if self.named else self._search(file, bool(compression))
        if index is None:
            return None
        try:
            return self._read(index, file, ends, bool(compression))
        except ValueError as reason:
            raise sidecar.misfit(file, index, reason) from None

    def derived(self, file: File, kind: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return what `compute` finds out about a file, which the folder keeps under `kind`.

        `kind` becomes part of a file's name. It must differ wherever the arrays' meaning does.
        """
        if self.folder is None or not isinstance(file, NamedFile):
            return compute()
        index, ends = sidecar.within(self.folder, file, kind), FileFingerprint.of(file)
        if not index.is_visible():
            arrays = compute()
            self.folder.make_folder()
            _save(index, [sidecar.pack(kind, ends, arrays)])
            return arrays
        try:
            return sidecar.unpack(sidecar.read(index), kind, ends)
        except ValueError as reason:
            raise sidecar.misfit(file, index, reason, "Delete the index") from None

    def _search(self, file: File, is_compressed: bool) -> File | None:
        places = [_beside(file, is_compressed)]
        if self.folder and isinstance(file, NamedFile):
            suffixes = () if is_compressed else (INDEX_SUFFIX, ".idx")
            by_name = [self.folder.child(file.basename + suffix) for suffix in suffixes]
            places = [sidecar.within(self.folder, file), *by_name, *places]
        return next((index for index in places if index.is_visible()), None)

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


def scan_layout(fileset: FileSet, ends: FileFingerprint | None = None) -> Layout:
    """Scan a set of one file. With `on_damage`, which is not called, damage is no error."""
    ends = ends or FileFingerprint.of(fileset.files[0])
    try:
        return _scan(replace(fileset, on_damage=None), ends)
    except DataLossError:
        if fileset.on_damage is None:
            raise
    # Recovery reads every byte, so it is kept for the files that need it.
    damage: list[Damage] = []
    layout = _scan(replace(fileset, on_damage=damage.append), ends)
    if layout.blocks is None:
        return layout._replace(damage=[])
    offsets = layout.offsets[layout.offsets <= damage[0].start] if damage else layout.offsets
    return layout._replace(offsets=offsets, damage=damage)


def _scan(fileset: FileSet, ends: FileFingerprint) -> Layout:
    (file,), stated, recorder = fileset.files, fileset.compression, BlockRecorder()
    opening = open_segment(file, stated, partial(find_blocks, into=recorder), fileset.progress)
    is_compressed = bool(fileset.compression_of(ends))
    # The version learns the records' checksums, to tell a mere touch from a change.
    version = None if is_compressed else version_of(file)
    with contextlib.closing(opening) as segments:
        offsets = _core.scan_offsets(segments, fileset.options(), version)
    return Layout(ends, offsets, recorder.blocks(int(offsets[-1])) if is_compressed else None)


def _is_folder(place: NamedFile) -> bool:
    kind = "folder" if place.name.endswith("/") else place.kind()
    return kind == "folder" or (kind == "missing" and not _NAMES_FILES.search(place.name))


def _beside(file: File, is_sidecar: bool) -> File:
    return sidecar.beside(file) if is_sidecar else file.sibling(INDEX_SUFFIX)


def _save(index: File, parts: Iterable[bytes]) -> None:
    """Ranks that save one index at once all write the same bytes, and each rename is atomic."""
    with open_output(index, atomic=True) as output:
        output.writelines(parts)
