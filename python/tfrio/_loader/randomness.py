"""The generators that transforms are given. Saved states depend on how they are seeded."""

from __future__ import annotations

import functools
import hashlib
from typing import Any

import numpy as np


def generator_for(identity: tuple[int, ...]) -> np.random.Generator:
    """Return a generator that depends on `identity` alone."""
    digest = hashlib.blake2b(repr(identity).encode(), digest_size=32).digest()
    return np.random.Generator(np.random.PCG64(_seed_class()(digest)))


def _seed_of(digest: bytes) -> Any:
    return _seed_class()(digest)


@functools.cache
def _seed_class() -> Any:
    """Define the class on first use, since importing `numpy.random` takes a while."""

    class Seed(np.random.bit_generator.ISpawnableSeedSequence):
        """A hash needs no more mixing, which is most of the cost of `default_rng`.

        Whatever else a `SeedSequence` does is left to one, which is made only then.
        """

        def __init__(self, digest: bytes) -> None:
            self._digest = digest

        def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
            if n_words == 4 and dtype is np.uint64:
                return np.frombuffer(self._digest, dtype)
            return self._sequence.generate_state(n_words, dtype)

        def spawn(self, n_children: int) -> Any:
            return self._sequence.spawn(n_children)

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(name)
            return getattr(self._sequence, name)

        def __reduce__(self) -> Any:
            return _seed_of, (self._digest,), vars(self)

        @functools.cached_property
        def _sequence(self) -> np.random.SeedSequence:
            return np.random.SeedSequence(int.from_bytes(self._digest, "little"))

    return Seed
