"""The process of one peer: `python -m benchmarks.worker MODULE`. It answers pickled requests."""

from __future__ import annotations

import gc
import importlib
import os
import pickle
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.task import Reading, Task
from benchmarks.values import fingerprints


class Worker:
    def __init__(self, module: str) -> None:
        self._module = module
        self._peer: Any = None
        self._run: Callable[[], Any] = int
        self._output = Path()

    def load(self) -> dict[str, str] | None:
        """Import the peer and return its versions, or None if it is not installed."""
        try:
            self._peer = importlib.import_module(f"benchmarks.peers.{self._module}")
        except ModuleNotFoundError:
            return None
        # No peer should pay, in every garbage collection, for the size of what it imports.
        gc.freeze()
        return dict(self._peer.VERSIONS)

    def prepare(self, task: Task) -> None:
        self.release()
        self._run = getattr(self._peer, task.operation)(task)
        self._output = Path(task.output)

    def release(self) -> None:
        """Drop the task's input and threads, so that they do not weigh on the next peer."""
        self._run = int
        gc.collect()

    def time(self) -> tuple[float, int | None]:
        """Run the task. Return the seconds that it took and, if it reads, the records seen."""
        self._output.unlink(missing_ok=True)
        run = self._run.ready() if isinstance(self._run, Reading) else self._run
        start = time.perf_counter()
        records = run()
        return time.perf_counter() - start, records

    def fingerprints(self) -> list[bytes]:
        assert isinstance(self._run, Reading)
        return fingerprints(self._run.rows())

    def time_checksum(self, data: bytes, calls: int) -> tuple[float, int]:
        names = {"checksum": self._peer.checksum, "data": data}
        seconds = timeit.timeit("checksum(data)", globals=names, number=calls)
        return seconds, self._peer.checksum(data)


def main() -> None:
    # Libraries print; the answers get a descriptor to themselves.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    worker = Worker(sys.argv[1])
    answer: tuple[str | None, Any]
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        method, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = None, getattr(worker, method)(*arguments)
        except Exception as error:
            answer = f"{type(error).__name__}: {error}", None
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    main()
