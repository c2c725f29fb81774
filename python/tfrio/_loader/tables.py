"""Bringing the records of each piece into one native table, ahead of its turn."""

from __future__ import annotations

import sys
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets
from tfrio._index import Catalog
from tfrio._loader.order import Piece, Take
from tfrio._pool import is_stopping, ordered_map
from tfrio._read import Source

# Loads and pieces alike. The pool also bounds the bytes of the loads.
_JOBS_AHEAD = 16
# A local block is loaded in parts of up to this many bytes, or this part of the window if that is
# more. Beside a small window, whole blocks and the holes that they leave take too much memory.
_BYTES_A_LOAD = 3 << 19
_LOADS_A_WINDOW = 16


class Located(NamedTuple):
    """A piece, and where in `table` the record of each of its rows is."""

    piece: Piece
    table: _core.RecordTable
    positions: Offsets


@dataclass
class _Load:
    """Records of a source. Their memory is freed with the last piece that refers to this."""

    source: Source
    catalog: Catalog
    numbers: range | Offsets
    shards: list[_core.Shard] = field(default_factory=list)
    # Where each record is among the shards', unless they are just these records in order.
    positions: Offsets | None = None
    # How many records the shards hold, wanted or not.
    held: int = 0

    def run(self) -> None:
        if isinstance(self.numbers, range):
            records = self.source._selection[self.numbers.start : self.numbers.stop]
        else:
            records = self.source._selected(self.numbers)
        if isinstance(records, range) and records.step == 1:
            self.shards = self.catalog.load(records.start, records.stop)
        else:
            self.shards, self.positions = self.catalog.gather(np.asarray(records, np.int64))
        self.held = sum(map(len, self.shards))

    def size(self) -> int:
        """Fetching and inflating hold a second copy for a while."""
        return 2 * len(self.numbers) * self.catalog.mean_record_size


class _Part(NamedTuple):
    """Some rows of a piece, whose records are at `picks` among those of `loads`."""

    rows: Offsets
    picks: Offsets
    # With none, the picks are among the records on disk.
    loads: Sequence[_Load] = ()


class Tables:
    """For one pass over pieces. Sources that are `mapped` are read in place, the rest loaded.

    Those that are `held` are loaded once and whole.
    """

    def __init__(
        self, sources: Sequence[Source], mapped: Iterable[int], held: Iterable[int]
    ) -> None:
        self._sources, self._held = sources, set(held)
        self._catalogs = [source._items.catalog for source in sources]
        self._longest = list(map(_longest_load, self._catalogs))
        self._on_disk: list[_core.Shard] = []
        self._firsts: dict[int, int] = {}
        self._records_on_disk = 0
        for number in mapped:
            catalog = self._catalogs[number]
            assert catalog is not None
            self._firsts[number] = self._records_on_disk
            self._on_disk += catalog.shards()
            self._records_on_disk += len(catalog)
        self._table_on_disk = _core.RecordTable(self._on_disk)

    def locate(self, pieces: Iterable[Piece], threads: int) -> Generator[Located, None, None]:
        loads_nothing = len(self._firsts) + self._catalogs.count(None) == len(self._sources)
        jobs = ordered_map(
            lambda job: job.run() if isinstance(job, _Load) else job,
            self._jobs(pieces),
            1 if loads_nothing else threads,
            ahead=_JOBS_AHEAD,
            size=lambda job: job.size() if isinstance(job, _Load) else 0,
        )
        with closing(jobs):
            for result in jobs:
                # Nobody is left to wait for the rest of a window.
                if is_stopping():
                    raise SystemExit
                if result is not None:
                    yield self._join(*result)

    def _jobs(self, pieces: Iterable[Piece]) -> Iterator[_Load | tuple[Piece, list[_Part]]]:
        """Yield each piece with its parts, after the loads that no earlier piece needed."""
        kept: dict[int, dict[Hashable, _Load]] = {}
        for piece in pieces:
            parts = []
            for take in piece.takes:
                source, catalog = self._sources[take.source], self._catalogs[take.source]
                if catalog is None:
                    continue
                if (first := self._firsts.get(take.source)) is not None:
                    parts.append(_Part(take.rows, first + source._selected(take.places)))
                    continue
                picks, wanted = self._wanted(take)
                earlier, loads = kept.pop(take.source, {}), {}
                for numbers in wanted:
                    name = numbers if isinstance(numbers, range) else object()
                    loads[name] = earlier.get(name) or _Load(source, catalog, numbers)
                    if name not in earlier:
                        yield loads[name]
                kept[take.source] = loads
                parts.append(_Part(take.rows, picks, list(loads.values())))
            yield piece, parts

    def _wanted(self, take: Take) -> tuple[Offsets, Sequence[range | Offsets]]:
        """Return where a take's records are among those to be loaded, and what those are."""
        if take.source in self._held:
            return take.numbers(), [range(len(self._sources[take.source]))]
        if window := take.window:
            reach = window.lane.reach(window.turns)
            # Resuming on fewer ranks can leave a few records in each of many lanes.
            if not window.are_all or len(reach) < 8 * len(window.turns):
                longest = max(self._longest[take.source], window.lane.window // _LOADS_A_WINDOW, 1)
                first, runs = window.blocks.covering(reach, window.lane.places, longest)
                return take.places - first, runs
        return np.arange(len(take.rows)), [take.numbers()]

    def _join(self, piece: Piece, parts: list[_Part]) -> Located:
        shards: list[_core.Shard] = []
        count = self._records_on_disk
        positions = np.zeros(piece.sizes.sum(), np.int64)
        for rows, picks, loads in parts:
            positions[rows] = count + _positions(picks, loads) if loads else picks
            shards += (shard for load in loads for shard in load.shards)
            count += sum(load.held for load in loads)
        table = _core.RecordTable(self._on_disk + shards) if shards else self._table_on_disk
        return Located(piece, table, positions)


def _longest_load(catalog: Catalog | None) -> int:
    """Count in records. Each remote load costs a request, so those blocks stay whole."""
    if catalog is None or not catalog.fileset.is_local:
        return sys.maxsize
    return _BYTES_A_LOAD // max(catalog.mean_record_size, 1)


def _positions(picks: Offsets, loads: Sequence[_Load]) -> Offsets:
    """Return where among the loads' shards the picked records are."""
    if all(load.positions is None for load in loads):
        return picks
    # The work must grow with the picks alone, which may be a small part of a window.
    order = np.argsort(picks)
    ascending, positions = picks[order], np.empty_like(picks)
    first = held = 0
    for load in loads:
        own = slice(*ascending.searchsorted([first, first + len(load.numbers)]))
        within = ascending[own] - first
        positions[order[own]] = held + (
            within if load.positions is None else load.positions[within]
        )
        first, held = first + len(load.numbers), held + load.held
    return positions
