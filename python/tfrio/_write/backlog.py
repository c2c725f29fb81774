"""The work that a writer leaves to the pool, while its caller goes on."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable

from tfrio import _core
from tfrio._arguments import thread_count
from tfrio._arrays import Array
from tfrio._compression import TFRecordOptions
from tfrio._pool import JobQueue
from tfrio._storage import OutputFile
from tfrio._write.deflate import Piece, deflate

_JOBS_PER_THREAD = 2


class Backlog:
    """Jobs are finished in order on the caller's thread, which is where their errors are raised."""

    def __init__(self, threads: int | None, options: TFRecordOptions) -> None:
        self._is_plain = not options.compression_type
        # One thread encodes, and the system lets one write to a file.
        self._threads = thread_count(threads, most=2 if self._is_plain else 8)
        self._queue = JobQueue(self._threads)
        # For each job, the file that it writes to, if any, and the step that finishes it.
        self._pending: deque[tuple[OutputFile | None, Callable[[], object]]] = deque()
        self._jobs = 0

    def deflate(self, piece: Piece, then: Callable[[Piece, bytes], object]) -> None:
        queue = self._queue
        queue.submit(deflate, piece)
        self._add(None, lambda: then(piece, queue.next()))

    def append(
        self, output: OutputFile, head: bytes, block: Array, then: Callable[[], object]
    ) -> None:
        """Write `head` and `block`. A regular file needs no GIL, so the caller may run Python."""
        while any(output is other for other, _ in self._pending):
            self._finish_oldest()
        if (descriptor := output.descriptor()) is None:
            output.writelines([head, block.data])
            then()
            return
        queue = self._queue

        def finish() -> None:
            if error := _core.await_append(queue):
                raise OSError(error, os.strerror(error), output.file.name)
            then()

        _core.submit_append(queue, descriptor, head, block.data)
        self._add(output, finish)

    def wait(self) -> None:
        while self._pending:
            self._finish_oldest()

    def close(self) -> None:
        """End the threads, and drop what is pending. Only then may the outputs be closed."""
        while self._is_plain and len(self._queue):
            _core.await_append(self._queue)
        self._queue.close()
        self._queue = JobQueue(1)
        self._pending.clear()

    def _add(self, output: OutputFile | None, finish: Callable[[], object]) -> None:
        self._pending.append((output, finish))
        self._jobs += 1
        if self._threads == 1:
            self.wait()
            return
        self._queue.start(self._jobs - 1)
        while len(self._pending) > _JOBS_PER_THREAD * self._threads:
            self._finish_oldest()

    def _finish_oldest(self) -> None:
        self._pending.popleft()[1]()
