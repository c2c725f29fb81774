"""The orders in which a dataset yields its elements. Nothing here looks inside one."""

from __future__ import annotations

import itertools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import gt
from random import Random
from typing import Any, TypeVar

_T = TypeVar("_T")
_END: Any = object()


def shuffled(items: Iterable[_T], buffer_size: int, random: Random) -> Iterator[_T]:
    iterator = iter(items)
    buffer = list(itertools.islice(iterator, min(buffer_size - 1, sys.maxsize)))
    # The numbers that `randrange` would give, without a call of Python code for each.
    bits = map(random.getrandbits, itertools.repeat(buffer_size.bit_length()))
    buffer.append(_END)
    for item, chosen in zip(iterator, filter(partial(gt, buffer_size), bits), strict=False):
        buffer[-1] = item
        yield buffer[chosen]
        buffer[chosen] = item
    buffer.pop()
    random.shuffle(buffer)
    yield from buffer


def repeated(items: Callable[[], Iterable[_T]], times: int | None) -> Iterator[_T]:
    for _ in itertools.count() if times is None else range(times):
        item = _END
        for item in items():
            yield item
        if item is _END and times is None:
            return  # Repeating nothing for ever would hang.


def grouped(items: Iterable[_T], size: int, drop_remainder: bool) -> Iterator[list[_T]]:
    iterator = iter(items)
    least = size if drop_remainder else 1
    while len(group := list(itertools.islice(iterator, size))) >= least:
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
