"""Several sources, drawn from in fixed proportions."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Mapping, Set

from tfrio._arguments import positive_int
from tfrio._read import Source

_SOURCES_SHOWN = 4


class Mix:
    """Sources that a `Loader` draws from in fixed proportions.

    At every point each source has had its share, give or take the number of sources. A source
    repeats no record before all of its records have come, and carries on from epoch to epoch.

    Args:
        sources: The `Source`s, each read with its own settings. Their schemas
            may differ only if the loader has a `transform`.
        weights: A number for each source. Only their proportions count, and 0 leaves a source out.
        length: The records in an epoch, by default the sum of the sources' lengths.
        key: A name under which each example holds the number of its source, as int64.

    Raises:
        TypeError: A source is not a `Source`, or a weight is not a number.
        ValueError: A source is empty, or the weights are negative, all 0, too few or too many.

    Examples:
        >>> with tfrio.TFRecordWriter("data.tfrecord") as writer:
        ...     writer.write_batch({"id": np.arange(100)})
        >>> source = tfrio.Source("data.tfrecord", {"id": tfrio.FixedLenFeature([], "int64")})
        >>> mix = tfrio.Mix([source[:90], source[90:]], [1, 1], key="corpus")
        >>> batch = next(iter(tfrio.Loader(mix, batch_size=20, shuffle=True)))
        >>> np.bincount(batch["corpus"]).tolist()
        [10, 10]
    """

    def __init__(
        self,
        sources: Iterable[Source],
        weights: Iterable[float],
        *,
        length: int | None = None,
        key: str | None = None,
    ) -> None:
        for name, given in (("sources", sources), ("weights", weights)):
            if isinstance(given, str | Mapping | Set) or not isinstance(given, Iterable):
                raise TypeError(f"{name} must be a list, not {type(given).__name__}")
        self._sources = tuple(sources)
        if not self._sources:
            raise ValueError("a Mix needs at least one source")
        for number, source in enumerate(self._sources):
            if not isinstance(source, Source):
                raise TypeError(f"source {number} must be a Source, not {type(source).__name__}")
            if not len(source):
                raise ValueError(f"source {number} is empty: {source!r}")
        self._weights = _fractions(list(weights), len(self._sources))
        total = sum(map(len, self._sources))
        self._length = total if length is None else positive_int("length", length)
        if not isinstance(key, str | None):
            raise TypeError(f"key must be a str, not {type(key).__name__}")
        self._key = key

    def __len__(self) -> int:
        """Count the records of an epoch."""
        return self._length

    def __repr__(self) -> str:
        shown = zip(self._weights, self._sources[:_SOURCES_SHOWN], strict=False)
        parts = [f"{100 * weight:.3g}% {source!r}" for weight, source in shown]
        if (others := len(self._sources) - _SOURCES_SHOWN) > 0:
            parts.append(f"and {others} more")
        return f"<tfrio.Mix of {self._length} records an epoch: {', '.join(parts)}>"


def _fractions(weights: list[float], sources: int) -> list[float]:
    if len(weights) != sources:
        raise ValueError(f"expected {sources} weights, one for each source, not {len(weights)}")
    for weight in weights:
        if not isinstance(weight, numbers.Real):
            raise TypeError(f"weights must be numbers, not {weight!r}")
        if not 0 <= weight < math.inf:
            raise ValueError(f"weights must be finite and not negative, but one is {weight}")
    if not any(weights):
        raise ValueError("the weights are all 0")
    scaled = [float(weight) / float(max(weights)) for weight in weights]
    total = math.fsum(scaled)
    return [weight / total for weight in scaled]
