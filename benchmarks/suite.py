"""Running the chosen jobs."""

from __future__ import annotations

import contextlib
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from benchmarks import tables
from benchmarks.bench import Bench
from benchmarks.data import Data
from benchmarks.jobs import JOBS, Side, released
from benchmarks.results import Table
from benchmarks.timing import Timing

_MODULES = tables.modules()
TITLES_AND_UNITS = {
    **{name: (job.title, "thousands of records a second") for name, job in JOBS.items()},
    **{name: (module.TITLE, module.UNIT) for name, module in _MODULES.items()},
}
# What the README quotes.
DEFAULT_JOBS = ("drop-in", "read", "shuffle", "jpeg", "write", "write-shards")


def fill(chosen: Mapping[str, Table], bench: Bench) -> None:
    """Run each table's job. Those of `JOBS` share a workload's files."""
    jobs = {name: JOBS[name] for name in chosen if name in JOBS}
    for workload, data in bench.each_workload() if jobs else ():
        for name, job in jobs.items():
            if workload in job.workloads:
                with _step(bench, f"{workload}: {name}"):
                    _time_sides(bench, job.sides, chosen[name], workload, data)
    for name, table in chosen.items():
        if name in jobs:
            for label in jobs[name].ours:
                table.compare(label, *jobs[name].theirs, released(label))
        else:
            with _step(bench, name), tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
                _MODULES[name].run(replace(bench, scratch=Path(folder)), table)


def _time_sides(
    bench: Bench, sides: Mapping[str, Side], table: Table, workload: str, data: Data
) -> None:
    """The sides take turns, since a shared machine's speed drifts from second to second."""
    timings: dict[str, Timing] = {}
    for label, side in sides.items():
        with bench.noting_failure(f"{workload}: {table.name}: {label}"):
            if workload in side.workloads and (peer := bench.peers.get(side.peer)):
                timing = Timing(side, peer, data, bench.seconds)
                timing.calibrate()
                timings[label] = timing
    for _ in range(bench.repeats):
        for label in list(timings):
            with bench.noting_failure(f"{workload}: {table.name}: {label}"):
                timing = timings.pop(label)
                timing.repeat()
                timings[label] = timing
    for label, timing in timings.items():
        table.add(label, workload, timing.measurement())
    bench.peers.tidy()


@contextlib.contextmanager
def _step(bench: Bench, name: str) -> Iterator[None]:
    """Report a step as it ends."""
    start = time.perf_counter()
    with bench.noting_failure(name):
        yield
        print(f"{time.perf_counter() - start:5.1f} s  {name}", file=sys.stderr)
