"""Epochs over sources, whose records are read by their numbers."""

from __future__ import annotations

import math
import operator
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets
from tfrio._errors import Damage, DamageHandler
from tfrio._index import MOST_BYTES_A_GAP, Catalog
from tfrio._loader.decoding import Decoding
from tfrio._loader.order import Order, Piece, Take
from tfrio._loader.plan import Plan, Progress
from tfrio._loader.tables import Located, Tables
from tfrio._loader.transform import Example, Unread, transformed_batches
from tfrio._loader.window import Window
from tfrio._pool import ordered_map
from tfrio._read import Records, Source, decode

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
        self._catalogs = catalogs = [source._items.catalog for source in sources]
        self._filesets = [catalog.fileset for catalog in catalogs if catalog is not None]
        sizes = [catalog.mean_record_size if catalog else 1 for catalog in catalogs]
        compressed = [catalog is not None and catalog.is_compressed for catalog in catalogs]
        self._record_size = max(round(math.fsum(map(operator.mul, weights, sizes))), 1)
        self.window = plan.shuffle_window
        if self.window is None and plan.shuffle and any(compressed):
            held = math.fsum(map(operator.mul, weights, map(_bytes_held, sources, sizes)))
            self.window = max(_DEFAULT_WINDOW_BYTES // max(round(held), 1), 1)

        self._mapped: list[int] = []
        self._held: list[int] = []
        windows: list[Window | None] = [None] * len(sources)
        for number, (source, catalog) in enumerate(zip(sources, catalogs, strict=True)):
            if self.window is None:
                if catalog is not None and _is_worth_mapping(catalog, plan):
                    self._mapped.append(number)
                continue
            share = max(round(self.window * weights[number]), 1)
            if len(source) <= min(share, length * weights[number] / 2):
                # It fits into its part of the window, and would be fetched again and again.
                self._held.append(number)
                continue
            window = Window.of(share, len(source), sizes[number], compressed[number])
            windows[number] = window
            is_wanted_at_once = plan.world_size == 1 and len(source) <= share
            if window.is_fine and (compressed[number] or is_wanted_at_once):
                # Each of its small blocks would cost the inflating of many, or a request.
                self._held.append(number)
        self._sources = list(sources if self.window is None else map(_in_stored_order, sources))
        self._order = Order(list(map(len, sources)), weights, length, windows)

    def count(self) -> int:
        return self._order.length

    def batches(self, plan: Plan, progress: Progress) -> Generator[Any, None, None]:
        threads = plan.threads
        pieces = self._order.pieces(plan, progress, *self._piece_lengths(plan))
        decoding, key = self._decoding, self._key
        if decoding.transform is None and None not in self._catalogs:
            located = self._locate(pieces, threads)
            if key is None:
                return self._by_batch(located, threads, decoding.on_damage)
            return self._by_batch_with_key(located, threads, key)
        if decoding.transform is None and len(self._sources) == 1 and key is None:
            ahead = decoding.prefetch + threads - 1
            return ordered_map(self._sources[0].batch, _numbers(pieces), threads, ahead=ahead)
        return transformed_batches(self._unread(pieces, threads), decoding, plan, progress.epoch)

    def _piece_lengths(self, plan: Plan) -> tuple[int, int]:
        """Return the records in the first piece, and the most in any."""
        if len(self._mapped) == len(self._sources):
            return _MOST_RECORDS_A_PIECE, _MOST_RECORDS_A_PIECE
        if plan.shuffle and self.window is None:
            return 1, _MOST_SCATTERED_RECORDS_A_PIECE
        most = min(_MOST_BYTES_A_PIECE // self._record_size, _MOST_RECORDS_A_PIECE)
        return (most // 8 if self.window is None else self.window // 128), most

    def _locate(self, pieces: Iterator[Piece], threads: int) -> Generator[Located, None, None]:
        if not all(files.is_local for files in self._filesets):
            threads = max(threads, _THREADS_IF_REMOTE)
        return Tables(self._sources, self._mapped, self._held).locate(pieces, threads)

    def _options(self, on_damage: DamageHandler | None) -> _core.ReadOptions:
        """Return options that check what any source wants checked, and allow its records."""
        return _core.ReadOptions(
            check_crc=any(files.check_crc for files in self._filesets),
            max_record_size=max((files.max_record_size for files in self._filesets), default=0),
            on_damage=on_damage,
        )

    def _payloads(self, table: _core.RecordTable, positions: Offsets) -> list[Any]:
        """Read records. Under on_damage, a `Damage` stands in the place of each that is lost."""
        found: list[Damage] = []
        options = self._options(None if self._decoding.on_damage is None else found.append)
        payloads = list(table.read(positions, None, options))
        for row, damage in self._lost_rows(table, positions, found).items():
            payloads.insert(row, damage)
        return payloads

    def _lost_rows(
        self, table: _core.RecordTable, positions: Offsets, found: list[Damage]
    ) -> dict[int, Damage]:
        """Give the damage that was `found` in reading `positions` to the rows that it cost."""
        if not found:
            return {}
        places = {(damage.path, damage.start) for damage in found}
        located = enumerate(map(table.locate, positions.tolist()))
        rows = [row for row, (path, _, offset) in located if (path, offset) in places]
        if len(rows) == len(found):
            return dict(zip(rows, found, strict=True))
        # File objects share a name, so only reading these rows alone tells whose the damage is.
        alone = {row: self._payloads(table, positions[row, None])[0] for row in rows}
        return {row: one for row, one in alone.items() if isinstance(one, Damage)}

    def _by_batch(
        self, located: Iterator[Located], threads: int, on_damage: DamageHandler | None
    ) -> Generator[Any, None, None]:
        plans = ((table, positions, piece.sizes) for piece, table, positions in located)
        return self._decoding.by_batch(_core.table_feed(self._options(on_damage), plans), threads)

    def _by_batch_with_key(
        self, located: Iterator[Located], threads: int, key: str
    ) -> Generator[Any, None, None]:
        # Each planned batch's table, its positions there, and their sources.
        planned: deque[tuple[_core.RecordTable, Offsets, Offsets]] = deque()
        # The damage in the next batch, which is reported just before that comes.
        found: list[Damage] = []
        on_damage = self._decoding.on_damage

        def note(one: Located) -> Located:
            piece, table, positions = one
            sources = piece.column(lambda take: take.source)
            planned.extend((table, positions[rows], sources[rows]) for rows in piece.batches())
            return one

        def report(damage: Damage) -> None:
            assert on_damage is not None
            found.append(damage)
            on_damage(damage)

        handler = None if on_damage is None else report
        with closing(self._by_batch(map(note, located), threads, handler)) as batches:
            # An error's traceback holds this frame, and must not hold the threads through it.
            del located
            for batch in batches:
                table, positions, sources = planned.popleft()
                if lost := self._lost_rows(table, positions, found):
                    sources = np.delete(sources, list(lost))
                found.clear()
                yield with_key(batch, key, sources.copy())

    def _unread(self, pieces: Iterator[Piece], threads: int) -> Generator[Unread, None, None]:
        # For each source of records, the number of each file by its path.
        files = [
            {} if catalog is None else {str(file): n for n, file in enumerate(catalog.files)}
            for catalog in self._catalogs
        ]

        def read(
            table: _core.RecordTable, draws: Offsets, rows: slice
        ) -> Iterator[Example | Damage]:
            own = draws[rows].tolist()
            positions = [position for source, _, _, position in own if files[source]]
            payloads = iter(self._payloads(table, np.array(positions, np.int64)))
            for source, lap, number, position in own:
                items = self._sources[source]._items
                if isinstance(items, Records):
                    if isinstance(payload := next(payloads), Damage):
                        yield payload
                        continue
                    path, record, _ = table.locate(position)
                    value = decode(items.single_schema, payload, path, record)
                    identity = (source, lap, files[source][path], record)
                else:
                    value, (path, record) = items.example(number), items.locate(number)
                    identity = (source, lap, number, record)
                if self._key is not None:
                    value = with_key(value, self._key, np.array(source, np.int64))
                yield Example(value, path, record, identity)

        sources = self._sources
        with closing(self._locate(pieces, threads)) as located:
            for piece, table, positions in located:
                columns = [
                    piece.column(lambda take: take.source),
                    piece.column(lambda take: take.draws // len(sources[take.source])),
                    piece.column(lambda take: sources[take.source]._selected(take.numbers())),
                    positions,
                ]
                draws = np.column_stack(columns)
                for rows in piece.batches():
                    yield Unread(rows.stop - rows.start, partial(read, table, draws[rows]))


def with_key(example: Any, key: str, value: Any) -> Any:
    """Add to an example or a batch. In a tuple of dicts, the first gets it."""
    if isinstance(example, tuple):
        return (with_key(example[0], key, value), *example[1:])
    if key in example:
        raise ValueError(f"the Mix's key {key!r} is the name of a feature too: choose another")
    return {**example, key: value}


def _is_worth_mapping(catalog: Catalog, plan: Plan) -> bool:
    """Mapping opens every file, which a `LazyCatalog` puts off unless a shuffle needs them all."""
    can_map = catalog.fileset.is_local and not catalog.is_compressed
    return catalog.is_local_and_plain or (can_map and plan.shuffle)


def _bytes_held(source: Source, record_size: int) -> int:
    """Estimate a record's memory in a window, where a subset's also pays for the gap after it."""
    selection = source._selection
    if len(selection) < 2:
        return record_size
    strides = np.diff(np.sort(selection[:2] if isinstance(selection, range) else selection))
    sizes = (strides * record_size).clip(record_size, record_size + MOST_BYTES_A_GAP)
    return int(sizes.sum()) // len(sizes)


def _in_stored_order(source: Source) -> Source:
    """Sort a subset, so that its neighbours are near each other in the files."""
    selection = source._selection
    if isinstance(selection, range):
        return source if selection.step > 0 else source[::-1]
    return source[np.argsort(selection)]


def _numbers(pieces: Iterator[Piece]) -> Iterator[Offsets]:
    """Yield the numbers in each batch of one source."""
    for piece in pieces:
        numbers = piece.column(Take.numbers)
        yield from (numbers[rows] for rows in piece.batches())
