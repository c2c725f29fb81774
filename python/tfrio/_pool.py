"""The life of the threads that read and decode batches ahead of the caller."""

from __future__ import annotations

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from tfrio import _core
from tfrio._files.pipes import dismiss

# A stopped worker ends with the batch in hand, unless a stream that cannot be polled blocks it.
# That one must not hang the caller: it ends when its read returns.
_SECONDS_TO_STOP = 5.0

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_running: dict[_core.BatchReader, list[threading.Thread]] = {}


def run_pipeline(
    feed: _core.Feed, schema: _core.Schema, threads: int, prefetch: int = 2
) -> Generator[Any, None, None]:
    """Yield the batches of `feed`. The caller is one of `threads`; the rest end when it stops."""
    reader = _core.BatchReader(feed, schema, threads - 1, prefetch)
    workers = _running[reader] = []
    try:
        for _ in range(threads - 1):
            worker = threading.Thread(target=reader.work, name="tfrio-reader", daemon=True)
            worker.start()
            workers.append(worker)
        yield from reader
    finally:
        _stop(reader)
        # An error's traceback holds this frame, and must not hold the files open through it.
        del reader, feed


def ordered_map(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    threads: int,
    *,
    ahead: int | None = None,
    size: Callable[[_Item], int] | None = None,
) -> Generator[_Result, None, None]:
    """Yield `function` of each item, in order. An error comes in its item's place, and ends it."""
    pending: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(threads, "tfrio") as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > (threads if ahead is None else ahead):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _stop(reader: _core.BatchReader) -> None:
    reader.stop()
    for worker in _running.pop(reader, ()):
        # The garbage collector may close the generator on one of its own workers.
        if worker is not threading.current_thread():
            dismiss(worker)
            worker.join(_SECONDS_TO_STOP)


@atexit.register
def _stop_all() -> None:
    for reader, workers in list(_running.items()):
        if workers:
            _stop(reader)


os.register_at_fork(after_in_child=_running.clear)
