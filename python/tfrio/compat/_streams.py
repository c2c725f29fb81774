"""The orders in which a dataset yields its elements. Nothing here looks inside one."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import Any, TypeVar

_T = TypeVar("_T")
_END: Any = object()


def shuffled(items: Iterable[_T], buffer_size: int, random: Random) -> Iterator[_T]:
    buffer: list[_T] = []
    for item in items:
        buffer.append(item)
        if len(buffer) == buffer_size:
            chosen = random.randrange(buffer_size)
            buffer[chosen], buffer[-1] = buffer[-1], buffer[chosen]
            yield buffer.pop()
    random.shuffle(buffer)
    yield from buffer


def repeated(items: Callable[[], Iterable[_T]], times: int | None) -> Iterator[_T]:
    for _ in itertools.count() if times is None else range(times):
        item = _END
        for item in items():
            yield item
        if item is _END and times is None:
            return  # Repeating nothing for ever would hang.


def grouped(items: Iterable[_T], size: int) -> Iterator[list[_T]]:
    iterator = iter(items)
    while group := list(itertools.islice(iterator, size)):
        yield group


def interleaved(sources: Iterator[Iterator[_T]], cycle: int, block: int) -> Iterator[_T]:
    """Take blocks in turn. As in TensorFlow, a spent source's place is filled on its next turn."""
    turns: deque[Iterator[_T] | None] = deque([None] * cycle)
    while turns:
        source = turns.popleft() or next(sources, None)
        if source is None:
            continue
        taken = 0
        for item in itertools.islice(source, block):
            taken += 1
            yield item
        turns.append(source if taken == block else None)


def prefetched(items: Iterable[_T], count: int) -> Iterator[_T]:
    """Advance `items` on one other thread, which ends when the caller stops."""
    iterator = iter(items)
    pool = ThreadPoolExecutor(1, "tfrio-prefetch")
    try:
        # The lead grows by one an item, so a vast `count` costs nothing on a short dataset.
        ahead = deque([pool.submit(next, iterator, _END)])
        while (item := ahead.popleft().result()) is not _END:
            for _ in range(min(2, count - len(ahead))):
                ahead.append(pool.submit(next, iterator, _END))
            yield item
    finally:
        # No waiting: the garbage collector may run this on the pool's own thread.
        pool.shutdown(wait=False, cancel_futures=True)
