"""Epochs over sources, whose records are read by their numbers."""

from __future__ import annotations

import math
import operator
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arrays.columns import Offsets
from tfrio._errors import Damage
from tfrio._pool import ordered_map
from tfrio._read.items import Records, decode
from tfrio._read.loader.decoding import Decoding
from tfrio._read.loader.order import Order, Piece
from tfrio._read.loader.plan import Plan, Progress
from tfrio._read.loader.tables import Located, Tables, catalog_of
from tfrio._read.loader.transform import Example, Row
from tfrio._read.loader.window import Window
from tfrio._read.source import Source

_DEFAULT_WINDOW_BYTES = 256 << 20
_MOST_BYTES_A_PIECE = 2 << 20
_MOST_RECORDS_A_PIECE = 16384
# Each is fetched by itself.
_MOST_SCATTERED_RECORDS_A_PIECE = 128
# Fetching is mostly waiting, so it is worth more threads than there are cores.
_THREADS_IF_REMOTE = 12


class Numbered:
    """One source, or the sources of a mix."""

    def __init__(
        self,
        sources: Sequence[Source],
        weights: Sequence[float],
        length: int,
        key: str | None,
        plan: Plan,
        decoding: Decoding,
    ) -> None:
        self._key, self._decoding = key, decoding
        catalogs = list(map(catalog_of, sources))
        self._filesets = [catalog.fileset for catalog in catalogs if catalog is not None]
        sizes = [catalog.mean_record_size if catalog else 1 for catalog in catalogs]
        compressed = [catalog is not None and catalog.is_compressed for catalog in catalogs]
        self._record_size = max(round(math.fsum(map(operator.mul, weights, sizes))), 1)
        self.window = plan.shuffle_window
        if self.window is None and plan.shuffle and any(compressed):
            self.window = max(_DEFAULT_WINDOW_BYTES // self._record_size, 1)

        self._mapped: list[int] = []
        self._held: list[int] = []
        windows: list[Window | None] = [None] * len(sources)
        for number, (source, catalog) in enumerate(zip(sources, catalogs, strict=True)):
            if self.window is None:
                if catalog is not None and catalog.is_local_and_plain:
                    self._mapped.append(number)
                continue
            share = max(round(self.window * weights[number]), 1)
            if len(source) <= min(share, length * weights[number] / 2):
                # It fits into its part of the window, and would be fetched again and again.
                self._held.append(number)
                continue
            window = Window.of(share, len(source), sizes[number], compressed[number])
            windows[number] = window
            if window.is_fine and compressed[number]:
                # Each of its blocks would cost the inflating of many.
                self._held.append(number)
        self._sources = list(sources if self.window is None else map(_in_stored_order, sources))
        self._order = Order(list(map(len, sources)), weights, length, windows)

    def count(self) -> int:
        return self._order.length

    def batches(self, plan: Plan, progress: Progress, threads: int) -> Generator[Any, None, None]:
        pieces = self._order.pieces(plan, progress, *self._piece_lengths(plan))
        are_records = all(isinstance(source._items, Records) for source in self._sources)
        if self._decoding.transform is None and are_records:
            return self._by_batch(pieces, threads)
        if self._decoding.transform is None and len(self._sources) == 1 and self._key is None:
            ahead = self._decoding.prefetch + threads - 1
            return ordered_map(self._sources[0].batch, _numbers(pieces), threads, ahead=ahead)
        return self._decoding.by_record(self._rows(pieces, threads), plan, progress.epoch, threads)

    def _piece_lengths(self, plan: Plan) -> tuple[int, int]:
        """Return the records in the first piece, and the most in any."""
        if len(self._mapped) == len(self._sources):
            return _MOST_RECORDS_A_PIECE, _MOST_RECORDS_A_PIECE
        if plan.shuffle and self.window is None:
            return 1, _MOST_SCATTERED_RECORDS_A_PIECE
        most = min(_MOST_BYTES_A_PIECE // self._record_size, _MOST_RECORDS_A_PIECE)
        return (most // 8 if self.window is None else self.window // 128), most

    def _locate(self, pieces: Iterator[Piece], threads: int) -> Generator[Located, None, None]:
        if not all(file.is_local for files in self._filesets for file in files.files):
            threads = max(threads, _THREADS_IF_REMOTE)
        return Tables(self._sources, self._mapped, self._held).locate(pieces, threads)

    def _by_batch(self, pieces: Iterator[Piece], threads: int) -> Generator[Any, None, None]:
        filesets = self._filesets
        options = replace(
            filesets[0],
            check_crc=any(files.check_crc for files in filesets),
            max_record_size=max(files.max_record_size for files in filesets),
        ).options()
        located = self._locate(pieces, threads)
        if self._key is not None:
            return self._with_keys(self._key, located, options, threads)
        plans = ((table, positions, piece.sizes) for piece, table, positions in located)
        return self._decoding.by_batch(_core.table_feed(options, plans), threads)

    def _with_keys(
        self, key: str, located: Iterator[Located], options: _core.ReadOptions, threads: int
    ) -> Generator[Any, None, None]:
        planned: deque[tuple[_core.RecordTable, Offsets, Offsets]] = deque()

        def plans(
            pieces: Iterator[Located],
        ) -> Iterator[tuple[_core.RecordTable, Offsets, Offsets]]:
            for piece, table, positions in pieces:
                sources = np.empty_like(positions)
                for take in piece.takes:
                    sources[take.rows] = take.source
                planned.extend((table, positions[rows], sources[rows]) for rows in _slices(piece))
                yield table, positions, piece.sizes

        may_lose = self._decoding.on_damage is not None
        batches = self._decoding.by_batch(
            _core.table_feed(options, plans(located)), threads, locates=may_lose
        )
        # An error's traceback holds this frame, and must not keep the loading threads through it.
        del located
        try:
            for batch in batches:
                table, positions, sources = planned.popleft()
                if may_lose:
                    batch, paths, records = batch
                    if len(paths) < len(positions):
                        sound = set(zip(paths, records.tolist(), strict=True))
                        sources = sources[
                            [table.locate(n)[:2] in sound for n in positions.tolist()]
                        ]
                yield with_key(batch, key, sources.copy())
        finally:
            batches.close()

    def _rows(self, pieces: Iterator[Piece], threads: int) -> Generator[list[Row], None, None]:
        readers = [_Reader(source, n, self._key) for n, source in enumerate(self._sources)]
        with closing(self._locate(pieces, threads)) as located:
            for piece, table, positions in located:
                columns = np.empty((len(positions), 4), np.int64)
                for take in piece.takes:
                    source = self._sources[take.source]
                    columns[take.rows, 0] = take.source
                    columns[take.rows, 1] = take.draws // len(source)
                    columns[take.rows, 2] = source._selected(take.numbers())
                columns[:, 3] = positions
                for rows in _slices(piece):
                    yield [
                        partial(readers[n].read, table, *rest)
                        for n, *rest in columns[rows].tolist()
                    ]


class _Reader:
    """Reads single examples of one source."""

    def __init__(self, source: Source, number: int, key: str | None) -> None:
        self._items, self._number, self._key = source._items, number, key
        files = self._items.catalog.files if isinstance(self._items, Records) else ()
        self._file_numbers = {str(file): number for number, file in enumerate(files)}

    def read(
        self, table: _core.RecordTable, lap: int, item: int, position: int
    ) -> Example | Damage:
        if isinstance(self._items, Records):
            files, lost = self._items.catalog.fileset, list[Damage]()
            if files.on_damage is not None:
                files = replace(files, on_damage=lost.append)
            payloads = table.read(np.array([position]), None, files.options())
            if lost:
                return lost[0]
            path, record, _ = table.locate(position)
            value = decode(self._items.single_schema, payloads[0], path, record)
            identity: tuple[int, ...] = self._file_numbers[path], record
        else:
            value, identity = self._items.example(item), (item,)
            path, record = self._items.locate(item)
        if self._key is not None:
            value = with_key(value, self._key, np.array(self._number, np.int64))
        return Example(value, path, record, (self._number, lap, *identity))


def with_key(example: Any, key: str, value: Any) -> Any:
    """Add to an example or a batch. In a tuple of dicts, the first gets it."""
    if isinstance(example, tuple):
        return (with_key(example[0], key, value), *example[1:])
    if key in example:
        raise ValueError(f"the Mix's key {key!r} is the name of a feature too: choose another")
    return {**example, key: value}


def _in_stored_order(source: Source) -> Source:
    """Sort a subset, so that its neighbours are near each other in the files."""
    selection = source._selection
    if isinstance(selection, range):
        return source if selection.step > 0 else source[::-1]
    return source[np.argsort(selection)]


def _slices(piece: Piece) -> Iterator[slice]:
    return (slice(*bounds) for bounds in pairwise([0, *np.cumsum(piece.sizes).tolist()]))


def _numbers(pieces: Iterator[Piece]) -> Iterator[Offsets]:
    """Yield the numbers in each batch of one source."""
    for piece in pieces:
        numbers = np.concatenate([take.numbers() for take in piece.takes])
        yield from (numbers[rows] for rows in _slices(piece))
