"""Measurements that need a process of their own: `python -m benchmarks.fresh CALL ANSWER`."""

from __future__ import annotations

import pickle
import re
import sys
import time
from pathlib import Path

import tfrio
from benchmarks.peers.tfrio_numpy import read_batches
from benchmarks.task import Task, Writing


def _megabytes(field: str) -> float:
    match = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert match
    return int(match[1]) * 1024 / 1e6


def _writing(task: Task, copies: int) -> Writing:
    batch, writer = next(task.batches()), tfrio.TFRecordWriter(task.output)

    def write() -> None:
        with writer:
            for _ in range(0, task.records * copies, task.batch_size):
                writer.write_batch(batch)

    return write


def peak_memory(task: Task, copies: int) -> float:
    """Return how far the resident memory rises above what the input and the imports take."""
    run = read_batches(task) if task.operation == "read_batches" else _writing(task, copies)
    # This resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    before = _megabytes("VmRSS")
    run()
    return max(_megabytes("VmHWM") - before, 0.0)


def spin(task: Task, seconds: float) -> float:
    """Read over and over, for a profiler to watch, and return for how long."""
    read = read_batches(task)
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        read()
    return elapsed


if __name__ == "__main__":
    function, *arguments = pickle.loads(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[2]).write_text(str(globals()[function](*arguments)))
