"""Feeding the core with records by their numbers: one source, or the sources of a mix."""

from __future__ import annotations

import math
import operator
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets, splits_of
from tfrio._loader import sizing
from tfrio._loader.config import OLD_ORDER, LoaderConfig, Place
from tfrio._loader.loads import Loads, Located
from tfrio._loader.order import Chunk, Order, SourceRows
from tfrio._loader.recipe import Fetched, FetchedPairs, Read, Row
from tfrio._loader.window import Window
from tfrio._read import Records, Source

_MOST_BYTES_A_CHUNK = 2 << 20
# The allocator reuses arrays of this length, but maps longer ones anew.
_MOST_RECORDS_A_CHUNK = 8192
# Each is fetched by itself.
_MOST_SCATTERED_RECORDS_A_CHUNK = 128
# Every chunk makes a table of the whole window, so a large window needs longer ones.
_MOST_CHUNKS_A_WINDOW = 64


class TableReader:
    """Reads what an `Order` asks for."""

    def __init__(
        self, sources: Sequence[Source], weights: Sequence[float], length: int, config: LoaderConfig
    ) -> None:
        self.window = config.shuffle_window
        if self.window is None and config.shuffle:
            self.window = sizing.default_window(sources, weights)
        self._sources = list(sources if self.window is None else map(_in_stored_order, sources))
        self._weights, self._length = weights, length
        self._orders: dict[int, Order] = {}

    def count(self) -> int:
        return self._length

    def size_in_place(self, config: LoaderConfig) -> int | None:
        """Return the mean size of an item, if all are read where they lie and none is loaded."""
        is_in_place = all(self._reads_in_place(source, config) for source in self._sources)
        return self._mean_size if is_in_place else None

    def fetch(
        self, config: LoaderConfig, first: Place, later: Iterable[Place], read: Read
    ) -> FetchedPairs:
        """Yield the batches from `first` on, and then those of the `later` epochs."""
        planned: deque[_Draws] = deque()
        steps = chain.from_iterable(draws.steps() for draws in iter(planned.popleft, None))
        # No variable holds the feed, or an error's traceback would keep its threads running.
        with closing(read(self._feed(config, first, later, planned))) as results:
            yield from zip(results, steps, strict=False)

    def _feed(
        self, config: LoaderConfig, first: Place, later: Iterable[Place], planned: deque[_Draws]
    ) -> _core.Feed:
        """Each chunk joins `planned` as the core is told of it."""
        sources, order = self._sources, self._order(first.order)
        in_place = {n for n, source in enumerate(sources) if self._reads_in_place(source, config)}
        held = set()
        if self.window is not None:
            held = {n for n, window in enumerate(order.windows) if self._is_small or window is None}
        lengths = self._chunk_lengths(config)

        def chunks() -> Iterator[Chunk]:
            yield from order.chunks(config, config.progress(self._length, first), *lengths)
            for start in later:
                if not (progress := config.progress(self._length, start)).remaining:
                    return
                yield from order.chunks(config, progress, *lengths)

        def for_the_core(located: Located) -> tuple[_core.RecordTable, Offsets, Offsets]:
            planned.append(draws := _Draws(sources, located))
            sizes, is_record = located.chunk.sizes, draws.is_record
            if draws.has_only_records:
                return located.table, located.positions, sizes
            sizes = np.diff(splits_of(is_record)[splits_of(sizes)])
            return located.table, located.positions[is_record], sizes

        located = Loads(sources, in_place, held).locate(chunks(), config.threads)
        return _core.table_feed(self._options(), map(for_the_core, located))

    def _order(self, version: int) -> Order:
        if version not in self._orders:
            sources, weights, window = self._sources, self._weights, self.window
            if window is None:
                windows: Sequence[Window | None] = [None] * len(sources)
            elif version == OLD_ORDER:
                windows = sizing.choose_old_windows(sources, weights, window, self._length)
            else:
                windows = sizing.choose_windows(sources, weights, window)
            self._orders[version] = Order(list(map(len, sources)), weights, self._length, windows)
        return self._orders[version]

    def _reads_in_place(self, source: Source, config: LoaderConfig) -> bool:
        if (catalog := source._items.catalog) is None:
            return True
        # Mapping opens every file, which a lazy catalog puts off unless a shuffle needs them all.
        can_map = catalog.fileset.is_local and not catalog.is_compressed
        return self.window is None and (catalog.is_local_and_plain or (can_map and config.shuffle))

    def _chunk_lengths(self, config: LoaderConfig) -> tuple[int, int]:
        """Return the records in the first chunk, and the most in any."""
        if self.size_in_place(config):
            return _MOST_RECORDS_A_CHUNK, _MOST_RECORDS_A_CHUNK
        if config.shuffle and self.window is None:
            return 1, _MOST_SCATTERED_RECORDS_A_CHUNK
        most = _MOST_BYTES_A_CHUNK // self._mean_size
        if self.window is None:
            return min(most, _MOST_RECORDS_A_CHUNK) // 8, min(most, _MOST_RECORDS_A_CHUNK)
        most = max(most, self.window // _MOST_CHUNKS_A_WINDOW)
        # Each source in the first chunk must be counted and loaded before the first batch comes.
        return self.window // (128 * len(self._sources)), min(most, _MOST_RECORDS_A_CHUNK)

    @cached_property
    def _is_small(self) -> bool:
        return sizing.is_small(self._sources)

    @cached_property
    def _mean_size(self) -> int:
        sizes = [source._items.mean_size for source in self._sources]
        return max(round(math.fsum(map(operator.mul, self._weights, sizes))), 1)

    def _options(self) -> _core.ReadOptions:
        """Return options that suit every source. Each shard holds its records to its own."""
        catalogs = (source._items.catalog for source in self._sources)
        filesets = [catalog.fileset for catalog in catalogs if catalog is not None]
        return _core.ReadOptions(
            check_crc=any(files.check_crc for files in filesets),
            max_record_size=max((files.max_record_size for files in filesets), default=0),
            on_damage=filesets[0].on_damage if filesets else None,
        )


class _Draws:
    """What the rows of a chunk were drawn from. It is worked out only if a batch asks."""

    def __init__(self, sources: Sequence[Source], located: Located) -> None:
        self._sources = sources
        self._chunk, self._loaded = located.chunk, located.loaded
        self.is_record = located.positions >= 0
        self.has_only_records = bool(self.is_record.all())

    def steps(self) -> Iterator[tuple[Any, ...]]:
        """Yield the reader's part of each batch's `Fetched`."""
        numbers = range(len(self._chunk.sizes))
        return zip(
            numbers, self._chunk.places, repeat(self._rows), repeat(self._draws), strict=False
        )

    def _draws(self, fetched: Fetched) -> tuple[Offsets, Offsets]:
        rows = self._rows_of(fetched)
        return self._source_numbers[rows], self._item_numbers[rows]

    def _rows(self, fetched: Fetched) -> list[Row]:
        rows, (paths, records, offsets) = self._rows_of(fetched), fetched.origins
        of_records = rows[self.is_record[rows]]
        identities = self._identities[:, of_records].tolist()
        found = zip(*identities, records, fetched.batch.tolist(), paths, offsets, strict=True)
        if self.has_only_records:
            return list(found)
        every = zip(rows.tolist(), *self._identities[:, rows].tolist(), strict=True)
        return [
            next(found)
            if self.is_record[row]
            else (source, lap, number, 0, self._loaded.get(row), None, 0)
            for row, source, lap, number in every
        ]

    def _rows_of(self, fetched: Fetched) -> Offsets:
        """The core knows only of records, and only those can be lost to damage."""
        start, stop = self._splits[fetched.number : fetched.number + 2]
        return start + fetched.kept if self.has_only_records else np.arange(start, stop)

    @cached_property
    def _splits(self) -> Offsets:
        return splits_of(self._chunk.sizes)

    @cached_property
    def _source_numbers(self) -> Offsets:
        return self._chunk.column(lambda part: part.source)

    @cached_property
    def _item_numbers(self) -> Offsets:
        return self._chunk.column(lambda part: self._sources[part.source]._selected(part.numbers()))

    @cached_property
    def _identities(self) -> Offsets:
        """The first three columns of the rows."""

        def file_or_number(part: SourceRows) -> Offsets:
            items, numbers = self._sources[part.source]._items, self._item_numbers[part.rows]
            return items.files_of(numbers) if isinstance(items, Records) else numbers

        laps = self._chunk.column(lambda part: part.draws // len(self._sources[part.source]))
        return np.stack([self._source_numbers, laps, self._chunk.column(file_or_number)])


def _in_stored_order(source: Source) -> Source:
    """Sort a subset, so that its neighbours are near each other in the files."""
    selection = source._selection
    if isinstance(selection, range):
        return source if selection.step > 0 else source[::-1]
    return source[np.argsort(selection)]
