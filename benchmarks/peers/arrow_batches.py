"""The Arrow batches that both sides are given to write, and the check of those that they read."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.task import Task
from benchmarks.workloads import Columns


def record_batches(task: Task) -> list[Any]:
    """Every column is a list, which is all that tfx-bsl takes."""
    return [
        pa.record_batch({name: _lists(column) for name, column in batch.items()})
        for batch in task.batches()
    ]


def _lists(column: Any) -> Any:
    if isinstance(column, np.ndarray):
        values, lengths = pa.array(column.reshape(-1)), np.full(len(column), column[0].size)
    elif isinstance(column[0], bytes):
        values, lengths = pa.array(column, pa.large_binary()), np.ones(len(column), np.int64)
    else:
        values, lengths = pa.array(np.concatenate(column)), np.array([len(row) for row in column])
    return pa.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), values)


def columns_of(batch: Any) -> Columns:
    columns: Columns = pa.Table.from_batches([batch]).flatten().to_pydict()
    # tfx-bsl puts the feature lists in one struct column.
    return {name.rpartition(".")[2]: column for name, column in columns.items()}
