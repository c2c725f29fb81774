"""One `tf.data` pipeline under TensorFlow's import and under `tfrio.compat`."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.data import Layout
from benchmarks.peers.common import schema
from benchmarks.processes import PeerError
from benchmarks.results import Comparison, Table
from benchmarks.task import Spec

TITLE, UNIT = "The changed import, with shuffle(1000)", "thousands of records a second"

_BATCHED, _SINGLE = "batch, parse_example", "parse_single_example, cast, batch"
# For each style, the target and the share of the records that it gets.
_STYLES = {_BATCHED: (4, 1), _SINGLE: (1.3, 4)}
_SIDES = {
    "tfrio.compat": ("tfrio", "tfrio.compat"),
    "release": ("release", "tfrio.compat"),
    "TensorFlow": ("tensorflow", "tensorflow"),
}


def reading(module: str, style: str, path: str, spec: Spec, size: int) -> Callable[[], float]:
    tf = importlib.import_module(module)
    features = schema(tf.io, spec)

    def parse_one(record: Any) -> Any:
        example = tf.io.parse_single_example(record, features)
        return {name: tf.cast(value, tf.int32) for name, value in example.items()}

    dataset = tf.data.TFRecordDataset(path).shuffle(1000)
    if style == _BATCHED:
        dataset = dataset.batch(size).map(lambda records: tf.io.parse_example(records, features))
    else:
        dataset = dataset.map(parse_one).batch(size)

    def total(batches: Any) -> int:
        return sum(int(column.sum()) for batch in batches for column in batch.values())

    if total(dataset.as_numpy_iterator()) != total(
        tfrio.read_batches(path, schema(tfrio, spec), size)
    ):
        raise PeerError("its values differ from the file's")
    return lambda: sum(len(batch["input_ids"]) for batch in dataset.as_numpy_iterator()) / 1000


def run(bench: Bench, table: Table) -> None:
    for _, data in bench.each_workload(["bert"]):
        for style, (target, divisor) in _STYLES.items():
            [path] = data.files(Layout(), max(data.records // divisor, 1))
            arguments = style, path, data.workload.spec, data.workload.batch_size
            sides = {
                label: Call(peer, reading, module, *arguments)
                for label, (peer, module) in _SIDES.items()
            }
            bench.race(table, style, sides)
            table.judge(Comparison("tfrio.compat", "TensorFlow", target, column=style))
