"""Reading GZIP on two threads: one file by its index, and eight shards that have none."""

from __future__ import annotations

import gzip
from collections.abc import Callable, Sequence
from pathlib import Path

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.data import Data, Layout
from benchmarks.peers.common import schema
from benchmarks.processes import PeerError
from benchmarks.results import Comparison, Table
from benchmarks.task import Task

TITLE, UNIT = "Read GZIP, 2 threads", "records a second"

_SMALL_FOUR = ("mnist", "bert", "tabular", "text")
_SHARDS = 8
_INDEXED, _FOREIGN = "one indexed file", "eight shards by gzip"


def reading(paths: Sequence[str], task: Task) -> Callable[[], float]:
    features = schema(tfrio, task.context)
    key = next(name for name, spec in features.items() if isinstance(spec, tfrio.FixedLenFeature))

    def records() -> float:
        batches = tfrio.read_batches(paths, features, task.batch_size, threads=2)
        if (count := sum(len(batch[key]) for batch in batches)) != task.records:
            raise PeerError(f"it read {count} of {task.records} records")
        return count

    return records


def run(bench: Bench, table: Table) -> None:
    for name, data in bench.each_workload(_SMALL_FOUR):
        task = data.task("read_batches", Layout(), data.records)
        files = {_INDEXED: _indexed(task), _FOREIGN: _foreign(data)}
        sides = {
            f"{peer}, {kind}": Call(peer, reading, paths, task)
            for kind, paths in files.items()
            for peer in ("tfrio", "release")
        }
        bench.race(table, name, sides)
    for kind, target in (_INDEXED, 1.5), (_FOREIGN, 1.4):
        table.judge(Comparison(f"tfrio, {kind}", f"release, {kind}", target))


def _indexed(task: Task) -> list[str]:
    path = f"{task.paths[0]}.gz"
    with tfrio.TFRecordWriter(path, "GZIP", index=True) as writer:
        for record in tfrio.read_records(task.paths):
            writer.write(record)
    return [path]


def _foreign(data: Data) -> list[str]:
    plain = data.files(Layout(records_a_file=-(-data.records // _SHARDS)), data.records)
    for path in plain:
        Path(f"{path}.gz").write_bytes(gzip.compress(Path(path).read_bytes(), 4))
    return [f"{path}.gz" for path in plain]
