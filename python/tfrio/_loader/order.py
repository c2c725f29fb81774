"""Which records a reader gets, and when. This is arithmetic on counts: nothing is read here.

Each position of an epoch is one draw from a source. A source's draws go through its records lap
after lap, each lap in an order of its own.
"""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets
from tfrio._loader.plan import Plan, Progress
from tfrio._loader.shares import MOST_DRAWS, Shares
from tfrio._loader.steps import Steps
from tfrio._loader.window import Blocks, Division, Lane, Window, turns_left

_BATCHES_COUNTED_AT_ONCE = 1 << 16


class Turns(NamedTuple):
    """Consecutive turns of a lane, and whether they are all that the rank has in it."""

    blocks: Blocks
    lane: Lane
    turns: range
    are_all: bool


class Take(NamedTuple):
    """Some records of one source, which go into `rows` of a piece."""

    source: int
    rows: Offsets
    # The source's own count of each draw, from the start of the epoch's first lap.
    draws: Offsets
    # The records' numbers in the source or, with a window, their places in its line of blocks.
    places: Offsets
    window: Turns | None = None

    def numbers(self) -> Offsets:
        return self.window.blocks.numbers(self.places) if self.window else self.places


class Piece(NamedTuple):
    """Consecutive batches of a reader, whose rows are counted through all of them."""

    sizes: Offsets
    takes: list[Take]

    def batches(self) -> Iterator[slice]:
        """Yield the rows of each batch."""
        return (slice(*bounds) for bounds in pairwise([0, *np.cumsum(self.sizes).tolist()]))

    def column(self, values_of: Callable[[Take], Offsets | int]) -> Offsets:
        """Return a value for each row."""
        column = np.empty(self.sizes.sum(), np.int64)
        for take in self.takes:
            column[take.rows] = values_of(take)
        return column


