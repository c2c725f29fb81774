"""The work that a writer leaves to the pool, while its caller goes on."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property

from tfrio import _core
from tfrio._arguments import thread_count
from tfrio._arrays import Array
from tfrio._compression import TFRecordOptions
from tfrio._pool import JobQueue
from tfrio._storage import OutputFile
from tfrio._write.deflate import Piece, deflate

_JOBS_PER_THREAD = 2
# The system lets one thread write to a file, and another keeps it busy.
_MOST_THREADS_IF_PLAIN = 2


class Backlog:
    """Jobs are finished in order on the caller's thread, which is where their errors are raised."""

    def __init__(self, threads: int | None, options: TFRecordOptions) -> None:
        self._stated = None if threads is None else thread_count(threads)
        self._is_plain = not options.compression_type
        # Counting the cores takes as long as writing a small file, so it waits for a second job.
        self._queue = JobQueue(self._stated or _MOST_THREADS_IF_PLAIN)
        # For each job, the file that it writes to, if any, and the step that finishes it.
        self._pending: deque[tuple[OutputFile | None, Callable[[], object]]] = deque()
        self._jobs = 0
        # Between writes, the helpers encode batches. Compressing leaves them no time for that.
        self.encoders = _core.JobQueue()
        self.encoding_threads = self._queue.threads if self._is_plain else 1

    @cached_property
    def most_threads(self) -> int:
        """How many threads may work for this writer."""
        try:
            return thread_count(self._stated)
        except RuntimeError:  # Counting the cores imports a module that an exiting Python refuses.
            return 1

    def deflate(self, piece: Piece, then: Callable[[Piece, bytes], object]) -> None:
        queue = self._queue
        queue.submit(deflate, piece)
        self._add(None, lambda: then(piece, queue.next()))

    def append(
        self, output: OutputFile, parts: Sequence[Array], then: Callable[[], object]
    ) -> None:
        """Write `parts`. A regular file needs no GIL, so the caller may run Python."""
        while any(output is other for other, _ in self._pending):
            self._finish_oldest()
        if (descriptor := output.descriptor()) is None:
            output.writelines(part.data for part in parts)
            self._ask_for_help()
            then()
            return
        queue = self._queue

        def finish() -> None:
            if error := _core.await_append(queue):
                raise OSError(error, os.strerror(error), output.file.name)
            then()

        _core.submit_append(queue, descriptor, parts)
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
        self._ask_for_help()
        is_alone = self._queue.threads == 1
        while len(self._pending) > (0 if is_alone else _JOBS_PER_THREAD * self._queue.threads):
            self._finish_oldest()

    def _ask_for_help(self) -> None:
        """Each job but the first is worth another thread, so a small file starts none."""
        if self._jobs == 1:
            limit = self._queue.threads if self._is_plain else self.most_threads
            self._queue.threads = min(limit, self.most_threads)
        if 0 < self._jobs < self._queue.threads:
            self._queue.start(self._jobs)
            self._queue.lend(self.encoders)
        self._jobs += 1

    def _finish_oldest(self) -> None:
        self._pending.popleft()[1]()
