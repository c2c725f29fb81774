"""The process's one pool of threads, and the queues through which jobs reach it.

Whoever waits for a queue runs its jobs, and the pool only helps. So jobs may nest, and the work
gets done however busy the pool is.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from tfrio import _core
from tfrio._core import is_stopping, is_worker

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["JobQueue", "is_stopping", "is_worker", "ordered_map", "run_pipeline"]

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_BYTES_AHEAD = 32 << 20
# A stopped worker ends with the job in hand. One that is blocked must not hang the caller.
_SECONDS_TO_STOP = 1.0


class JobQueue(_core.JobQueue):
    """Runs jobs on up to `threads` threads, the caller's included, and gives results in order.

    Jobs that compute share the pool's threads. `waits` is for jobs that mostly block, as on a
    network: the pool grows by the threads that they need.
    """

    def __init__(self, threads: int, *, waits: bool = False) -> None:
        super().__init__()
        self.threads, self.waits = threads, waits
        self.helpers = 0
        self._pool: _Pool | None = None
        self._is_closed = False

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def start(self, helpers: int | None = None) -> None:
        """Ask the pool for all the helpers that `threads` allows, or for so many."""
        wanted = self.threads - 1 if helpers is None else min(helpers, self.threads - 1)
        if wanted <= self.helpers or self._is_closed:
            return
        with _lock:
            pool = self._pool = self._pool or _current_pool()
            self.use_pool(pool, wanted)
            new_threads = pool.enlist(self, wanted)
        # Where the system or an exiting Python refuses a thread, the others do its work.
        with contextlib.suppress(RuntimeError):
            for thread in new_threads:
                thread.start()

    def lend(self, other: _core.JobQueue) -> None:
        """Let the helpers that this queue has now serve `other` too. The pool does not grow."""
        if self._pool:
            other.use_pool(self._pool, self.helpers)

    def close(self) -> None:
        """Run no more jobs, and wait for those that are running."""
        self.stop()
        pool, self._pool, self._is_closed = self._pool, None, True
        # A generator can be closed so late in Python's exit that this module's names are gone.
        if pool is None or pool.is_inherited:
            return
        deadline = time.monotonic() + _SECONDS_TO_STOP
        try:
            self.await_helpers(_SECONDS_TO_STOP)
        finally:
            with _lock:
                dismissed = pool.release(self)
        for thread in dismissed:
            # The garbage collector may close a queue on one of the pool's own threads.
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join(deadline - time.monotonic())


class _Pool(_core.Pool):
    """It grows as queues ask, and ends with the last of them: an idle process has no threads."""

    def __init__(self) -> None:
        super().__init__()
        self.queues: set[JobQueue] = set()
        self.is_dismissed = self.is_inherited = False
        self._threads: list[threading.Thread] = []
        self._computing = self._waiting = self._widest = 0

    def enlist(self, queue: JobQueue, helpers: int) -> list[threading.Thread]:
        """Count a queue's helpers, and return the threads that must be started for them."""
        self.queues.add(queue)
        self._count(queue, helpers)
        # With several queues some caller is usually waiting, so its core can take a thread too.
        size = min(self._computing, self._widest) + self._waiting
        new = [
            threading.Thread(target=self.work, name="tfrio-worker", daemon=True)
            for _ in range(size - len(self._threads))
        ]
        self._threads += new
        return new

    def release(self, queue: JobQueue) -> list[threading.Thread]:
        """Forget a queue. If it was the last, dismiss the threads and return them."""
        self.queues.discard(queue)
        self._count(queue, 0)
        if self.queues:
            return []
        self.is_dismissed = True
        self.dismiss()
        dismissed, self._threads = self._threads, []
        return dismissed

    def _count(self, queue: JobQueue, helpers: int) -> None:
        more, queue.helpers = helpers - queue.helpers, helpers
        if queue.waits:
            self._waiting += more
        else:
            self._computing += more
            self._widest = max(self._widest, queue.threads)


def ordered_map(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    threads: int,
    *,
    ahead: int | None = None,
    size: Callable[[_Item], int] | None = None,
    prefetch: int = 2,
    waits: bool = False,
) -> Generator[_Result, None, None]:
    """Yield `function` of each item, in order. An error comes in its item's place.

    The caller's thread draws the items, up to `ahead` of them (by default `threads`) beyond the
    result that it holds. `size` gives the bytes that an item's job holds: beyond `prefetch` items,
    more are drawn only while they come to 32 MiB. For `waits`, see `JobQueue`.
    """
    if threads == 1:
        # Not `map`, which would take a StopIteration from `function` for the end.
        yield from (function(item) for item in items)
        return
    most = threads if ahead is None else ahead
    sizes: deque[int] = deque()
    held = 0
    remaining = iter(items)
    failure: Exception | None = None
    queue = JobQueue(threads, waits=waits)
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
            held += sizes[-1]
            queue.submit(function, item)
            del item
            queue.start(len(sizes) - 1)
            while len(sizes) > most or (len(sizes) > prefetch and held > _MOST_BYTES_AHEAD):
                held -= sizes.popleft()
                yield queue.next()
        for _ in sizes:
            yield queue.next()
        if failure is not None:
            raise failure
    finally:
        queue.close()
        # An error's traceback holds this frame, and must not hold the pending results through it.
        del queue, failure


def run_pipeline(
    feed: _core.Feed,
    schema: _core.Schema | None,
    threads: int,
    prefetch: int = 2,
    *,
    locates: bool = False,
) -> Generator[Any, None, None]:
    """Yield the batches of `feed`. With no schema, each is an object array of records' bytes.

    With `locates`, yield `(batch, rows, origins)`, as `_core.BatchReader` describes.
    """
    queue = JobQueue(threads)
    reader = _core.BatchReader(queue, feed, schema, threads > 1, prefetch, locates)
    try:
        queue.start()
        yield from reader
    finally:
        queue.close()
        # An error's traceback holds this frame, and must not hold the files open through it.
        del queue, reader, feed


# Reentrant, since the garbage collector can close a queue at any line.
_lock = threading.RLock()
_pool = _Pool()


def _current_pool() -> _Pool:
    global _pool
    if _pool.is_dismissed:
        _pool = _Pool()
    return _pool


@atexit.register
def _close_all() -> None:
    queues = list(_pool.queues)
    for queue in queues:
        queue.stop()
    for queue in queues:
        queue.close()


def _replace_inherited_pool() -> None:
    """A forked child has none of the threads, and their locks may be held."""
    global _lock, _pool
    _pool.is_inherited = True
    _lock, _pool = threading.RLock(), _Pool()


os.register_at_fork(after_in_child=_replace_inherited_pool)
