"""Which records a reader gets, and when. This is arithmetic on counts: nothing is read here.

Each position of an epoch is one draw from a source. A source's draws go through its records lap
after lap, each lap in an order of its own.
"""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets
from tfrio._loader.config import OLD_ORDER, LoaderConfig, Place, Progress
from tfrio._loader.shares import MOST_DRAWS, Shares
from tfrio._loader.steps import Steps
from tfrio._loader.window import Blocks, Division, Lane, Window, turns_left

_STEPS_COUNTED_AT_ONCE = 4096
# Stands where an epoch or a lap does in the purposes of the other keys.
_FOR_MIXING = -1


class Turns(NamedTuple):
    """Consecutive turns of a lane, and whether they are all that the rank has in it."""

    blocks: Blocks
    lane: Lane
    turns: range
    are_all: bool


class SourceRows(NamedTuple):
    """Some records of one source, which go into `rows` of a chunk."""

    source: int
    rows: Offsets
    # The source's own count of each draw, from the start of the epoch's first lap.
    draws: Offsets
    # The records' numbers in the source or, with a window, their places in its line of blocks.
    places: Offsets
    window: Turns | None = None

    def numbers(self) -> Offsets:
        return self.window.blocks.numbers(self.places) if self.window else self.places


class Chunk(NamedTuple):
    """Consecutive batches of a reader, whose rows are counted through all of them."""

    sizes: Offsets
    # Yields the place that follows each batch. The chunks of an epoch share it.
    places: Iterator[Place]
    parts: list[SourceRows]

    def column(self, values_of: Callable[[SourceRows], Offsets | int]) -> Offsets:
        """Return a value for each row."""
        column = np.empty(self.sizes.sum(), np.int64)
        for part in self.parts:
            column[part.rows] = values_of(part)
        return column


