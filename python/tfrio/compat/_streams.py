"""The orders in which a dataset yields its elements. Nothing here looks inside one.

As in TensorFlow, an iterator that has raised goes on with its next element, which `ignore_errors`
relies on. `map`, `zip` and `chain` do so, but generators and `islice` end at their first error.
"""

from __future__ import annotations

import itertools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from operator import gt, length_hint, not_
from random import Random
from typing import Any, TypeVar

_T = TypeVar("_T")
_END: Any = object()


def resumable(generate: Callable[[], Iterable[_T]]) -> Iterator[_T]:
    """Yield from `generate()`, and call it again after an error: its state must lie outside."""
    is_finished = False

    def attempt() -> Iterator[_T]:
        nonlocal is_finished
        yield from generate()
        is_finished = True

    def attempts() -> Iterator[Iterator[_T]]:
        while not is_finished:
            yield attempt()

    return itertools.chain.from_iterable(attempts())


def flattened(sources: Iterator[Iterable[_T]]) -> Iterator[_T]:
    def failing(error: BaseException) -> Iterator[_T]:
        yield from ()
        raise error

    # `chain` goes on after an error in a source, but not after one in getting a source.
    def sources_or_errors() -> Iterator[Iterable[_T]]:
        while True:
            try:
                source = iter(next(sources))
            except StopIteration:
                return
            except Exception as error:
                source = failing(error)
            yield source

    return itertools.chain.from_iterable(sources_or_errors())


def shuffled(items: Iterable[_T], buffer_size: int, random: Random) -> Iterator[_T]:
    iterator, held = iter(items), min(buffer_size - 1, sys.maxsize)
    buffer: list[_T] = []
    # The numbers that `randrange` would give, without a call of Python code for each.
    bits = map(random.getrandbits, itertools.repeat(buffer_size.bit_length()))

    def generate() -> Iterator[_T]:
        buffer.extend(itertools.islice(iterator, held - len(buffer)))
        for item, chosen in zip(iterator, filter(partial(gt, buffer_size), bits), strict=False):
            if chosen < held:
                item, buffer[chosen] = buffer[chosen], item
            yield item
        random.shuffle(buffer)
        yield from buffer

    return resumable(generate)


def repeated(items: Callable[[], Iterable[_T]], times: int | None) -> Iterator[_T]:
    def passes(iterator: Iterator[_T]) -> Iterator[Iterable[_T]]:
        for number in itertools.count(1):
            unused = itertools.repeat(True, 1)
            yield itertools.compress(taken(iterator, 1), unused)
            yield iterator
            # Repeating nothing for ever would hang.
            if number == times or (times is None and length_hint(unused)):
                return
            iterator = iter(items())

    return iter(()) if times == 0 else flattened(passes(iter(items())))


def taken(items: Iterable[_T], count: int) -> Iterator[_T]:
    # `compress` uses up one of `left` for each item, with no call of Python code.
    iterator, left = iter(items), itertools.repeat(True, count)
    return resumable(
        lambda: itertools.compress(itertools.islice(iterator, length_hint(left)), left)
    )


def strided(items: Iterable[_T], start: int, step: int) -> Iterator[_T]:
    is_kept = itertools.cycle(map(not_, range(step)))
    return itertools.compress(items, itertools.chain(itertools.repeat(False, start), is_kept))


def grouped(items: Iterable[_T], size: int, drop_remainder: bool) -> Iterator[list[_T]]:
    iterator, least = iter(items), size if drop_remainder else 1
    group: list[_T] = []

    def generate() -> Iterator[list[_T]]:
        nonlocal group
        while True:
            group.extend(itertools.islice(iterator, size - len(group)))
            if len(group) < least:
                return
            yield group
            group = []

    return resumable(generate)


def interleaved(sources: Iterator[Iterator[_T]], cycle: int, block: int) -> Iterator[_T]:
    """Take blocks in turn. As in TensorFlow, a spent source's place is filled on its next turn."""
    turns: deque[Iterator[_T] | None] = deque([None] * cycle)

    def generate() -> Iterator[_T]:
        while turns:
            source = turns[0] = turns[0] or next(sources, None)
            if source is not None:
                count = 0
                for item in itertools.islice(source, block):
                    count += 1
                    yield item
                turns.append(source if count == block else None)
            turns.popleft()

    return resumable(generate)


def prefetched(items: Iterable[_T], count: int) -> Iterator[_T]:
    """Advance `items` on one other thread, which ends when the caller stops."""

    def futures(iterator: Iterator[_T]) -> Iterator[Future[_T]]:
        pool = ThreadPoolExecutor(1, "tfrio-prefetch")
        try:
            # The lead grows by one an item, so a vast `count` costs nothing on a short dataset.
            ahead = deque([pool.submit(next, iterator, _END)])
            while (future := ahead.popleft()).exception() or future.result() is not _END:
                for _ in range(min(2, count - len(ahead))):
                    ahead.append(pool.submit(next, iterator, _END))
                yield future
        finally:
            # No waiting: the garbage collector may run this on the pool's own thread.
            pool.shutdown(wait=False, cancel_futures=True)

    return map(Future.result, futures(iter(items)))
