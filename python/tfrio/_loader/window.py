"""The windowed shuffle: blocks in a random order, and then each record moved a little way.

A lap is one pass over a source. `Blocks` lines its records up, block after block. That line is cut
into one lane for each rank, and a `Lane` mixes its records. Saved states depend on all of this.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets

_KIB, _MIB = 1 << 10, 1 << 20


class Window(NamedTuple):
    """How many records of a source are mixed at a time, and how many make a block."""

    length: int
    block: int
    # Whether the source is small, and so are its blocks.
    is_fine: bool

    @classmethod
    def of(cls, length: int, records: int, record_size: int, is_compressed: bool) -> Window:
        """Choose the block: a long one is cheap to read, and short ones mix well."""
        window, total = length * record_size, records * record_size
        # A block costs a request and, if compressed, up to 512 KiB beyond what it holds.
        size = window // 4 if is_compressed else window // 7
        size = min(max(size, 384 * _KIB), 3 * _MIB, window // 3, total // 12)
        # So little data is quick to read however it is cut.
        is_fine = size < 256 * _KIB and total < 16 * _MIB
        if is_fine:
            size = min(window // 32, total // 512)
        return cls(length, max(size // record_size, 1), is_fine)


class Blocks:
    """The records of a source, lined up in shuffled blocks of `length` neighbours."""

    def __init__(self, records: int, length: int, key: int) -> None:
        self._length = length
        count, short = divmod(records, length)
        order = _core.permute(np.arange(count, dtype=np.int64), count, key)
        # The one short block comes last in the line, and is from a random place like the others.
        place = key % (count + 1)
        self._starts = np.append(order * length + short * (order >= place), place * length)

    def numbers(self, places: Offsets) -> Offsets:
        """Return the records at `places` in the line."""
        blocks, within = np.divmod(places, self._length)
        numbers: Offsets = self._starts[blocks] + within
        return numbers

    def covering(self, places: range, lane: range, longest: int) -> tuple[int, list[range]]:
        """Return the runs of records that hold `places`, and the place of the first record.

        A run is a block or, if that is over `longest`, an equal part of it. What it has outside
        `lane` is left out.
        """
        length = self._length
        parts = -(-length // longest)
        every = np.arange(places.start // length * parts, -(-places.stop // length) * parts + 1)
        edges = every // parts * length + every % parts * length // parts
        edges = edges.clip(lane.start, lane.stop)
        first = edges.searchsorted(places.start, "right") - 1
        edges = edges[first : edges.searchsorted(places.stop) + 1]
        starts = self.numbers(edges[:-1])
        return int(edges[0]), list(map(range, starts.tolist(), (starts + np.diff(edges)).tolist()))


class Lane:
    """A permutation of `places` that mixes about `window` of them at a time.

    The places are cut into groups. Each is shuffled within its group, and then moved a random
    number of groups forward or back. So the window slides: blocks are needed one after another,
    and can be loaded while the others are in use.
    """

    def __init__(self, places: range, window: int, key: int) -> None:
        self.places, self.window = places, window
        self._key = key
        self._is_whole = len(places) <= window
        if self._is_whole:
            return
        groups = min(int(window**0.5), 16)
        self._group = size = window // groups
        # A third of the window is left for the blocks that are on their way in and out.
        self._reach = groups // 3
        self._order = _core.permute(np.arange(size, dtype=np.int64), size, key)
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
        found = self._move(found)
        # The last group is short. What lands beyond it is moved again, as in cycle walking.
        while len(beyond := np.flatnonzero(found >= count)):
            found[beyond] = self._move(found[beyond])
        return found + first

    def reach(self, turns: range) -> range:
        """Return the range of the places that can come at `turns`."""
        if self._is_whole:
            return self.places
        first = (turns.start - self.places.start) // self._group - self._reach
        last = (turns.stop - 1 - self.places.start) // self._group + self._reach
        return self.places[max(first, 0) * self._group : (last + 1) * self._group]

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
    """How the records that were left were divided among the ranks, and how many each has taken."""

    given: Offsets
    taken: Offsets


def turns_left(
    places: range, divisions: Sequence[Division], rank: int
) -> Iterator[tuple[range, range]]:
    """Yield each lane in which a rank of the last division has turns left, and those turns.

    The first division to take any record fixes the lanes. Each later one joins what the ranks
    before it left, in their order, and cuts that anew. What none is given comes last.
    """
    first = next((n for n, division in enumerate(divisions) if division.taken.any()), -1)
    *earlier, (given, taken) = divisions[first:]
    start = int(given[:rank].sum())
    runs = [range(start + int(taken[rank]), start + int(given[rank]))]
    for given, taken in reversed(earlier):
        ends, passed = np.cumsum(given - taken), np.cumsum(np.append(taken, 0)).tolist()
        runs = [
            range(part.start + passed[owner], part.stop + passed[owner])
            for run in runs
            for owner, part in _cut(run, ends)
        ]
    ends = np.cumsum(divisions[first].given)
    bounds = [0, *ends.tolist(), len(places)]
    for run in runs:
        for lane, part in _cut(run, ends):
            yield places[bounds[lane] : bounds[lane + 1]], places[part.start : part.stop]


def _cut(run: range, ends: Offsets) -> Iterator[tuple[int, range]]:
    """Cut `run` at `ends`, and yield each part with the number of the ends that it has passed."""
    while run:
        number = int(ends.searchsorted(run.start, "right"))
        length = int(ends[number]) - run.start if number < len(ends) else len(run)
        yield number, run[:length]
        run = run[length:]
