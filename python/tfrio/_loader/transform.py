"""Making a batch record by record, on all threads, with the user's function."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from tfrio._arrays import map_leaves, stack
from tfrio._errors import Damage
from tfrio._loader.decoding import Decoding
from tfrio._loader.plan import Plan
from tfrio._pool import ordered_map

# Enough to make a job worth handing over, and few enough to keep the threads equally busy.
_MOST_ROWS_A_JOB = 16


class Example(NamedTuple):
    value: Any
    path: str
    record: int
    # What, with the seed and the epoch, fixes its randomness.
    identity: tuple[int, ...]


class Unread(NamedTuple):
    """A batch whose rows any thread may read, some at a time."""

    size: int
    read: Callable[[slice], Iterable[Example | Damage]]


def transformed_batches(
    batches: Generator[Unread, None, None], decoding: Decoding, plan: Plan, epoch: int
) -> Generator[Any, None, None]:
    """Yield each batch's results, stacked. Work goes on for up to `prefetch` batches beyond it."""
    seed, threads = plan.key(epoch), plan.threads
    length = min(-(-plan.batch_size // (2 * threads)), _MOST_ROWS_A_JOB)

    def run(job: tuple[Unread, int]) -> tuple[list[Any], bool]:
        (size, read), start = job
        examples = read(slice(start, start + length))
        return [_apply(decoding, each, seed) for each in examples], start + length >= size

    jobs = ((batch, start) for batch in batches for start in range(0, batch.size or 1, length))
    jobs_ahead = max(decoding.prefetch * -(-plan.batch_size // length), threads)
    examples: list[Any] = []
    # What a batch that has lost all its records looks like, as far as that is known.
    model: Any = {}
    with closing(batches), closing(ordered_map(run, jobs, threads, ahead=jobs_ahead)) as results:
        for found, ends_batch in results:
            for result in found:
                if decoding.on_damage is not None and isinstance(result, Damage):
                    decoding.on_damage(result)
                else:
                    examples.append(model := result)
            if ends_batch:
                yield _stack_and_clear(examples, model)


def _stack_and_clear(examples: list[Any], model: Any) -> Any:
    batch = stack(examples) if examples else map_leaves(_no_rows, stack([model]))
    examples.clear()
    return batch


def _no_rows(leaf: Any) -> Any:
    return leaf[:0] if hasattr(leaf, "__getitem__") else []


def _apply(decoding: Decoding, example: Example | Damage, seed: int) -> Any:
    if isinstance(example, Damage):
        return example
    if decoding.transform is None:
        return example.value
    try:
        return decoding.transform(example.value, _generator((seed, *example.identity)))
    except Exception as error:
        origin = f"in the transform of {example.path}: record {example.record}"
        if isinstance(error, StopIteration):  # It would pass for the end of the epoch.
            raise RuntimeError(f"StopIteration {origin}") from error
        _add_origin(error, origin)
        raise


def _add_origin(error: Exception, origin: str) -> None:
    """Keep the error's class, and put `origin` in its message if that is plain text."""
    if error.args == (str(error),):
        error.args = (f"{error} ({origin})",)
    if origin not in str(error):
        # This is `add_note`, which Python 3.10 lacks.
        vars(error).setdefault("__notes__", []).append(origin)


def _generator(identity: tuple[int, ...]) -> np.random.Generator:
    digest = hashlib.blake2b(repr(identity).encode(), digest_size=32).digest()
    return np.random.Generator(np.random.PCG64(_seed_class()(digest)))


@functools.cache
def _seed_class() -> Any:
    """Define the class on first use, since importing `numpy.random` takes a while."""

    class Seed(np.random.bit_generator.ISpawnableSeedSequence):
        """A hash needs no more mixing, which is most of the cost of `default_rng`."""

        def __init__(self, digest: bytes) -> None:
            self._digest = digest

        def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
            return np.frombuffer(self._digest, dtype, n_words)

        def spawn(self, n_children: int) -> Any:
            return self._sequence.spawn(n_children)

        def __reduce__(self) -> Any:
            return self._sequence.__reduce__()

        @functools.cached_property
        def _sequence(self) -> np.random.SeedSequence:
            return np.random.SeedSequence(int.from_bytes(self._digest, "little"))

    return Seed
