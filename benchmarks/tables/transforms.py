"""What the loader's transforms cost: one that does nothing, and masking for a language model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.data import Storage
from benchmarks.peers.common import schema
from benchmarks.results import Table
from benchmarks.tables.window import counting
from benchmarks.task import Task

TITLE, UNIT = "Transforms, shuffled, 2 threads", "records a second"

_NOTHING, _RELEASE = "a transform that does nothing", "the same in the release"
_BATCH, _LOOP = "masking in batch_transform", "masking in the loop"
_MASK_ID, _IGNORED = 103, -100
# A transform for each record is far slower than the reading, so it gets fewer.
_RECORDS_FOR_EACH_TRANSFORMED = 5


def _unchanged(example: Any, rng: np.random.Generator) -> Any:
    return example


def _masked(batch: Any, rng: np.random.Generator) -> Any:
    ids = batch["input_ids"]
    is_hidden = (rng.random(ids.shape) < 0.15) & (batch["input_mask"] > 0)
    labels = np.where(is_hidden, ids, _IGNORED)
    return batch | {"input_ids": np.where(is_hidden, _MASK_ID, ids), "labels": labels}


def _loader(task: Task, records: int, **transforms: Any) -> tfrio.Loader:
    source = tfrio.Source(task.paths, schema(tfrio, task.context))[:records]
    return tfrio.Loader(source, batch_size=task.batch_size, shuffle=True, threads=2, **transforms)


def doing_nothing(task: Task) -> Callable[[], float]:
    records = task.records // _RECORDS_FOR_EACH_TRANSFORMED
    loader = _loader(task, records, transform=_unchanged)
    return counting(task, lambda: loader, records)


def masking_on_threads(task: Task) -> Callable[[], float]:
    loader = _loader(task, task.records, batch_transform=_masked)
    return counting(task, lambda: loader, task.records)


def masking_in_the_loop(task: Task) -> Callable[[], float]:
    loader, rng = _loader(task, task.records), np.random.default_rng(0)
    return counting(task, lambda: (_masked(batch, rng) for batch in loader), task.records)


def run(bench: Bench, table: Table) -> None:
    for name, data in bench.each_workload(["bert"]):
        task = data.task("read_batches", Storage(), data.records)
        sides = {
            _NOTHING: Call("tfrio", doing_nothing, task),
            _RELEASE: Call("release", doing_nothing, task),
            _BATCH: Call("tfrio", masking_on_threads, task),
            _LOOP: Call("tfrio", masking_in_the_loop, task),
        }
        bench.race(table, name, sides)
    table.compare(_NOTHING, _RELEASE)
    table.compare(_BATCH, _LOOP)
