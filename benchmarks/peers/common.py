"""What peers with no framing, batching or schema of their own need around them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from benchmarks.task import Spec, Task
from benchmarks.values import Row
from benchmarks.workloads import Columns

T = TypeVar("T")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(itertools.islice(iterator, size)):
        yield chunk


def unchecked_records(path: str) -> Iterator[bytes]:
    with open(path, "rb", buffering=1 << 18) as file:
        while header := file.read(12):
            yield file.read(int.from_bytes(header[:8], "little"))
            file.read(4)


def collate(spec: Spec, rows: list[Row]) -> Columns:
    """Make a batch: an array where the shape is fixed, and otherwise a list."""
    batch: Columns = {}
    for name, (form, *_, dtype) in spec.items():
        column = [row[name] for row in rows]
        batch[name] = column if form == "ragged" or dtype == "string" else np.array(column)
    return batch


def dense_name(task: Task) -> str:
    """Return a feature whose column has one entry a record in every peer's batches."""
    return next(name for name, spec in task.spec.items() if spec[0] == "fixed")


def schema(api: ModuleType, spec: Spec) -> dict[str, Any]:
    """Write `spec` with the classes of `tf.io` or `tfrio`."""
    classes = {
        "fixed": api.FixedLenFeature,
        "ragged": api.RaggedFeature,
        "steps": api.FixedLenSequenceFeature,
    }
    return {name: classes[form](*arguments) for name, (form, *arguments) in spec.items()}
