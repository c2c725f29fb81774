"""One long-lived process for each peer, started on first use."""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.environments import ROOT, python_for

# The module in `benchmarks.peers` that each peer's process imports.
PEERS = {
    "tfrio": "tfrio_numpy",
    "tfrio-arrow": "tfrio_arrow",
    "tfrio-torch": "tfrio_torch",
    "release": "tfrio_numpy",
    "release-arrow": "tfrio_arrow",
    "release-torch": "tfrio_torch",
    "plain": "plain",
    "tensorflow": "tensorflow_io",
    "tfrecord": "tfrecord_package",
    "tfrecord-lite": "lite",
    "tfx-bsl": "tfx",
    "dali": "dali",
}


def package_of(peer: str) -> str:
    """Return the name by which `--peers` chooses a peer."""
    return peer.removesuffix("-torch").removesuffix("-arrow")


class PeerError(Exception):
    """A peer failed, or gave wrong values."""


def output_of(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise PeerError(done.stderr.strip()[-300:])
    return done.stdout


class Peer:
    def __init__(
        self, name: str, python: str, log: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        self._log = log
        with open(log, "wb") as errors:
            self._process = subprocess.Popen(
                [python, "-m", "benchmarks.worker", PEERS[name]],
                cwd=ROOT,
                env=environment,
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

    def close(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=10)
        self._process.kill()
        self._process.wait()


class Peers:
    """The packages that were `wanted`, as far as they are installed."""

    def __init__(
        self, wanted: set[str], environments: Path, release: Path | None, scratch: Path
    ) -> None:
        self.versions: dict[str, str] = {}
        self.missing: list[str] = []
        self._wanted = wanted | {"release"} if release else wanted
        self._environments = environments
        self._release = release
        self._scratch = scratch
        self._started: dict[str, Peer | None] = {}

    def get(self, name: str) -> Peer | None:
        if package_of(name) in self._wanted and name not in self._started:
            self._started[name] = None
            self._started[name] = self._start(name)
        return self._started.get(name)

    def interpreter(self, name: str) -> tuple[str, dict[str, str]]:
        """Return the Python that runs a peer, and its environment variables."""
        environment = {"TF_CPP_MIN_LOG_LEVEL": "2"} | os.environ
        if package_of(name) == "release":
            environment["PYTHONPATH"] = str(self._release)
        return python_for(name, self._environments), environment

    def tidy(self) -> None:
        """Have every process drop its inputs and threads, so that they weigh on no later job."""
        for peer in filter(None, self._started.values()):
            # One that has died was reported when it did.
            with contextlib.suppress(PeerError):
                peer.call("tidy")

    def close(self) -> None:
        for peer in filter(None, self._started.values()):
            peer.close()

    def _start(self, name: str) -> Peer | None:
        is_release = package_of(name) == "release"
        if is_release and not (self._release and (self._release / "tfrio").is_dir()):
            self.missing.append("release")
            return None
        python, environment = self.interpreter(name)
        with contextlib.ExitStack() as unless_ready:
            peer = Peer(name, python, self._scratch / f"{name}.log", environment)
            unless_ready.callback(peer.close)
            if (versions := peer.call("load")) is None:
                self.missing.append(name)
                return None
            if is_release:
                peer.call("check_origin", "tfrio", self._release)
            else:
                self.versions |= versions
            unless_ready.pop_all()
        return peer
