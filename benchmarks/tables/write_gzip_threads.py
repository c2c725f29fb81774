"""Compressing on two threads, beside the release, which has one."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.data import Layout
from benchmarks.jobs import SMALL
from benchmarks.processes import PeerError
from benchmarks.results import Comparison, Table

TITLE, UNIT = "Writing serialized records as gzip on two threads", "thousands of records a second"

# The default level is slow, so it gets a smaller share of the records.
_LEVELS = {"level 1": (1, 2), "default level": (-1, 8)}
_OURS = {"tfrio": {"threads": 2}, "tfrio, index=True": {"threads": 2, "index": True}}


def writing(source: str, output: str, level: int, arguments: dict[str, Any]) -> Callable[[], float]:
    records = list(tfrio.read_records(source))
    options = tfrio.TFRecordOptions("GZIP", compression_level=level)

    def thousands() -> float:
        with tfrio.TFRecordWriter(output, options, **arguments) as writer:
            for record in records:
                writer.write(record)
        return len(records) / 1000

    def thousands_and_remove() -> float:
        # Overwriting a file would make the system flush it.
        done = thousands()
        os.remove(output)
        return done

    thousands()
    if list(tfrio.read_records(output)) != records:
        raise PeerError("the file does not hold the records")
    os.remove(output)
    return thousands_and_remove


def run(bench: Bench, table: Table) -> None:
    output = str(bench.scratch / "written.gz")
    for workload, data in bench.each_workload(SMALL):
        for name, (level, divisor) in _LEVELS.items():
            [source] = data.files(Layout(), max(data.records // divisor, 1))
            sides = {
                f"{label}, {name}": Call("tfrio", writing, source, output, level, arguments)
                for label, arguments in _OURS.items()
            }
            sides[f"release, {name}"] = Call("release", writing, source, output, level, {})
            bench.race(table, workload, sides)
    for name in _LEVELS:
        for label in _OURS:
            table.judge(Comparison(f"{label}, {name}", f"release, {name}", 1.7))
