"""The numbered records of a set of files, whether plain, compressed or remote."""

from __future__ import annotations

import copy
import functools
import hashlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arguments import thread_count
from tfrio._arrays import Offsets
from tfrio._compression import FILLER, Content, Extent, read_extents
from tfrio._errors import DamageHandler, DataLossError, data_loss_error
from tfrio._index.evidence import Evidence
from tfrio._index.fileset import FileSet
from tfrio._index.indexes import Index, Indexes
from tfrio._index.layout import FRAMING_SIZE, Layout
from tfrio._index.sidecar import Arrays
from tfrio._storage import END_SIZE, HEADER_SIZE, File, FileFingerprint, absolute, pin, version_of

# A few unwanted records cost less than another request, or than cutting an inflated block. The
# default window of a subset depends on this, and so do saved states.
MOST_BYTES_A_GAP = 4 << 10
# Of files that are not opened until they are read, so many identify the data.
_FILES_SAMPLED = 8
_DAMAGED_BLOCK = "its compressed block has changed: the file is damaged, or its index is stale"


class Catalog:
    """Numbers the records through the files, and brings any of them within the core's reach.

    It holds no descriptor, it can be pickled, and threads may share it.

    Given the files' `counts`, it opens each when it is first read, and otherwise all at once.
    Either way a file is scanned once, and is held to the version that was opened.

    With `on_damage`, a damaged stretch of a plain file counts as one record, which is reported
    when it is read. Damage at the end of a file is reported at once.
    """

    def __init__(
        self,
        fileset: FileSet,
        index: Index = None,
        threads: int = 1,
        *,
        counts: Sequence[int] | None = None,
    ) -> None:
        self._is_lazy = counts is not None
        self._pinned: dict[int, File] = {}
        self._layouts: dict[int, Layout] = {}
        # These are kept because they hold the files' mappings.
        self._shards: dict[int, _core.Shard] = {}
        # By process and file, since a forked child may inherit a lock that is held.
        self._scanning: dict[tuple[int, int], threading.Lock] = {}
        # The records of one block. Asking for them one by one would inflate it again for each.
        self._nearby: tuple[range, _core.RecordTable] | None = None
        if counts is None:
            self._indexes = Indexes.of(fileset.pinned(threads), index)
            counts = self._open_all(threads)
            self.is_compressed = any(layout.blocks for layout in self._layouts.values())
        else:
            files = tuple(map(absolute, fileset.files))
            evidence = Evidence(dict(zip((file.address for file in files), counts, strict=True)))
            fileset = replace(fileset, files=files, evidence=evidence)
            self._indexes = Indexes.of(fileset, index).shared_with_workers()
            self.is_compressed = fileset.compression != ""
        # The catalog has its own say on indexes, which may be other than those beside the files.
        self.fileset = replace(self._indexes.fileset, uses_indexes=False)
        self.files, self.counts = self.fileset.files, list(counts)
        self._firsts = np.cumsum([0, *counts])
        self._can_map = self.fileset.is_local and not self.is_compressed
        # Whether `shards` may be called without opening any file.
        self.is_local_and_plain = self._can_map and not self._is_lazy

    def _open_all(self, threads: int) -> list[int]:
        fileset, layouts = self._indexes.fileset, self._indexes.layouts(threads)
        self._pinned.update(enumerate(fileset.files))
        self._layouts.update(enumerate(layouts))
        for damage in (damage for layout in layouts for damage in layout.damage or ()):
            assert fileset.on_damage is not None
            fileset.on_damage(damage)
        return [len(layout.offsets) - 1 for layout in layouts]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_shards": {}, "_scanning": {}, "_nearby": None}

    def __len__(self) -> int:
        return int(self._firsts[-1])

    @functools.cached_property
    def fingerprint(self) -> str:
        """What identifies the records in a loader's state, wherever the files are moved."""
        if not self._is_lazy:
            return fingerprint([self._layouts[number].ends for number in range(len(self.files))])
        count = len(self.files)
        sample = np.linspace(0, count - 1, min(count, _FILES_SAMPLED)).round().astype(int).tolist()
        ends = self.fileset.map(self._ends_if_present, sample, thread_count(None))
        return _digest(self.old_fingerprint + fingerprint(list(filter(None, ends))))

    @functools.cached_property
    def old_fingerprint(self) -> str:
        """The fingerprint in states of versions 1 and 2."""
        if not self._is_lazy:
            return self.fingerprint
        return _digest(repr(([str(file).rpartition("/")[2] for file in self.files], self.counts)))

    @functools.cached_property
    def mean_record_size(self) -> int:
        """In bytes after decompression, with the framing. If lazy, that of the first file."""
        if not len(self):
            return 0
        if not self._is_lazy:
            return int(self._bytes_before_files[-1]) // len(self)
        file, _ = self._place(0)
        size = self._layout(file).offsets[-1] if self.is_compressed else self.file(file).size()
        return int(size) // self.counts[file]

    def bytes_before(self, numbers: Offsets) -> Offsets:
        """Return the bytes of content before each record, or the end, counted through the files.

        If lazy it is an estimate, which does not depend on which files have been opened.
        """
        if self._is_lazy or not len(numbers) or not len(self):
            return numbers * self.mean_record_size
        files = np.minimum(self._firsts.searchsorted(numbers, "right"), len(self.files)) - 1
        result: Offsets = self._bytes_before_files[files]
        order = np.argsort(files, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(files[order])) + 1):
            file = int(files[rows[0]])
            result[rows] += self._layouts[file].offsets[numbers[rows] - self._firsts[file]]
        return result

    @functools.cached_property
    def _bytes_before_files(self) -> Offsets:
        return np.cumsum([0, *(self._layouts[n].offsets[-1] for n in range(len(self.files)))])

    def tolerating(self, on_damage: DamageHandler) -> Catalog:
        """Return a catalog of the same records, whose damage goes to `on_damage`."""
        other = copy.copy(self)
        other.fileset = replace(self.fileset, on_damage=on_damage)
        other._shards, other._scanning = self._shards, self._scanning
        return other

    def file(self, number: int) -> File:
        """Return a file, held to the version that was opened."""
        if number not in self._pinned:
            self._pinned.setdefault(number, pin(self.files[number]))
        return self._pinned[number]

    def locate(self, number: int) -> tuple[str, int]:
        """Return a record's path, and its number in that file."""
        file, record = self._place(number)
        return str(self.files[file]), record

    def shards(self) -> list[_core.Shard]:
        """Return a shard on disk for each file, if all are local and plain."""
        numbers = range(len(self.files))
        if len(self._layouts) < len(numbers):
            self.fileset.map(self._layout, numbers, thread_count(None))
        return list(map(self._shard_on_disk, numbers))

    def load(self, start: int, stop: int) -> list[_core.Shard]:
        """Bring the records from `start` up to `stop` into memory."""
        return self._load([start], [stop])

    def fetch(self, numbers: Offsets) -> tuple[_core.RecordTable, Offsets]:
        """Bring records into memory. Return a table, and each one's position in it."""
        if len(numbers) == 1 and self.is_compressed:
            nearby, number = self._nearby, int(numbers[0])
            if nearby is None or number not in nearby[0]:
                records = self._sharing_blocks(number)
                table = _core.RecordTable(self.load(records.start, records.stop))
                self._nearby = nearby = records, table
            return nearby[1], numbers - nearby[0].start
        shards, positions = self.gather(numbers)
        return _core.RecordTable(shards), positions

    def gather(self, numbers: Offsets) -> tuple[list[_core.Shard], Offsets]:
        """As `fetch`, but return the shards of the table."""
        if not len(numbers):
            return [], numbers
        if self._is_lazy and self._can_map:
            return self._gather_on_disk(numbers)
        gap = MOST_BYTES_A_GAP // max(self.mean_record_size, 1)
        wanted = np.unique(numbers)
        breaks = np.flatnonzero(np.diff(wanted) > gap + 1)
        starts, stops = wanted[np.append(0, breaks + 1)], wanted[np.append(breaks, -1)] + 1
        left_out = stops - np.cumsum(stops - starts)
        positions = numbers - left_out[starts.searchsorted(numbers, "right") - 1]
        return self._load(starts.tolist(), stops.tolist()), positions

    def read_content(
        self, files: Sequence[int], starts: Sequence[int], ends: Sequence[int]
    ) -> list[bytes]:
        """Return ranges of the files' bytes, counted after decompression."""
        extents = []
        for number, start, end in zip(files, starts, ends, strict=True):
            blocks = self._layout(number).blocks if self.is_compressed else None
            size = int(blocks.starts[-1]) if blocks else end
            extents.append(Extent(self.file(number), blocks, min(start, size), min(end, size)))
        contents = list(read_extents(extents))
        for (file, *_), (_, holes) in zip(extents, contents, strict=True):
            if holes:
                message = f"{file}: byte {holes[0].start}: {_DAMAGED_BLOCK}"
                raise DataLossError(message, path=str(file))
        return [bytes(content.data) for content in contents]

    def derived(
        self, file: int, kind: str, compute: Callable[[], Arrays], index: Index = None
    ) -> Arrays:
        """As `Indexes.derived`, in the folder that `index` names or else in the catalog's own."""
        indexes = self._indexes if index is None else Indexes.of(self.fileset, index)
        return indexes.derived(self.file(file), kind, compute)

    def _layout(self, number: int) -> Layout:
        if number not in self._layouts:
            with self._scanning.setdefault((os.getpid(), number), threading.Lock()):
                if number not in self._layouts:
                    self._layouts[number] = self._indexes.layout(self.file(number))
        return self._layouts[number]

    def _ends_if_present(self, number: int) -> FileFingerprint | None:
        try:
            return FileFingerprint.of(self.file(number))
        except FileNotFoundError:  # That is an error only once the file is read.
            return None

    def _gather_on_disk(self, numbers: Offsets) -> tuple[list[_core.Shard], Offsets]:
        """Local plain files stay on disk, where the core reads them much faster."""
        holders = self._firsts.searchsorted(numbers, "right") - 1
        files, which = np.unique(holders, return_inverse=True)
        stops = self._firsts[files + 1]
        left_out = stops - np.cumsum(stops - self._firsts[files])
        return list(map(self._shard_on_disk, files.tolist())), numbers - left_out[which]

    def _place(self, number: int) -> tuple[int, int]:
        if not 0 <= number < len(self):
            raise IndexError(f"there is no record {number} among {len(self)}")
        file = int(self._firsts.searchsorted(number, "right")) - 1
        return file, number - int(self._firsts[file])

    def _sharing_blocks(self, number: int) -> range:
        """Return the records that lie wholly in the blocks that hold record `number`."""
        file, record = self._place(number)
        _, offsets, blocks, _, _ = self._layout(file)
        if blocks is None:
            return range(number, number + 1)
        held = blocks.holding(offsets[record], offsets[record + 1])
        first = offsets.searchsorted(blocks.starts[held.start])
        stop = offsets.searchsorted(blocks.starts[held.stop], "right") - 1
        return range(number - record + first, number - record + stop)

    def _load(self, starts: Sequence[int], stops: Sequence[int]) -> list[_core.Shard]:
        runs = [run for ends in zip(starts, stops, strict=True) for run in self._runs(*ends)]
        contents = read_extents([extent for _, _, extent in runs])
        return [self._shard(*run, content) for run, content in zip(runs, contents, strict=True)]

    def _runs(self, start: int, stop: int) -> Iterator[tuple[int, range, Extent]]:
        """Yield the number of a file, some of its records, and what to read for them."""
        largest = self.fileset.max_record_size + FRAMING_SIZE
        while start < stop:
            file, first = self._place(start)
            layout = self._layout(file)
            offsets = layout.offsets[first : first + stop - start + 1]
            count, begin, end = len(offsets) - 1, int(offsets[0]), int(offsets[-1])
            # The header of a record over the limit is enough for the core to refuse it.
            if end - begin > largest and len(over := np.flatnonzero(np.diff(offsets) > largest)):
                count, end = int(over[0]) + 1, int(offsets[over[0]]) + HEADER_SIZE
            extent = Extent(self.file(file), layout.blocks, begin, end)
            yield file, range(first, first + count), extent
            start += count

    def _shard_on_disk(self, number: int) -> _core.Shard:
        if number not in self._shards:
            file, layout = self.file(number), self._layout(number)
            version = version_of(file)
            assert version is not None and layout.blocks is None
            shard = _core.Shard.on_disk(file.name, layout.offsets, version, **self._checks(layout))
            self._shards.setdefault(number, shard)
        return self._shards[number]

    def _shard(self, file: int, records: range, extent: Extent, content: Content) -> _core.Shard:
        layout, path, data = self._layouts[file], str(extent.file), content.data
        offsets = layout.offsets[records.start : records.stop + 1]
        for hole in content.holes:
            entry = int(offsets.searchsorted(hole.start, "right")) - 1
            if self.fileset.on_damage is None:
                raise data_loss_error(_DAMAGED_BLOCK, path, records[entry], int(offsets[entry]))
            # A record that reaches into the hole loses its header too, or `check_crc=False` would
            # let it pass.
            start, end = offsets[entry] - extent.start, hole.start - extent.start
            data = b"".join([data[:start], FILLER * int(end - start), data[end:]])
        return _core.Shard.in_memory(path, data, offsets, records.start, **self._checks(layout))

    def _checks(self, layout: Layout) -> dict[str, Any]:
        """Return how a shard's records are to be checked, in a table of any sources."""
        return {
            "indexed": layout.is_indexed,
            "check_crc": self.fileset.check_crc,
            "max_record_size": self.fileset.max_record_size,
        }


def fingerprint(ends: Sequence[FileFingerprint]) -> str:
    """Identify data by its files' sizes and end bytes, so that it may be moved but not changed."""
    sizes = repr([each.size for each in ends]).encode()
    heads, tails = [each.head[:END_SIZE] for each in ends], [each.tail for each in ends]
    return hashlib.blake2b(b"".join([sizes, *heads, *tails]), digest_size=16).hexdigest()


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
