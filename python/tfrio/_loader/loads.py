"""Bringing the records of each chunk into one native table, ahead of its turn."""

from __future__ import annotations

import sys
from collections.abc import Collection, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets, splits_of
from tfrio._index import Catalog
from tfrio._loader.order import Chunk, SourceRows
from tfrio._pool import is_stopping, ordered_map
from tfrio._read import Records, Source

# Loads and chunks alike. The pool also bounds the bytes of the loads.
_JOBS_AHEAD = 16
# Fetching is mostly waiting, so it is worth more threads than there are cores.
_THREADS_IF_REMOTE = 12
# A local block is loaded in parts of up to this many bytes, or this part of the window if that is
# more. Beside a small window, whole blocks and the holes that they leave take too much memory.
_BYTES_A_LOAD = 3 << 19
_LOADS_A_WINDOW = 16
_BYTES_A_LOAD_IF_HELD = 4 << 20


class Located(NamedTuple):
    """A chunk, and where the item of each of its rows is."""

    chunk: Chunk
    table: _core.RecordTable
    # In the table, or -1 for an item that is not a record.
    positions: Offsets
    # The examples of such items that were loaded, by their rows.
    loaded: dict[int, Any]


@dataclass
class _Load:
    """Items of a source. Their memory is freed with the last chunk that refers to this."""

    source: Source
    numbers: range | Offsets
    # Records arrive as shards, and other items as examples.
    shards: list[_core.Shard] = field(default_factory=list)
    examples: Sequence[Any] = ()
    # Where each record is among the shards', unless they are just these records in order.
    positions: Offsets | None = None
    # How many records the shards hold, wanted or not.
    held: int = 0

    def run(self) -> None:
        items = self.source._items
        if isinstance(self.numbers, range):
            wanted = self.source._selection[self.numbers.start : self.numbers.stop]
        else:
            wanted = self.source._selected(self.numbers)
        if not isinstance(items, Records):
            self.examples = items.examples(np.asarray(wanted, np.int64))
        elif isinstance(wanted, range) and wanted.step == 1:
            self.shards = items.catalog.load(wanted.start, wanted.stop)
        else:
            self.shards, self.positions = items.catalog.gather(np.asarray(wanted, np.int64))
        self.held = sum(map(len, self.shards))

    def size(self) -> int:
        """Fetching and inflating hold a second copy for a while."""
        return 2 * len(self.numbers) * self.source._items.mean_size


class _Picks(NamedTuple):
    """Some rows of a chunk, whose items are at `picks` among those of `loads`."""

    rows: Offsets
    picks: Offsets
    # With none, the picks are among the records on disk.
    loads: Sequence[_Load] = ()


class Loads:
    """For one pass over chunks. Sources that are `in_place` need no loading.

    Those that are `held` are loaded once and whole, and the rest as their chunks need them.
    """

    def __init__(
        self, sources: Sequence[Source], in_place: Collection[int], held: Collection[int]
    ) -> None:
        self._sources, self._in_place, self._held = sources, in_place, held
        self._on_disk: list[_core.Shard] = []
        self._records_on_disk = 0
        # Many slices of one source share its shards.
        self._firsts: dict[Catalog, int] = {}
        for items in (sources[number]._items for number in in_place):
            if isinstance(items, Records) and items.catalog not in self._firsts:
                self._firsts[items.catalog] = self._records_on_disk
                self._on_disk += items.catalog.shards()
                self._records_on_disk += len(items.catalog)
        self._table_on_disk = _core.RecordTable(self._on_disk)
        catalogs = {source._items.catalog for source in sources}
        self._remote = {each for each in catalogs if each is not None and not each.fileset.is_local}

    def locate(self, chunks: Iterable[Chunk], threads: int) -> Generator[Located, None, None]:
        if len(self._in_place) == len(self._sources):
            threads = 1
        elif self._remote:
            threads = max(threads, _THREADS_IF_REMOTE)
        jobs = ordered_map(
            lambda job: job.run() if isinstance(job, _Load) else job,
            self._jobs(chunks),
            threads,
            ahead=_JOBS_AHEAD,
            size=lambda job: job.size() if isinstance(job, _Load) else 0,
            waits=bool(self._remote),
        )
        with closing(jobs):
            for result in jobs:
                # Nobody is left to wait for the rest of a window.
                if is_stopping():
                    raise SystemExit
                if result is not None:
                    yield self._join(*result)

    def _jobs(self, chunks: Iterable[Chunk]) -> Iterator[_Load | tuple[Chunk, list[_Picks]]]:
        """Yield each chunk with its picks, after the loads that no earlier chunk needed."""
        kept: dict[int, dict[Hashable, _Load]] = {}
        for chunk in chunks:
            found = []
            for part in chunk.parts:
                source = self._sources[part.source]
                if part.source in self._in_place:
                    if isinstance(source._items, Records):
                        first = self._firsts[source._items.catalog]
                        found.append(_Picks(part.rows, first + source._selected(part.numbers())))
                    continue
                picks, wanted = self._wanted(part)
                earlier, loads = kept.pop(part.source, {}), {}
                for numbers in wanted:
                    name = numbers if isinstance(numbers, range) else object()
                    loads[name] = earlier.get(name) or _Load(source, numbers)
                    if name not in earlier:
                        yield loads[name]
                kept[part.source] = loads
                found.append(_Picks(part.rows, picks, list(loads.values())))
            yield chunk, found

    def _wanted(self, part: SourceRows) -> tuple[Offsets, Sequence[range | Offsets]]:
        """Return where a part's items are among those to be loaded, and what those are."""
        source = self._sources[part.source]
        size = max(source._items.mean_size, 1)
        if part.source in self._held:
            every, length = range(len(source)), _BYTES_A_LOAD_IF_HELD // size + 1
            return part.numbers(), [every[start : start + length] for start in every[::length]]
        if window := part.window:
            reach = window.lane.reach(window.turns)
            # Resuming on fewer ranks can leave a few records in each of many lanes.
            if not window.are_all or len(reach) < 8 * len(window.turns):
                longest = max(_BYTES_A_LOAD // size, window.lane.window // _LOADS_A_WINDOW, 1)
                # Each remote load costs a request, so those blocks stay whole.
                longest = sys.maxsize if source._items.catalog in self._remote else longest
                first, runs = window.blocks.covering(reach, window.lane.places, longest)
                return part.places - first, runs
        return np.arange(len(part.rows)), [part.numbers()]

    def _join(self, chunk: Chunk, found: list[_Picks]) -> Located:
        shards: list[_core.Shard] = []
        count = self._records_on_disk
        positions = np.full(chunk.sizes.sum(), -1)
        loaded: dict[int, Any] = {}
        for rows, picks, loads in found:
            if not loads:
                positions[rows] = picks
            elif isinstance(loads[0].source._items, Records):
                positions[rows] = count + _positions(picks, loads)
                shards += (shard for load in loads for shard in load.shards)
                count += sum(load.held for load in loads)
            else:
                loaded.update(zip(rows.tolist(), _examples(picks, loads), strict=True))
        table = _core.RecordTable(self._on_disk + shards) if shards else self._table_on_disk
        return Located(chunk, table, positions, loaded)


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


def _examples(picks: Offsets, loads: Sequence[_Load]) -> Iterator[Any]:
    firsts = splits_of(np.array([len(load.numbers) for load in loads]))
    which = firsts.searchsorted(picks, "right") - 1
    for number, index in zip(which.tolist(), (picks - firsts[which]).tolist(), strict=True):
        yield loads[number].examples[index]
