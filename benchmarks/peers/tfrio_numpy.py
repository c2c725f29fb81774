"""tfrio, with every checksum checked."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import tfrio
from benchmarks.peers.common import dense_name, schema, unchecked_records
from benchmarks.task import Reading, Task, Writing
from benchmarks.values import record_row, split_rows
from benchmarks.workloads import Columns

VERSIONS = {"tfrio": tfrio.__version__}


def batch_arguments(task: Task) -> dict[str, Any]:
    return {
        "paths": list(task.paths),
        "features": schema(tfrio, task.context),
        "sequence_features": schema(tfrio, task.feature_lists) or None,
        "batch_size": task.batch_size,
    }


def reading_of(task: Task, batches: Callable[[], Iterable[Any]]) -> Reading:
    def columns(batch: Any) -> Columns:
        merged = {**batch[0], **batch[1]} if task.feature_lists else batch
        return {
            name: split_rows(column.values, column.row_splits)
            if task.spec[name][0] == "ragged"
            else column
            for name, column in merged.items()
        }

    name, sequences = dense_name(task), bool(task.feature_lists)
    return Reading(batches, columns, lambda batch: len((batch[0] if sequences else batch)[name]))


def read_batches(task: Task) -> Reading:
    arguments = batch_arguments(task)
    return reading_of(task, lambda: tfrio.read_batches(**arguments, threads=task.threads))


def read_shuffled(task: Task) -> Reading:
    """The time includes finding the records, since there is no index."""
    arguments = batch_arguments(task)
    return reading_of(task, lambda: tfrio.Loader(**arguments, shuffle=True, threads=task.threads))


def read_later_epoch(task: Task) -> Reading:
    """One `Loader` serves every pass, as it does in training."""
    loader = tfrio.Loader(**batch_arguments(task), shuffle=True, threads=task.threads)
    epochs = itertools.count()

    def next_epoch() -> Iterable[Any]:
        loader.set_epoch(next(epochs))
        return loader

    return reading_of(task, next_epoch)


def read_from_source(task: Task) -> Reading:
    """Ask an open `Source` for every record, in batches of random numbers."""
    arguments = batch_arguments(task)
    size = arguments.pop("batch_size")
    source = tfrio.Source(**arguments)
    order = np.random.default_rng(0).permutation(task.records)
    batches = np.split(order, range(size, task.records, size))
    return reading_of(task, lambda: map(source.batch, batches))


def read_records(task: Task) -> Reading:
    return Reading(lambda: tfrio.read_records(list(task.paths)), record_row)


def read_examples(task: Task) -> Reading:
    return Reading(lambda: tfrio.read_examples(list(task.paths)))


def write_batches(task: Task) -> Writing:
    return _write_each(task, task.batches(), "write_batch", "write_sequence_batch")


def write_examples(task: Task) -> Writing:
    return _write_each(task, task.rows(), "write_example", "write_sequence_example")


def _write_each(task: Task, items: Iterable[Columns], plain: str, sequence: str) -> Writing:
    calls = [task.split(item) if task.feature_lists else (item,) for item in items]

    def write() -> None:
        with tfrio.TFRecordWriter(task.output, threads=task.threads) as writer:
            method = getattr(writer, sequence if task.feature_lists else plain)
            for arguments in calls:
                method(*arguments)

    return write


def write_gzip(task: Task) -> Writing:
    return write_records(task, tfrio.TFRecordOptions("GZIP", compression_level=1))


def write_records(task: Task, options: Any = None) -> Writing:
    records = list(unchecked_records(task.paths[0]))

    def write() -> None:
        with tfrio.TFRecordWriter(task.output, options) as writer:
            for record in records:
                writer.write(record)

    return write
