"""How the positions of an epoch are cut into steps, and each step into one batch a rank."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum
from itertools import chain

import numpy as np

from tfrio._arrays import Offsets


class Ending(Enum):
    """What becomes of a last step that is not full. The values are stored in states."""

    EVEN = "e"
    UNEVEN = "u"
    DROPPED = "d"


class Steps:
    """The steps that cover the positions from `start` up to `end`.

    A step takes the next `batch_size * world_size` positions, and a short last step is shared
    evenly. If that has too few to give each rank one, an even ending tops it up from the step
    before. Starting anew at any step's boundary gives the same remaining steps.
    """

    def __init__(
        self, start: int, end: int, batch_size: int, world_size: int, ending: Ending
    ) -> None:
        records = end - start
        self.name = f"{batch_size}x{world_size}{ending.value}"
        self.world_size = world_size
        self._batch_size = batch_size
        self._start = start
        # Any stride beyond the records acts alike, and this one cannot overflow.
        self._stride = min(batch_size * world_size, records + 1)
        self.count, remainder = divmod(records, self._stride)
        if ending is Ending.DROPPED:
            end -= remainder
            remainder = 0
        self.count += remainder > 0
        self._end = end
        self._last_start = start + (self.count - 1) * self._stride
        if 0 < remainder < world_size and ending is Ending.EVEN:
            if self.count == 1 or batch_size == 1:
                raise ValueError(
                    f"{records} records cannot give each of {world_size} ranks the same number of "
                    f"batches with batch_size={batch_size}; pass drop_remainder=True to leave "
                    f"out {remainder}, or even=False to let the ranks differ by one batch"
                )
            self._last_start = end - (self._stride + remainder) // 2

    def count_for(self, rank: int) -> int:
        """Count the steps in which a rank has a batch."""
        return self.count - (self.count > 0 and self._end - self._last_start <= rank)

    def boundary(self, step: int) -> int:
        """Return the position where `step` starts; for `count`, where the last one ends."""
        if step >= self.count:
            return self._end
        return self._last_start if step == self.count - 1 else self._start + step * self._stride

    def boundaries(self, steps: range) -> Iterator[int]:
        """Yield the `boundary` of each step. All but the last two are evenly spaced."""
        even = range(self._start, self._end, self._stride)[steps.start :: steps.step]
        return chain(even[: len(steps[:-2])], map(self.boundary, steps[-2:]))

    def before(self, position: int) -> int:
        """Count the steps that start before `position`, which is a boundary."""
        return self.count if position >= self._end else -((self._start - position) // self._stride)

    def edges(self, steps: range, ranks: Offsets) -> Offsets:
        """Return a row for each step, with the start of the batch of each of `ranks`.

        The rank `world_size` stands for the end of the step. Each step may have its own ranks.
        """
        numbers = np.add.outer(np.arange(steps.start, steps.stop, steps.step), (0, 1))
        bounds = self._start + numbers * self._stride
        bounds[numbers == self.count - 1] = self._last_start
        bounds[numbers == self.count] = self._end
        first, end = bounds[:, :1], bounds[:, 1:]
        size, larger = np.divmod(end - first, self.world_size)
        edges: Offsets = first + ranks * size + np.minimum(ranks, larger)
        return edges

    def batches(self, steps: range, rank: int | Offsets) -> tuple[Offsets, Offsets]:
        """Return the starts and the sizes of the batches of a rank, or of one for each step."""
        starts, ends = self.edges(steps, np.add.outer(rank, (0, 1))).T
        return starts, ends - starts

    def records(self, steps: range) -> Offsets:
        """Count, for each rank, the records in its batches of `steps`."""
        last_two = self.edges(steps[-2:], np.arange(self.world_size + 1))
        counts: Offsets = len(steps[:-2]) * self._batch_size + np.diff(last_two).sum(axis=0)
        return counts
