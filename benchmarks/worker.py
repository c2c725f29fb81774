"""The process of one peer: `python -m benchmarks.worker MODULE`. It answers pickled requests."""

from __future__ import annotations

import gc
import importlib
import os
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.task import Reading, Task
from benchmarks.values import fingerprints


class Worker:
    def __init__(self, module: str) -> None:
        self._module = module
        self._peer: Any = None
        # The passes that are set up, by the name of their side or task.
        self._passes: dict[str, Callable[[], Any]] = {}

    def load(self) -> dict[str, str] | None:
        """Import the peer and return its versions, or None if it is not installed."""
        try:
            self._peer = importlib.import_module(f"benchmarks.peers.{self._module}")
        except ModuleNotFoundError:
            return None
        return dict(self._peer.VERSIONS)

    def check_origin(self, package: str, folder: Path) -> None:
        """An editable install comes before `PYTHONPATH`, and would be compared with itself."""
        if folder not in (origin := Path(sys.modules[package].__path__[0])).parents:
            raise ImportError(f"{package} was imported from {origin}, not from {folder}")

    def time(self, task: Task) -> tuple[float, int | None]:
        """Run a task. Return the seconds that it took and, if it reads, the records seen."""
        run = self._pass(repr(task), lambda: getattr(self._peer, task.operation)(task))
        Path(task.output).unlink(missing_ok=True)
        return _timed(run.ready() if isinstance(run, Reading) else run)

    def fingerprints(self, task: Task) -> list[bytes]:
        return fingerprints(getattr(self._peer, task.operation)(task).rows())

    def rate(self, label: str, set_up: Callable[[], Callable[[], float]], least: float) -> float:
        """Run passes for `least` seconds, and return the amount that they do in a second."""
        run, seconds, amount = self._pass(label, set_up), 0.0, 0.0
        while seconds < least:
            elapsed, done = _timed(run)
            seconds, amount = seconds + elapsed, amount + done
        return amount / seconds

    def tidy(self) -> None:
        if self._passes:
            self._passes.clear()
            gc.unfreeze()
            gc.collect()

    def _pass(self, name: str, set_up: Callable[[], Callable[[], Any]]) -> Callable[[], Any]:
        if name not in self._passes:
            run = set_up()
            run()  # A first pass pays for lazy imports and caches.
            # No peer should pay, in every garbage collection, for its imports and its input.
            gc.freeze()
            self._passes[name] = run
        return self._passes[name]


def _timed(run: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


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
