"""How the positions of an epoch are cut into steps, and each step into one batch a rank."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tfrio._arrays.columns import Offsets

_RECORDS_A_BLOCK = 8192


class Steps:
    """The steps that cover the positions from `start` up to `end`.

    A step takes the next `batch_size * world_size` positions. A short last step is shared evenly,
    and if it has too few to give each rank one, it is evened out with the step before. Starting
    anew at any step's boundary gives the same remaining steps, which is what makes resuming exact.
    """

    def __init__(
        self, start: int, end: int, batch_size: int, world_size: int, drop_remainder: bool
    ) -> None:
        records = end - start
        self._start = start
        self._batch_size = batch_size
        self._world_size = world_size
        # Any stride beyond the records acts alike, and this one cannot overflow.
        self._stride = min(batch_size * world_size, records + 1)
        self.count, remainder = divmod(records, self._stride)
        if drop_remainder:
            end -= remainder
            remainder = 0
        self.count += remainder > 0
        self._end = end
        self._last_start = start + (self.count - 1) * self._stride
        if 0 < remainder < world_size:
            if self.count == 1 or batch_size == 1:
                raise ValueError(
                    f"{records} records cannot give each of {world_size} ranks the same number of "
                    f"batches with batch_size={batch_size}; pass drop_remainder=True to leave "
                    f"out {remainder}"
                )
            self._last_start = end - (self._stride + remainder) // 2

    def boundary(self, step: int) -> int:
        """Return the position where `step` starts; for `count`, where the last one ends."""
        if step >= self.count:
            return self._end
        return self._last_start if step == self.count - 1 else self._start + step * self._stride

    def before(self, position: int) -> int:
        """Count the steps that start before `position`, which is a boundary."""
        return self.count if position >= self._end else -((self._start - position) // self._stride)

    def batch(self, step: int, rank: int) -> range:
        """Return the positions of one rank's batch."""
        first = self.boundary(step)
        size, larger = divmod(self.boundary(step + 1) - first, self._world_size)
        first += rank * size + min(rank, larger)
        return range(first, first + size + (rank < larger))

    def records(self, steps: range, rank: int) -> int:
        """Count the records in a rank's batches of `steps`."""
        full, last = self._split(steps)
        return len(full) * self._batch_size + sum(len(self.batch(step, rank)) for step in last)

    def blocks(self, steps: range, rank: int) -> Iterator[tuple[Offsets, Offsets]]:
        """Yield the starts and sizes of a rank's batches, for some thousand records at a time."""
        full, last = self._split(steps)
        length = max(_RECORDS_A_BLOCK // self._batch_size, 1)
        for first in range(0, len(full), length):
            block = full[first : first + length]
            numbers = np.arange(block.start, block.stop, block.step, dtype=np.int64)
            starts = self._start + numbers * self._stride + rank * self._batch_size
            yield starts, np.full_like(starts, self._batch_size)
        for step in last:
            batch = self.batch(step, rank)
            yield np.array([batch.start], np.int64), np.array([len(batch)], np.int64)

    def _split(self, steps: range) -> tuple[range, range]:
        """Separate the steps that are surely full from the epoch's last two."""
        full = range(steps.start, min(steps.stop, self.count - 2), steps.step)
        return full, steps[len(full) :]
