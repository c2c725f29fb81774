"""tfrio to and from Arrow."""

from __future__ import annotations

import pyarrow as pa

import tfrio.arrow
from benchmarks.peers.arrow_batches import columns_of, record_batches
from benchmarks.peers.tfrio_numpy import batch_arguments
from benchmarks.task import Reading, Task, Writing

VERSIONS = {"pyarrow": pa.__version__}


def read_arrow(task: Task) -> Reading:
    arguments = batch_arguments(task)
    return Reading(lambda: tfrio.arrow.read(**arguments, threads=task.threads), columns_of, len)


def write_arrow(task: Task) -> Writing:
    table = pa.Table.from_batches(record_batches(task))

    def write() -> None:
        # Given a path, it would sync the file to disk, which no other writer here does.
        with open(task.output, "wb") as file:
            tfrio.arrow.write(table, file)

    return write
