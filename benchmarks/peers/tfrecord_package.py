"""The `tfrecord` package, which checks no CRCs."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
import tfrecord

from benchmarks.peers.common import chunks, collate, dense_name
from benchmarks.task import Reading, Spec, Task, Writing
from benchmarks.values import Row
from benchmarks.workloads import Columns

VERSIONS = {"tfrecord": version("tfrecord")}

_TYPES = {"int64": "int", "float32": "float", "string": "byte"}


def _description(spec: Spec) -> dict[str, str] | None:
    return {name: _TYPES[feature[-1]] for name, feature in spec.items()} or None


def _descriptions(task: Task) -> dict[str, Any]:
    return {
        "description": _description(task.context),
        "sequence_description": _description(task.feature_lists),
    }


def _batch(task: Task, rows: list[Any]) -> Columns:
    if task.feature_lists:
        rows = [{**context, **lists} for context, lists in rows]
    return collate(task.spec, rows)


def read_batches(task: Task) -> Reading:
    def batches() -> Iterator[Columns]:
        rows = tfrecord.tfrecord_loader(task.paths[0], None, **_descriptions(task))
        return (_batch(task, chunk) for chunk in chunks(rows, task.batch_size))

    name = dense_name(task)
    return Reading(batches, size=lambda batch: len(batch[name]))


def read_examples(task: Task) -> Reading:
    return Reading(lambda: tfrecord.tfrecord_loader(task.paths[0], None))


def read_in_dataloader(task: Task) -> Reading:
    import torch
    from tfrecord.torch.dataset import TFRecordDataset

    from benchmarks.peers.dataloader import started_loader

    def tensors(rows: list[Any]) -> Columns:
        return {
            name: torch.from_numpy(column) if isinstance(column, np.ndarray) else column
            for name, column in _batch(task, rows).items()
        }

    dataset = TFRecordDataset(task.paths[0], task.index, **_descriptions(task))
    loader = started_loader(dataset, task, batch_size=task.batch_size, collate_fn=tensors)
    name = dense_name(task)
    return Reading(lambda: loader, size=lambda batch: len(batch[name]))


def write_examples(task: Task) -> Writing:
    rows = list(task.rows())
    context, lists = _description(task.context), _description(task.feature_lists)

    def typed(row: Row, types: dict[str, str] | None) -> Row | None:
        return types and {
            name: (row[name] if kind == "byte" else row[name].tolist(), kind)
            for name, kind in types.items()
        }

    def write() -> None:
        writer = tfrecord.TFRecordWriter(task.output)
        for row in rows:
            writer.write(typed(row, context), typed(row, lists))
        writer.close()

    return write
