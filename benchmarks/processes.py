"""One long-lived process for each peer, started on first use."""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
from pathlib import Path
from typing import Any

from benchmarks.environments import python_for
from benchmarks.task import Task

ROOT = Path(__file__).parent.parent

# The module in `benchmarks.peers` that each peer's process imports.
PEERS = {
    "tfrio": "tfrio_numpy",
    "tfrio-arrow": "tfrio_arrow",
    "tfrio-torch": "tfrio_torch",
    "plain": "plain",
    "tensorflow": "tensorflow_io",
    "tfrecord": "tfrecord_package",
    "tfrecord-lite": "lite",
    "tfx-bsl": "tfx",
    "dali": "dali",
    "crc32c": "crc32c_package",
    "google-crc32c": "google_crc32c_package",
}


class PeerError(Exception):
    """A peer failed, or gave wrong values."""


class Peer:
    def __init__(self, name: str, python: str, log: Path) -> None:
        self._log = log
        self._task: Task | None = None
        with open(log, "wb") as errors:
            self._process = subprocess.Popen(
                [python, "-m", "benchmarks.worker", PEERS[name]],
                cwd=ROOT,
                env={"TF_CPP_MIN_LOG_LEVEL": "2"} | os.environ,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )

    def call(self, method: str, *arguments: object) -> Any:
        """Call a method of the process's `Worker`."""
        assert self._process.stdin
        assert self._process.stdout
        try:
            pickle.dump((method, arguments), self._process.stdin)
            self._process.stdin.flush()
            error, result = pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError):
            last_words = self._log.read_text(errors="replace")[-300:].strip()
            error = f"its process ended with status {self._process.wait()}: {last_words}"
        if error:
            raise PeerError(error)
        return result

    def prepare(self, task: Task) -> bool:
        """Make `task` the one to be timed, and tell whether it was not already."""
        if task == self._task:
            return False
        self._task = None
        self.call("prepare", task)
        self._task = task
        return True

    def release(self) -> None:
        self._task = None
        self.call("release")

    def close(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=10)
        self._process.kill()
        self._process.wait()


class Peers:
    """The peers that were `wanted`, as far as they are installed."""

    def __init__(self, wanted: set[str], environments: Path, scratch: Path) -> None:
        self.versions: dict[str, str] = {}
        self.missing: list[str] = []
        self._wanted = wanted
        self._environments = environments
        self._scratch = scratch
        self._running: dict[str, Peer] = {}

    def get(self, name: str) -> Peer | None:
        if name not in self._wanted or name in self.missing:
            return None
        if name not in self._running:
            python = python_for(name, self._environments)
            peer = Peer(name, python, self._scratch / f"{name}.log")
            versions = None
            try:
                versions = peer.call("load")
            finally:
                if versions is None:
                    self.missing.append(name)
                    peer.close()
            if versions is None:
                return None
            self.versions |= versions
            self._running[name] = peer
        return self._running[name]

    def close(self) -> None:
        for peer in self._running.values():
            peer.close()
