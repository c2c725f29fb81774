"""What a job is given to measure with."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import pickle
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.data import Data
from benchmarks.processes import PeerError, Peers, output_of
from benchmarks.results import Measurement, Table
from benchmarks.workloads import WORKLOADS


class Call:
    """A module-level function and its arguments, to run in the process of one of `PEERS`."""

    def __init__(self, peer: str, function: Callable[..., Any], *arguments: object) -> None:
        self.peer = peer
        self.function = functools.partial(function, *arguments)


@dataclass
class Bench:
    peers: Peers
    # A folder for the job's files.
    scratch: Path
    workloads: Sequence[str]
    scale: float
    seconds: float
    repeats: int
    failures: list[str] = field(default_factory=list)

    def scaled(self, count: int, least: int = 8) -> int:
        """Return `count` as `--scale` or `--tiny` would have it."""
        return max(round(count * self.scale), least)

    def has(self, module: str) -> bool:
        """Tell whether a module is installed. If not, the report names it."""
        if not (found := importlib.util.find_spec(module)):
            self.peers.missing.append(module)
        return bool(found)

    def each_workload(self, names: Collection[str] = WORKLOADS) -> Iterator[tuple[str, Data]]:
        """Yield those of the workloads that were asked for. One's files are on disk at a time."""
        for name in self.workloads:
            if name in names:
                with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
                    yield name, Data(WORKLOADS[name], self.scale, Path(folder))

    def race(self, table: Table, column: str, sides: Mapping[str, Call]) -> None:
        """Time the sides in turns, and add their rates to a column of the table.

        A side's function sets up, untimed, and returns a function that does one pass and returns
        the amount done. The rate is that amount a second. Absent peers are left out.
        """
        peers = {label: self.peers.get(call.peer) for label, call in sides.items()}
        present = {label: peer for label, peer in peers.items() if peer}
        rates: dict[str, list[float]] = {label: [] for label in present}
        for _ in range(self.repeats):
            for label in list(rates):
                earlier = rates.pop(label)
                with self.noting_failure(f"{column}: {table.name}: {label}"):
                    rate = present[label].call("rate", label, sides[label].function, self.seconds)
                    rates[label] = [*earlier, rate]
        for label, samples in rates.items():
            table.add(label, column, Measurement(sorted(samples, reverse=True)))
        self.peers.tidy()

    def once(self, call: Call, under: Sequence[str] = ()) -> Any:
        """Run a call in a fresh process, started by the command `under`, and return its result.

        Ask `peers.get` first about a peer that may be absent.
        """
        request, answer = self.scratch / "call.pickle", self.scratch / "answer.pickle"
        request.write_bytes(pickle.dumps(call.function))
        answer.unlink(missing_ok=True)
        python, environment = self.peers.interpreter(call.peer)
        try:
            output_of([*under, python, "-m", "benchmarks.fresh", request, answer], environment)
        except PeerError:
            # py-spy can fail after its work is done, when it finds that its child has ended.
            if not (under and answer.exists()):
                raise
        return pickle.loads(answer.read_bytes())

    @contextlib.contextmanager
    def noting_failure(self, name: str) -> Iterator[None]:
        """Let a peer's failure cost only its own figure."""
        try:
            yield
        except PeerError as error:
            self.failures.append(f"{name}: {error}")
            print(f"FAILED {self.failures[-1]}", file=sys.stderr)
