"""The memory that reading and writing take, and whether it grows with the data."""

from __future__ import annotations

from dataclasses import replace

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.data import Storage
from benchmarks.fresh import peak_megabytes
from benchmarks.jobs import SWEPT
from benchmarks.peers.tfrio_numpy import read_batches
from benchmarks.results import Measurement, Table
from benchmarks.task import Task

TITLE, UNIT = "Peak memory", "MB above the start"


def reading_peak(task: Task) -> float:
    return peak_megabytes(read_batches(task))


def writing_peak(task: Task, copies: int) -> float:
    batch, writer = next(task.batches()), tfrio.TFRecordWriter(task.output)

    def write() -> None:
        with writer:
            for _ in range(0, task.records * copies, task.batch_size):
                writer.write_batch(batch)

    return peak_megabytes(write)


def run(bench: Bench, table: Table) -> None:
    for workload, data in bench.each_workload(SWEPT):
        write = data.task("write_batches", Storage(), data.records)
        for copies, suffix in [(1, ""), (10, ", ten times the data")]:
            read = data.task("read_batches", Storage(), data.records)
            read = replace(read, paths=read.paths * copies)
            calls = {
                "read, 1 thread": Call("tfrio", reading_peak, read),
                "read, 2 threads": Call("tfrio", reading_peak, replace(read, threads=2)),
                "write": Call("tfrio", writing_peak, write, copies),
            }
            for label, call in calls.items():
                table.add(label + suffix, workload, Measurement([bench.once(call)]))
