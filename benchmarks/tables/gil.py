"""The share of a one-thread job that holds the GIL, which more threads cannot share out."""

from __future__ import annotations

import shutil
import sysconfig
import time

from benchmarks.bench import Bench, Call
from benchmarks.data import Layout
from benchmarks.peers import tfrio_numpy
from benchmarks.results import Measurement, Table
from benchmarks.task import Task

TITLE, UNIT = "Time that holds the GIL", "percent"

_OPERATIONS = {"In order": "read_batches", "Shuffled": "read_shuffled", "Write": "write_batches"}
_SAMPLES_A_SECOND = 500


def spin(task: Task, seconds: float) -> float:
    """Do the task over and over, for the profiler to watch, and return for how long."""
    one_pass = getattr(tfrio_numpy, task.operation)(task)
    one_pass()

    def watched() -> float:
        start = time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            one_pass()
        return elapsed

    return watched()


def run(bench: Bench, table: Table) -> None:
    py_spy = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if not py_spy:
        bench.peers.missing.append("py-spy")
        return
    profile = bench.scratch / "profile"
    options = f"record --gil --nonblocking --format raw --rate {_SAMPLES_A_SECOND} --output"
    profiler = [py_spy, *options.split(), str(profile), "--"]
    for workload, data in bench.each_workload():
        for label, operation in _OPERATIONS.items():
            task = data.task(operation, Layout(), data.records)
            elapsed = bench.once(Call("tfrio", spin, task, 2 * bench.seconds), under=profiler)
            stacks = (line.rpartition(" ") for line in profile.read_text().splitlines())
            held = sum(int(count) for stack, _, count in stacks if "watched (" in stack)
            table.add(label, workload, Measurement([100 * held / _SAMPLES_A_SECOND / elapsed]))
