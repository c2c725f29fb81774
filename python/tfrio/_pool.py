"""The one pool of threads. It gives results in the order of their jobs."""

from __future__ import annotations

import atexit
import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeVar

from tfrio import _core
from tfrio._core import is_stopping, is_worker

__all__ = ["Pool", "is_stopping", "is_worker", "ordered_map", "run_pipeline"]

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_BYTES_AHEAD = 32 << 20
# A stopped worker ends with the job in hand. One that is blocked must not hang the caller.
_SECONDS_TO_STOP = 1.0


class Pool(_core.Pool):
    """The caller is one of `threads`, and runs jobs while it waits. The others end at `close`."""

    def __init__(self, threads: int, name: str = "tfrio-worker") -> None:
        super().__init__()
        self._name = name
        self._most_workers = threads - 1
        self._workers: list[threading.Thread] = []

    def start(self, workers: int | None = None) -> None:
        """See to it that all workers, or so many, are running."""
        wanted = self._most_workers if workers is None else min(workers, self._most_workers)
        # Where the system or an exiting Python refuses a thread, the others do its work.
        with contextlib.suppress(RuntimeError):
            while len(self._workers) < wanted:
                self.expect_workers()
                worker = threading.Thread(target=self.work, name=self._name, daemon=True)
                worker.start()
                self._workers.append(worker)
                _running.add(self)

    def close(self) -> None:
        self.stop()
        workers, self._workers, self._most_workers = self._workers, [], 0
        # A generator can be closed so late in Python's exit that this module's names are gone.
        if not workers:
            return
        _running.discard(self)
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for worker in workers:
            # The garbage collector may close a pool on one of its own workers.
            if worker is not threading.current_thread():
                worker.join(deadline - time.monotonic())


def ordered_map(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    threads: int,
    *,
    ahead: int | None = None,
    size: Callable[[_Item], int] | None = None,
) -> Generator[_Result, None, None]:
    """Yield `function` of each item, in order. An error comes in its item's place.

    The caller's thread draws the items, up to `ahead` of them (by default `threads`) beyond the
    result that it holds. With `size`, it draws no further once two of them come to 32 MiB.
    """
    if threads == 1:
        # Not `map`, which would take a StopIteration from `function` for the end.
        yield from (function(item) for item in items)
        return
    most = threads if ahead is None else ahead
    sizes: deque[int] = deque()
    remaining = iter(items)
    failure: Exception | None = None
    pool = Pool(threads)
    try:
        while True:
            try:
                item = next(remaining)
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            sizes.append(size(item) if size else 0)
            pool.submit(function, item)
            del item
            pool.start(len(sizes) - 1)
            while len(sizes) > most or (len(sizes) > 2 and sum(sizes) > _MOST_BYTES_AHEAD):
                sizes.popleft()
                yield pool.next()
        for _ in sizes:
            yield pool.next()
        if failure is not None:
            raise failure
    finally:
        pool.close()
        # An error's traceback holds this frame, and must not hold the pending results through it.
        del pool, failure


def run_pipeline(
    feed: _core.Feed,
    schema: _core.Schema | None,
    threads: int,
    prefetch: int = 2,
    *,
    locates: bool = False,
) -> Generator[Any, None, None]:
    """Yield the batches of `feed`. With no schema, each is an object array of records' bytes.

    With `locates`, yield `(batch, paths, numbers)`, which say where each record is from.
    """
    pool = Pool(threads, "tfrio-reader")
    reader = _core.BatchReader(pool, feed, schema, threads > 1, prefetch, locates)
    try:
        pool.start()
        yield from reader
    finally:
        pool.close()
        # An error's traceback holds this frame, and must not hold the files open through it.
        del pool, reader, feed


_running: set[Pool] = set()


@atexit.register
def _close_all() -> None:
    pools = list(_running)
    for pool in pools:
        pool.stop()
    for pool in pools:
        pool.close()


os.register_at_fork(after_in_child=_running.clear)
