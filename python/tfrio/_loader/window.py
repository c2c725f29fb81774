"""The windowed shuffle: blocks in a random order, and then each record moved a little way.

A lap is one pass over a source. `Blocks` lines its records up, block after block. A `Lane` mixes a
stretch of that line, for one rank or for all. Saved states depend on all of this.
"""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets, positions, splits_of, spread

# Counts the bytes that a source's records before each of some numbers hold.
ByteCount: TypeAlias = Callable[[Offsets], Offsets]


class Window(NamedTuple):
    """How a source is mixed. The defaults give the order of a state of version 2."""

    # The records that are mixed at a time, and those that make a block.
    length: int
    block: int
    # With this, blocks of large records are cut shorter.
    bytes_before: ByteCount | None = None
    # A rank has a lane of its own if its share of a lap is this long. Otherwise ranks share one.
    least_lane: int = 0
    mixes_ends: bool = False


class Blocks:
    """The records of a source, lined up in shuffled blocks of up to `length` neighbours."""

    def __init__(
        self, records: int, length: int, key: int, bytes_before: ByteCount | None = None
    ) -> None:
        count, short = divmod(records, length)
        order = _permutation(count, key)
        # The one short block comes last in the line, and is from a random place like the others.
        place = key % (count + 1)
        starts = np.append(order * length + short * (order >= place), place * length)
        lengths = np.append(np.full(count, length), short)
        if bytes_before is not None:
            equal = np.unique(np.append(starts, records))
            if len(edges := _cut_large_blocks(equal, bytes_before)) > len(equal):
                order = _permutation(len(edges) - 1, key)
                starts, lengths = edges[order], np.diff(edges)[order]
        self._starts, self._edges, self._length = starts, splits_of(lengths), length

    def numbers(self, places: Offsets) -> Offsets:
        """Return the records at `places` in the line."""
        blocks = self._edges.searchsorted(places, "right") - 1
        numbers: Offsets = self._starts[blocks] + places - self._edges[blocks]
        return numbers

    def covering(self, places: range, lane: range, longest: int) -> tuple[int, list[range]]:
        """Return the runs of records that hold `places`, and the place of the first record.

        A run is a block or, if that is over `longest`, an equal part of it. What it has outside
        `lane` is left out.
        """
        edges = _around(places, self._edges)
        if self._length > longest:
            edges = _divided(edges, -(-np.diff(edges) // longest))
        edges = _around(places, edges.clip(lane.start, lane.stop))
        starts = self.numbers(edges[:-1])
        return int(edges[0]), list(map(range, starts.tolist(), (starts + np.diff(edges)).tolist()))


def _cut_large_blocks(edges: Offsets, bytes_before: ByteCount) -> Offsets:
    """Cut each block that holds over twice the mean bytes, down to single records if need be.

    Once these are shuffled, any stretch of the line holds about the mean bytes for its records.
    """
    sizes = np.diff(bytes_before(edges))
    mean = max(int(sizes.sum()) // max(len(sizes), 1), 1)
    while (parts := np.minimum(sizes // mean, np.diff(edges)).clip(1)).max(initial=1) > 1:
        edges = _divided(edges, parts)
        sizes = np.diff(bytes_before(edges))
    return edges


def _divided(edges: Offsets, parts: Offsets) -> Offsets:
    """Cut each stretch between two `edges` into so many equal `parts`."""
    splits = splits_of(parts)
    starts, lengths, counts = (spread(each, splits) for each in (edges[:-1], np.diff(edges), parts))
    return np.append(starts + positions(splits) * lengths // counts, edges[-1])


def _around(places: range, edges: Offsets) -> Offsets:
    """Return the edges of the stretches that `places` touches."""
    first = edges.searchsorted(places.start, "right") - 1
    return edges[first : edges.searchsorted(places.stop) + 1]


def _permutation(count: int, key: int) -> Offsets:
    return _core.permute(np.arange(count, dtype=np.int64), count, key)


class Lane:
    """A permutation of `places` that mixes about `window` of them at a time.

    The places are cut into groups. Each is shuffled within its group, and then moved a random
    number of groups forward or back. So the window slides: blocks are needed one after another,
    and can be loaded while the others are in use.

    Near either end, that alone would draw on half as many blocks. With `mixes_ends`, the turns
    there are shuffled first.
    """

    def __init__(self, places: range, window: int, key: int, mixes_ends: bool = False) -> None:
        self.places, self.window = places, window
        self._key = key
        self._is_whole = len(places) <= window
        if self._is_whole:
            return
        groups = min(int(window**0.5), 16)
        self._group = size = window // groups
        # Some of the window is left for the blocks that are on their way in and out.
        self._reach = max(groups // 2 - 2, groups // 3) if mixes_ends else groups // 3
        end = (self._reach + 1) * size
        can_mix_ends = mixes_ends and 2 * self._reach + 2 <= groups
        self._ends = [range(end), range(len(places))[-end:]] if can_mix_ends else []
        self._order = _permutation(size, key)
        # A move beyond either end of the lane is reflected. Opposite places of a group move in
        # opposite directions, so the reflected ones fill exactly the places that stayed empty.
        moves = self._order[: size // 2] % (2 * self._reach + 1) - self._reach
        moves = np.concatenate([moves, np.zeros(size % 2, np.int64), -moves[::-1]])
        self._targets = self._order + moves[self._order] * size

    def mixed(self, turns: range) -> Offsets:
        """Return the places that come at `turns`, which is a part of `places`."""
        first, count = self.places.start, len(self.places)
        found = np.arange(turns.start - first, turns.stop - first, dtype=np.int64)
        if self._is_whole:
            return _core.permute(found, count, self._key) + first
        for end in self._ends_touched(turns):
            rows = slice(max(first + end.start - turns.start, 0), first + end.stop - turns.start)
            found[rows] = _core.permute(found[rows] - end.start, len(end), self._key) + end.start
        found = self._move(found)
        # The last group is short. What lands beyond it is moved again, as in cycle walking.
        while len(beyond := np.flatnonzero(found >= count)):
            found[beyond] = self._move(found[beyond])
        return found + first

    def reach(self, turns: range) -> range:
        """Return the range of the places that can come at `turns`."""
        if self._is_whole:
            return self.places
        start, stop = turns.start - self.places.start, turns.stop - self.places.start
        for end in self._ends_touched(turns):
            start, stop = min(start, end.start), max(stop, end.stop)
        first, last = start // self._group - self._reach, (stop - 1) // self._group + self._reach
        return self.places[max(first, 0) * self._group : (last + 1) * self._group]

    def _ends_touched(self, turns: range) -> list[range]:
        start, stop = turns.start - self.places.start, turns.stop - self.places.start
        return [end for end in self._ends if start < end.stop and end.start < stop]

    def _move(self, places: Offsets) -> Offsets:
        size = self._group
        groups = places // size
        starts = groups * size
        # Adding the group's number shuffles each group in another way.
        moved = starts + self._targets[(self._order[places - starts] + groups) % size]
        end = -(-len(self.places) // size) * size
        moved = np.maximum(moved, -1 - moved)
        reflected: Offsets = np.minimum(moved, 2 * end - 1 - moved)
        return reflected


class Division(NamedTuple):
    """How the turns that were left were divided among the ranks, and how many have been taken.

    Each count is for all the ranks below a given one. Few are ever asked for, however many ranks
    there are.
    """

    ranks: int
    given: Callable[[int], int]
    taken: Callable[[int], int]

    def left(self, rank: int) -> int:
        return self.given(rank) - self.taken(rank)


def turns_left(
    lap: range, places: range, divisions: Sequence[Division], rank: int, least_lane: int
) -> Iterator[tuple[range, range]]:
    """Yield each lane in which a rank of the last division has turns left, and those turns.

    The divisions are of `places`, a part of the `lap`. The first to take any turn fixes the lanes.
    Each later one joins what the ranks before it left, in their order, and cuts that anew. What
    none is given comes last.
    """
    began = next((n for n, each in enumerate(divisions) if each.taken(each.ranks)), -1)
    *earlier, last = divisions[began:]
    ranks, given, _ = divisions[began]
    # Lanes in a part of a lap would end where the epoch does, and may be very short.
    is_shared = (given(ranks) // ranks if places == lap else 0) < least_lane
    start = last.left(rank) + last.taken(rank + 1)
    if is_shared and not earlier:
        # The rank stops by itself, which saves counting where.
        yield lap, places[start:]
        return
    runs = [range(start, last.given(rank + 1))]
    for division in reversed(earlier):
        runs = [
            range(part.start + passed, part.stop + passed)
            for run in runs
            for owner, part in _cut(run, division.ranks, division.left)
            for passed in [division.taken(min(owner + 1, division.ranks))]
        ]
    for run in filter(None, runs):
        if is_shared:
            yield lap, places[run.start : run.stop]
            continue
        for owner, part in _cut(run, ranks, given) if earlier else [(rank, run)]:
            stop = given(owner + 1) if owner < ranks else None
            yield places[given(owner) : stop], places[part.start : part.stop]


def _cut(run: range, ranks: int, before: Callable[[int], int]) -> Iterator[tuple[int, range]]:
    """Cut `run` where the ranks' stretches end, and yield each part with its rank."""
    while run:
        rank = bisect.bisect_right(range(1, ranks + 1), run.start, key=before)
        length = before(rank + 1) - run.start if rank < ranks else len(run)
        yield rank, run[:length]
        run = run[length:]
