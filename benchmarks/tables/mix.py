"""A shuffled epoch of a mix of two sources, and of a slice, beside one of a whole source."""

from __future__ import annotations

from collections.abc import Callable

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.data import Storage
from benchmarks.jobs import EXAMPLES
from benchmarks.peers.common import schema
from benchmarks.results import Table
from benchmarks.tables.window import counting
from benchmarks.task import Task

TITLE, UNIT = "A mix and a slice, shuffled, 2 threads", "records a second"

_WHOLE, _MIX, _SLICE = "one source", "a mix of two", "a slice"


def shuffled(kind: str, task: Task) -> Callable[[], float]:
    features = schema(tfrio, task.context)
    data: tfrio.Source | tfrio.Mix = tfrio.Source(task.paths, features)
    if kind == _MIX:
        data = tfrio.Mix([tfrio.Source(path, features) for path in task.paths], [3, 2])
    elif kind == _SLICE:
        data = tfrio.Source(task.paths, features)[task.records // 10 :]
    loader = tfrio.Loader(data, batch_size=task.batch_size, shuffle=True, threads=2)
    return counting(task, lambda: loader, len(data))


def run(bench: Bench, table: Table) -> None:
    for name, data in bench.each_workload(EXAMPLES):
        task = data.task("read_batches", Storage(shards=2), data.records)
        sides = {kind: Call("tfrio", shuffled, kind, task) for kind in (_WHOLE, _MIX, _SLICE)}
        bench.race(table, name, sides)
    for label in _MIX, _SLICE:
        table.compare(label, _WHOLE)
