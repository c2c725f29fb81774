"""Which source of a mix each draw goes to. Any draw can be worked out without the earlier ones."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets

# Up to here, rounding in float64 never gives a source two records in one draw.
MOST_DRAWS = 2**50


class Shares:
    """A tree that splits the draws between two halves of the sources, and so on down.

    Of the first n draws, the lighter half gets n times its fraction, rounded. So a source is
    never further from its share than half a record for each level of the tree. That pattern is
    periodic. With a `key`, it is broken by moving each of the lighter half's draws a little way at
    random, which doubles the bound.
    """

    def __init__(self, weights: Sequence[float], key: int | None = None, first: int = 0) -> None:
        self.sources = range(first, first + len(weights))
        self._weight = math.fsum(weights)
        if len(weights) > 1:
            half = len(weights) // 2
            halves = Shares(weights[:half], key, first), Shares(weights[half:], key, first + half)
            # No two branches are cut at the same source.
            self._key = None if key is None else key ^ (first + half)
            self._light, self._heavy = sorted(halves, key=lambda shares: shares._weight)
            self._fraction = self._light._weight and self._light._weight / self._weight

    def count(self, source: int, draws: Offsets) -> Offsets:
        """Count the draws that go to `source` before each of `draws`."""
        if len(self.sources) == 1:
            return draws
        light = self._count_light(draws)
        if source in self._light.sources:
            return self._light.count(source, light)
        return self._heavy.count(source, draws - light)

    def split(self, draws: Offsets, rows: Offsets) -> Iterator[tuple[int, Offsets, Offsets]]:
        """Yield each source that gets any of `draws`, its own numbers for them, and their rows."""
        if not len(draws):
            return
        if len(self.sources) == 1:
            yield self.sources.start, draws, rows
            return
        light = self._count_light(draws)
        is_light = self._count_light(draws + 1) > light
        chosen = np.flatnonzero(is_light)
        yield from self._light.split(light[chosen], rows[chosen])
        chosen = np.flatnonzero(~is_light)
        yield from self._heavy.split((draws - light)[chosen], rows[chosen])

    def _count_light(self, draws: Offsets) -> Offsets:
        if self._key is not None and self._fraction:
            return _core.count_picks(draws, min(self._fraction, 0.5), self._key)
        return (draws * self._fraction + 0.5).astype(np.int64)
