"""The generators that transforms are given. Saved states depend on how they are seeded."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tfrio._arrays import Array

_EMPTY_HASH = hashlib.blake2b(digest_size=32)


def generators_for(identities: Iterable[tuple[int, ...]]) -> Iterator[np.random.Generator]:
    """Yield a generator for each identity of five numbers, which depends on that alone."""
    digests = []
    for identity in identities:
        # This is the hash of its `repr`, at half the cost.
        hasher = _EMPTY_HASH.copy()
        hasher.update(b"(%d, %d, %d, %d, %d)" % identity)
        digests.append(hasher.digest())
    seeds = map(_seed_class(), np.frombuffer(b"".join(digests), np.uint64).reshape(-1, 4))
    # Made between two long transforms, with cold caches, each would take several times as long.
    return iter(list(map(np.random.Generator, map(np.random.PCG64, seeds))))


def _seed_of(words: Array) -> Any:
    return _seed_class()(words)


@functools.cache
def _seed_class() -> Any:
    """Define the class on first use, since importing `numpy.random` takes a while."""

    class Seed(np.random.bit_generator.ISpawnableSeedSequence):
        """A hash needs no more mixing, which is most of the cost of `default_rng`.

        Whatever else a `SeedSequence` does is left to one, which is made only then.
        """

        def __init__(self, words: Array) -> None:
            self._words = words

        def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
            # This is what PCG64 asks for.
            if n_words == 4 and dtype is np.uint64:
                return self._words
            return self._sequence.generate_state(n_words, dtype)

        def spawn(self, n_children: int) -> Any:
            return self._sequence.spawn(n_children)

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(name)
            return getattr(self._sequence, name)

        def __reduce__(self) -> Any:
            return _seed_of, (self._words,), vars(self)

        @functools.cached_property
        def _sequence(self) -> np.random.SeedSequence:
            return np.random.SeedSequence(int.from_bytes(self._words.tobytes(), "little"))

    return Seed