@dataclass(frozen=True)
class Order:
    """An epoch has `length` draws from sources that have `counts` records."""

    counts: Sequence[int]
    weights: Sequence[float]
    length: int
    # A source with no window is shuffled exactly, or not at all.
    windows: Sequence[Window | None]

    def pieces(self, plan: Plan, progress: Progress, least: int, most: int) -> Iterator[Piece]:
        """Yield the remaining batches, in pieces that grow from `least` records to `most`.

        Small pieces at the start keep what is fetched for the first batch small.
        """
        epoch = _Epoch(self, plan, progress)
        steps, done = progress.remaining, 0
        while done < len(steps):
            records = min(max(least, done * plan.batch_size // 8), most // plan.workers)
            length = max(records // plan.batch_size, 1)
            yield epoch.piece(steps[done : done + length])
            done += length

    def first_draw(self, epoch: int) -> tuple[int, int]:
        """Return the laps that are left out of the count of draws, and an epoch's first draw."""
        if len(self.counts) == 1:
            return divmod(epoch * self.length, self.counts[0] or 1)
        if (epoch + 1) * self.length > MOST_DRAWS:
            raise ValueError(f"epoch {epoch} is beyond the 2**50 records that a Mix can give")
        return 0, epoch * self.length


class _Epoch:
    """One reader's way through an epoch. With windows, its pieces must be asked for in order."""

    def __init__(self, order: Order, plan: Plan, progress: Progress) -> None:
        self._order, self._plan, self._progress = order, plan, progress
        self._shares = Shares(order.weights)
        self._first_lap, self._first_draw = order.first_draw(progress.epoch)
        # For each source with a window: its lap, and the turns that this rank has left in it.
        self._laps: dict[int, tuple[int, _TurnsLeft]] = {}

    def piece(self, steps: range) -> Piece:
        if steps.step == 1 or not any(self._order.windows):
            return self._piece(steps)
        # A lane has to be counted through the batches of the rank's other workers as well.
        done = self._progress.stages[-1].done
        every = range(max(steps.start - steps.step + 1, done), steps[-1] + 1)
        sizes, takes = self._piece(every)
        is_own = np.isin(every, steps)
        is_kept = np.repeat(is_own, sizes)
        rows = np.cumsum(is_kept) - 1
        takes = [
            Take(
                take.source, rows[take.rows[kept]], take.draws[kept], take.places[kept], take.window
            )
            for take in takes
            if (kept := is_kept[take.rows]).any()
        ]
        return Piece(sizes[is_own], takes)

    def _piece(self, steps: range) -> Piece:
        starts, sizes = self._progress.steps.batches(steps, self._plan.rank)
        rows = np.arange(sizes.sum(), dtype=np.int64)
        draws = rows + np.repeat(self._first_draw + starts - (np.cumsum(sizes) - sizes), sizes)
        takes: list[Take] = []
        for source, own_draws, own_rows in self._shares.split(draws, rows):
            take = self._windowed if self._order.windows[source] else self._exact
            takes += take(source, own_rows, own_draws)
        return Piece(sizes, takes)

    def _exact(self, source: int, rows: Offsets, draws: Offsets) -> Iterator[Take]:
        count, parts = self._order.counts[source], []
        for lap, part in _laps_of(draws, count):
            numbers = draws[part] - lap * count
            if self._plan.shuffle:
                numbers = _core.permute(numbers, count, self._key(source, lap))
            parts.append(numbers)
        yield Take(source, rows, draws, np.concatenate(parts))

    def _windowed(self, source: int, rows: Offsets, draws: Offsets) -> Iterator[Take]:
        for lap, part in _laps_of(draws, self._order.counts[source]):
            if source not in self._laps or self._laps[source][0] != lap:
                self._laps[source] = lap, self._turns_left(source, lap)
            start = part.start
            while start < part.stop:
                window = self._laps[source][1].take(part.stop - start)
                own = slice(start, start := start + len(window.turns))
                yield Take(source, rows[own], draws[own], window.lane.mixed(window.turns), window)

    def _key(self, source: int, lap: int) -> int:
        lap += self._first_lap
        return self._plan.key(lap, source) if source else self._plan.key(lap)

    def _turns_left(self, source: int, lap: int) -> _TurnsLeft:
        """Find the rank's turns in the part of a lap that lies in this epoch.

        That part is the same on any ranks, so each epoch carries on where the last one ended.
        """
        count, window = self._order.counts[source], self._order.windows[source]
        assert window is not None
        first, end = (self._drawn(source, position) for position in (0, self._order.length))
        draws = range(max(first, lap * count), min(end, (lap + 1) * count))
        divisions = [
            Division(*(self._count(source, draws, steps, stop) for stop in (steps.count, done)))
            for steps, done in self._progress.stages
        ]
        places = range(draws.start - lap * count, draws.stop - lap * count)
        key = self._key(source, lap)
        runs = turns_left(places, divisions, self._plan.rank)
        return _TurnsLeft(Blocks(count, window.block, key), window.length, key, runs)

    def _drawn(self, source: int, position: int) -> int:
        return int(self._shares.count(source, np.array([self._first_draw + position]))[0])

    def _count(self, source: int, draws: range, steps: Steps, stop: int) -> Offsets:
        """Count how many of a source's `draws` each rank gets in the steps before `stop`."""
        if len(draws) == self._order.length:
            return steps.records(range(stop))

        def drawn_before(step: int) -> int:
            return self._drawn(source, steps.boundary(step))

        if steps.world_size == 1:
            return np.diff(np.clip([drawn_before(0), drawn_before(stop)], draws.start, draws.stop))
        first = max(bisect.bisect_right(range(stop), draws.start, key=drawn_before) - 1, 0)
        stop = bisect.bisect_left(range(stop), draws.stop, key=drawn_before)
        counts = np.zeros(steps.world_size, np.int64)
        length = max(_BATCHES_COUNTED_AT_ONCE // steps.world_size, 1)
        for start in range(first, stop, length):
            edges = steps.edges(range(start, min(start + length, stop)), range(steps.world_size))
            drawn = self._shares.count(source, self._first_draw + edges)
            counts += np.diff(drawn.clip(draws.start, draws.stop)).sum(axis=0)
        return counts


class _TurnsLeft:
    """Hands out a rank's turns in one lap."""

    def __init__(
        self, blocks: Blocks, window: int, key: int, runs: Iterator[tuple[range, range]]
    ) -> None:
        self._runs = (
            Turns(blocks, Lane(lane, window, (key + 1 + lane.start) % 2**64), turns, True)
            for lane, turns in runs
        )
        self._run: Turns | None = None

    def take(self, most: int) -> Turns:
        run = self._run or next(self._runs)
        rest = run.turns[most:]
        self._run = run._replace(turns=rest, are_all=False) if rest else None
        return run._replace(turns=run.turns[:most], are_all=run.are_all and not rest)


def _laps_of(draws: Offsets, count: int) -> Iterator[tuple[int, slice]]:
    """Yield each lap that ascending `draws` touch, and which of them are in it."""
    first, last = int(draws[0]) // count, int(draws[-1]) // count
    cuts = [] if first == last else (np.flatnonzero(np.diff(draws // count)) + 1).tolist()
    for start, stop in pairwise([0, *cuts, len(draws)]):
        yield int(draws[start]) // count, slice(start, stop)
