"""Running the chosen jobs, one workload at a time so that only its files are on disk."""

from __future__ import annotations

import contextlib
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import probes
from benchmarks.data import Data
from benchmarks.jobs import JOBS, SWEPT, Job, Side
from benchmarks.processes import Peer, PeerError, Peers
from benchmarks.results import Table
from benchmarks.task import Task
from benchmarks.timing import Timing
from benchmarks.workloads import WORKLOADS

TITLES_AND_UNITS = {
    **{name: (job.title, "thousands of records a second") for name, job in JOBS.items()},
    "memory": ("Peak memory", "MB above the start"),
    "gil": ("Time that holds the GIL", "percent"),
    "crc32c": ("CRC32C", "GB a second"),
    "import": ("Importing", "time and resident memory"),
}


@dataclass
class Suite:
    jobs: Sequence[str]
    workloads: Sequence[str]
    peers: Peers
    scratch: Path
    scale: float
    seconds: float
    repeats: int
    tables: dict[str, Table] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def run(self) -> None:
        for name, (title, unit) in TITLES_AND_UNITS.items():
            if name in self.jobs:
                self.tables[name] = Table(name, title, unit)
        for workload in self.workloads:
            with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
                data = Data(WORKLOADS[workload], self.scale, Path(folder), self._run_tensorflow)
                self._run_workload(workload, data)
        if table := self.tables.get("crc32c"):
            with self._step("crc32c"):
                probes.checksums(table, self.peers, self.seconds, self.repeats)
        if table := self.tables.get("import"):
            with self._step("import"):
                probes.imports(table, self.repeats)
        if table := self.tables.get("memory"):
            table.verdicts += probes.memory_verdicts(table)
        for name in self.tables.keys() & JOBS.keys():
            for comparison in JOBS[name].comparisons:
                self.tables[name].verdicts += comparison.verdicts(self.tables[name])

    def _run_workload(self, workload: str, data: Data) -> None:
        for name, table in self.tables.items():
            if name in JOBS and workload in JOBS[name].workloads:
                with self._step(f"{workload}: {name}"):
                    self._run_job(JOBS[name], table, workload, data)
        if "memory" in self.tables and workload in SWEPT:
            with self._step(f"{workload}: memory"):
                probes.memory(self.tables["memory"], workload, data, self.scratch)
        if "gil" in self.tables and (py_spy := self._py_spy()):
            with self._step(f"{workload}: gil"):
                table, seconds = self.tables["gil"], 3 * self.seconds
                probes.gil(table, workload, data, self.scratch, py_spy, seconds)

    def _run_job(self, job: Job, table: Table, workload: str, data: Data) -> None:
        """The sides take turns, since a shared machine's speed drifts from second to second."""
        timings: dict[str, Timing] = {}
        for label, side in job.sides.items():
            with self._noting_failure(f"{workload}: {table.name}: {label}"):
                if workload in side.workloads and (peer := self._peer_for(side)):
                    timing = Timing(side, peer, data, self.seconds)
                    timing.calibrate()
                    timings[label] = timing
        for _ in range(self.repeats):
            for label in list(timings):
                with self._noting_failure(f"{workload}: {table.name}: {label}"):
                    timing = timings.pop(label)
                    timing.repeat()
                    timings[label] = timing
        for label, timing in timings.items():
            table.add(label, workload, timing.measurement())
            timing.peer.release()

    def _peer_for(self, side: Side) -> Peer | None:
        if side.layout.by_tensorflow and not self.peers.get("tensorflow"):
            return None
        return self.peers.get(side.peer)

    def _run_tensorflow(self, task: Task) -> None:
        peer = self.peers.get("tensorflow")
        assert peer
        peer.prepare(task)
        peer.call("time")

    def _py_spy(self) -> str | None:
        if not (path := probes.find_py_spy()) and "py-spy" not in self.peers.missing:
            self.peers.missing.append("py-spy")
        return path

    @contextlib.contextmanager
    def _step(self, name: str) -> Iterator[None]:
        """Report a step as it ends."""
        start = time.perf_counter()
        with self._noting_failure(name):
            yield
            print(f"{time.perf_counter() - start:5.1f} s  {name}", file=sys.stderr)

    @contextlib.contextmanager
    def _noting_failure(self, name: str) -> Iterator[None]:
        """A peer's failure costs only its own figure."""
        try:
            yield
        except PeerError as error:
            self.failures.append(f"{name}: {error}")
            print(f"FAILED {self.failures[-1]}", file=sys.stderr)
