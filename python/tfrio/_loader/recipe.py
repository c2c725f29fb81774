"""What a reader hands over, and what is to be made of it."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets, Ragged, Sparse, map_leaves
from tfrio._errors import DamageHandler
from tfrio._loader.config import Place
from tfrio._read import Items, optional_schema
from tfrio._schema import Features

Transform: TypeAlias = Callable[[Any, "np.random.Generator"], Any]
# Runs a feed, and yields what `run_pipeline` does with `locates`.
Read: TypeAlias = Callable[[_core.Feed], Generator[tuple[Any, Offsets, Any], None, None]]
# Batches, each with the place that follows it.
Batches: TypeAlias = Generator[tuple[Any, Place], None, None]

# A record's source, lap, file and number in that file, which fix its randomness; then its payload,
# path and offset. For another item, its number stands for the file, its example (or None, if that
# was not loaded) for the payload, and None for the path. Named tuples are too slow to make.
Row: TypeAlias = tuple[int, int, int, int, Any, str | None, int]

# This is more than the pool lets wait beyond what is prefetched.
_UNKNOWN_SIZE = 1 << 30
_RESULTS_A_MEASUREMENT = 8


class Fetched(NamedTuple):
    """What `Read` gave for a batch, and then what its reader knows of it."""

    batch: Any
    kept: Offsets
    origins: Any
    # Its number in its chunk, and the place that follows it.
    number: int
    place: Place
    # Given this, they describe a batch of payloads; and, for one that was read by number, return
    # each row's source and its number among that one's items.
    rows: Callable[[Fetched], list[Row]]
    draws: Callable[[Fetched], tuple[Offsets, Offsets]] | None = None


# Readers yield those two parts of each `Fetched` as a pair. Making the whole would take longer than
# decoding a small batch, and plain batches have no need of it.
FetchedPairs: TypeAlias = Generator[tuple[tuple[Any, ...], tuple[Any, ...]], None, None]


def joined(pairs: FetchedPairs) -> Iterator[Fetched]:
    return (Fetched(*result, *step) for result, step in pairs)


class RecordSchema(NamedTuple):
    features: Features | None
    sequence_features: Features | None

    def compiled(self, *, single: bool = False, threads: int = 1) -> _core.Schema | None:
        return optional_schema(*self, single=single, threads=threads)


@dataclass(frozen=True)
class Recipe:
    """How batches are made, whichever way their records were read."""

    # For each source: the schema of its records, or else its items, which decode themselves.
    kinds: Sequence[RecordSchema | Items]
    key: str | None
    transform: Transform | None
    batch_transform: Transform | None
    prefetch: int
    on_damage: DamageHandler | None


def with_key(example: Any, key: str, value: Any) -> Any:
    """Add a mix's key to an example or a batch. In a tuple of dicts, the first gets it."""
    if isinstance(example, tuple):
        return (with_key(example[0], key, value), *example[1:])
    if key in example:
        raise ValueError(f"the Mix's key {key!r} is the name of a feature too: choose another")
    return {**example, key: value}


class SizeGauge:
    """The bytes that a job's result is likely to hold, going by the ones that were seen.

    A small record can decode into a large image, so nothing else tells.
    """

    def __init__(self) -> None:
        self.size = _UNKNOWN_SIZE
        self._seen = 0

    def see(self, result: Any) -> None:
        if self._seen % _RESULTS_A_MEASUREMENT == 0:
            sizes: list[int] = []
            map_leaves(lambda leaf: sizes.append(_size_of_leaf(leaf)), result)
            self.size = sum(sizes)
        self._seen += 1


def _size_of_leaf(leaf: Any) -> int:
    if isinstance(leaf, Ragged | Sparse):
        return _size_of_leaf(leaf.values)
    if isinstance(leaf, list) or (isinstance(leaf, np.ndarray) and leaf.dtype == object):
        parts = leaf if isinstance(leaf, list) else leaf.ravel()
        return len(parts) and len(parts) * _size_of_leaf(parts[0])
    return len(leaf) if isinstance(leaf, bytes) else getattr(leaf, "nbytes", 0)
