"""tfrecord-lite, which checks no CRCs and reads no feature lists."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.metadata import version

import tfrecord_lite

from benchmarks.peers.common import chunks, collate, dense_name
from benchmarks.task import Reading, Task
from benchmarks.workloads import Columns

VERSIONS = {"tfrecord-lite": version("tfrecord-lite")}


def read_examples(task: Task) -> Reading:
    return Reading(lambda: tfrecord_lite.tf_record_iterator(task.paths[0]))


def read_batches(task: Task) -> Reading:
    def batches() -> Iterator[Columns]:
        rows = tfrecord_lite.tf_record_iterator(task.paths[0])
        return (collate(task.spec, chunk) for chunk in chunks(rows, task.batch_size))

    name = dense_name(task)
    return Reading(batches, size=lambda batch: len(batch[name]))