@dataclass(frozen=True)
class Order:
    """An epoch has `length` draws from sources that have `counts` records."""

    counts: Sequence[int]
    weights: Sequence[float]
    length: int
    # A source with no window is shuffled exactly, or not at all.
    windows: Sequence[Window | None]

    def chunks(
        self, config: LoaderConfig, progress: Progress, least: int, most: int
    ) -> Iterator[Chunk]:
        """Yield the remaining batches, in chunks that grow from `least` records to `most`.

        Small chunks at the start keep what is fetched for the first batch small.
        """
        epoch = _Epoch(self, config, progress)
        steps, places, done = progress.remaining, progress.places(), 0
        while done < len(steps):
            records = min(max(least, done * config.batch_size // 8), most // config.workers)
            length = max(records // config.batch_size, 1)
            sizes, parts = epoch.batches(steps[done : done + length])
            yield Chunk(sizes, places, parts)
            done += length

    def first_draw(self, epoch: int) -> tuple[int, int]:
        """Return the laps that are left out of the count of draws, and an epoch's first draw."""
        if len(self.counts) == 1:
            return divmod(epoch * self.length, self.counts[0] or 1)
        if (epoch + 1) * self.length > MOST_DRAWS:
            raise ValueError(f"epoch {epoch} is beyond the 2**50 records that a Mix can give")
        return 0, epoch * self.length


class _Epoch:
    """One reader's way through an epoch. With windows, its batches must be asked for in order."""

    def __init__(self, order: Order, config: LoaderConfig, progress: Progress) -> None:
        self._order, self._config, self._progress = order, config, progress
        # Under a periodic pattern of sources, a rank could meet the same few for ever. A shuffle
        # breaks the pattern. Without one the pattern stays, and the ranks move within each step.
        varies = len(order.counts) > 1 and progress.start.order != OLD_ORDER
        key = config.key(_FOR_MIXING) if varies and config.shuffle else None
        self._shares = Shares(order.weights, key)
        self._moves_ranks = varies and not config.shuffle
        self._first_lap, self._first_draw = order.first_draw(progress.start.epoch)
        # For each source with a window: its lap, and the turns that this rank has left in it.
        self._laps: dict[int, tuple[int, _TurnsLeft]] = {}

    def batches(self, steps: range) -> tuple[Offsets, list[SourceRows]]:
        """Return the size of the reader's batch in each of `steps`, and what fills them."""
        if steps.step == 1 or not any(self._order.windows):
            return self._batches(steps)
        # A lane has to be counted through the batches of the rank's other workers as well.
        done = self._progress.stages[-1].done
        every = range(max(steps.start - steps.step + 1, done), steps[-1] + 1)
        sizes, parts = self._batches(every)
        is_own = np.isin(every, steps)
        is_kept = np.repeat(is_own, sizes)
        own_rows = np.cumsum(is_kept) - 1
        return sizes[is_own], [
            SourceRows(source, own_rows[rows[kept]], draws[kept], places[kept], window)
            for source, rows, draws, places, window in parts
            if (kept := is_kept[rows]).any()
        ]

    def _batches(self, steps: range) -> tuple[Offsets, list[SourceRows]]:
        starts, sizes = self._progress.steps.batches(steps, self._seats(steps))
        rows = np.arange(sizes.sum(), dtype=np.int64)
        draws = rows + np.repeat(self._first_draw + starts - (np.cumsum(sizes) - sizes), sizes)
        parts: list[SourceRows] = []
        for source, own_draws, own_rows in self._shares.split(draws, rows):
            choose = self._windowed if self._order.windows[source] else self._exact
            parts += choose(source, own_rows, own_draws)
        return sizes, parts

    def _seats(self, steps: range) -> int | Offsets:
        """Return which of each step's batches is this rank's."""
        rank, every = self._config.rank, self._progress.steps
        if not self._moves_ranks:
            return rank
        starts, ends = every.edges(steps, np.array([0, every.world_size])).T
        moves = _core.permute(self._first_draw + starts, MOST_DRAWS, key=0)
        # A step too short for all ranks leaves out the last ones.
        seats: Offsets = (rank + moves * (ends - starts >= every.world_size)) % every.world_size
        return seats

    def _exact(self, source: int, rows: Offsets, draws: Offsets) -> Iterator[SourceRows]:
        count, parts = self._order.counts[source], []
        for lap, part in _laps_of(draws, count):
            numbers = draws[part] - lap * count
            if self._config.shuffle:
                numbers = _core.permute(numbers, count, self._key(source, lap))
            parts.append(numbers)
        yield SourceRows(source, rows, draws, np.concatenate(parts))

    def _windowed(self, source: int, rows: Offsets, draws: Offsets) -> Iterator[SourceRows]:
        for lap, part in _laps_of(draws, self._order.counts[source]):
            if source not in self._laps or self._laps[source][0] != lap:
                self._laps[source] = lap, self._turns_left(source, lap)
            start = part.start
            while start < part.stop:
                window = self._laps[source][1].take(part.stop - start)
                own = slice(start, start := start + len(window.turns))
                places = window.lane.mixed(window.turns)
                yield SourceRows(source, rows[own], draws[own], places, window)

    def _key(self, source: int, lap: int) -> int:
        lap += self._first_lap
        return self._config.key(lap, source) if source else self._config.key(lap)

    def _turns_left(self, source: int, lap: int) -> _TurnsLeft:
        """Find the rank's turns in the part of a lap that lies in this epoch.

        That part is the same on any ranks, so each epoch carries on where the last one ended.
        """
        count, window = self._order.counts[source], self._order.windows[source]
        assert window is not None
        first, end = (self._drawn(source, position) for position in (0, self._order.length))
        draws = range(max(first, lap * count), min(end, (lap + 1) * count))
        divisions = [
            Division(
                steps.world_size,
                *(self._counter(source, draws, steps, stop) for stop in (steps.count, done)),
            )
            for steps, done in self._progress.stages
        ]
        places = range(draws.start - lap * count, draws.stop - lap * count)
        runs = turns_left(range(count), places, divisions, self._config.rank, window.least_lane)
        key = self._key(source, lap)
        return _TurnsLeft(Blocks(count, window.block, key, window.bytes_before), window, key, runs)

    def _drawn(self, source: int, position: int) -> int:
        return int(self._shares.count(source, np.array([self._first_draw + position]))[0])

    def _counter(self, source: int, draws: range, steps: Steps, stop: int) -> Callable[[int], int]:
        """Count the source's `draws` that the ranks below any one get before step `stop`."""
        if len(draws) == self._order.length:
            return np.append(0, steps.records(range(stop)).cumsum()).item

        @functools.cache
        def drawn_before(step: int) -> int:
            return self._drawn(source, steps.boundary(step))

        def clipped(draw: int) -> int:
            return min(max(draw, draws.start), draws.stop)

        @functools.cache
        def count(rank: int) -> int:
            if rank in (0, steps.world_size):
                return rank and clipped(drawn_before(stop)) - clipped(drawn_before(0))
            first = max(bisect.bisect_right(range(stop), draws.start, key=drawn_before) - 1, 0)
            last = bisect.bisect_left(range(stop), draws.stop, key=drawn_before)
            total = 0
            for start in range(first, last, _STEPS_COUNTED_AT_ONCE):
                some = range(start, min(start + _STEPS_COUNTED_AT_ONCE, last))
                edges = self._first_draw + steps.edges(some, np.array([0, rank])).ravel()
                drawn = self._shares.count(source, edges).clip(draws.start, draws.stop)
                total += int((drawn[1::2] - drawn[::2]).sum())
            return total

        return count


class _TurnsLeft:
    """Hands out a rank's turns in one lap."""

    def __init__(
        self, blocks: Blocks, window: Window, key: int, runs: Iterator[tuple[range, range]]
    ) -> None:
        def lane_of(places: range) -> Lane:
            return Lane(places, window.length, (key + 1 + places.start) % 2**64, window.mixes_ends)

        self._runs = (Turns(blocks, lane_of(places), turns, True) for places, turns in runs)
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
