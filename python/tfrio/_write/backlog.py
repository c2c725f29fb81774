"""The work that a writer leaves to the pool, while its caller goes on."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable
from functools import partial

from tfrio import _core
from tfrio._arguments import thread_count
from tfrio._arrays import Array
from tfrio._compression import TFRecordOptions
from tfrio._pool import Pool
from tfrio._storage import LocalOutput
from tfrio._write.deflate import Piece, deflate

_JOBS_PER_THREAD = 2
# A program may have a thousand writers open. Unless it asks for threads, only a few get any.
_MOST_HELPED = 4
_helped: set[int] = set()
os.register_at_fork(after_in_child=_helped.clear)


class Backlog:
    """Jobs are finished in order on the caller's thread, which is where their errors are raised."""

    def __init__(self, threads: int | None, options: TFRecordOptions) -> None:
        # One thread encodes, and the system lets one write to a file.
        self._threads = thread_count(threads, most=8 if options.compression_type else 2)
        self._has_asked = threads is not None
        self._pool = Pool(self._threads)
        # For each job, the file that it writes to, if any, and the step that finishes it.
        self._pending: deque[tuple[LocalOutput | None, Callable[[], object]]] = deque()
        self._jobs = 0

    def deflate(self, piece: Piece, then: Callable[[Piece, bytes], object]) -> None:
        pool = self._pool
        pool.submit(deflate, piece)
        self._add(None, lambda: then(piece, pool.next()))

    def append(self, output: LocalOutput, block: Array) -> None:
        """Write to a regular file. It needs no GIL, so it goes on while the caller runs Python."""
        while any(output is other for other, _ in self._pending):
            self._finish_oldest()
        _core.submit_append(self._pool, output.descriptor(), block.data)
        self._add(output, partial(_await_append, self._pool, output))

    def wait(self) -> None:
        while self._pending:
            self._finish_oldest()

    def close(self) -> None:
        """End the threads, and drop what is pending."""
        self._pool.close()
        self._pool = Pool(1)
        self._pending.clear()
        _helped.discard(id(self))

    def _add(self, output: LocalOutput | None, finish: Callable[[], object]) -> None:
        self._pending.append((output, finish))
        self._jobs += 1
        if self._threads == 1 or not self._may_have_help():
            self.wait()
            return
        self._pool.start(self._jobs - 1)
        while len(self._pending) > _JOBS_PER_THREAD * self._threads:
            self._finish_oldest()

    def _may_have_help(self) -> bool:
        if not self._has_asked and len(_helped) < _MOST_HELPED:
            _helped.add(id(self))
        return self._has_asked or id(self) in _helped

    def _finish_oldest(self) -> None:
        self._pending.popleft()[1]()


def _await_append(pool: Pool, output: LocalOutput) -> None:
    if error := _core.await_append(pool):
        raise OSError(error, os.strerror(error), output.file.name)
