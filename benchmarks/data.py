"""The files of one workload, written as they are first needed."""

from __future__ import annotations

import functools
import itertools
import os
import pickle
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import tfrio
from benchmarks.peers.common import schema
from benchmarks.task import Task
from benchmarks.values import fingerprints, record_row, rows_of
from benchmarks.workloads import Columns, Workload

_FEWEST_RECORDS = 8


@dataclass(frozen=True)
class Storage:
    """How the records lie on disk."""

    compression: str = ""
    # Of the whole workload. A share of the records is the first of these shards.
    shards: int = 1


class Data:
    """A workload at some scale. Slow peers get files that hold only its first records."""

    def __init__(self, workload: Workload, scale: float, folder: Path) -> None:
        self.workload = workload
        self.records = max(round(workload.records * scale), _FEWEST_RECORDS)
        self._scale = scale
        self._folder = folder
        self._files: dict[tuple[Storage, int], tuple[str, ...]] = {}
        self._expected: dict[tuple[tuple[str, ...], int], list[bytes]] = {}

    def shares(self) -> list[int]:
        """The record counts on offer, doubling from just over one batch up to all of them."""
        counts = [self.records]
        while counts[0] // 2 > self.workload.batch_size:
            counts.insert(0, counts[0] // 2)
        return counts

    def task(self, operation: str, storage: Storage, records: int) -> Task:
        task = self._bare_task(operation, records)
        task = replace(task, paths=self.files(storage, records), compression=storage.compression)
        if operation.startswith("write"):
            self._save_columns(task)
        return task

    def save_index(self, task: Task) -> None:
        if not os.path.exists(task.index):
            tfrio.build_index(self.files(Storage(), task.records), task.index)

    def files(self, storage: Storage, records: int) -> tuple[str, ...]:
        if (storage, records) not in self._files:
            folder = Path(tempfile.mkdtemp(dir=self._folder))
            self._write(storage, records, folder / "data")
            self._files[storage, records] = tuple(sorted(map(str, folder.iterdir())))
            os.sync()  # Or the kernel would write them out while something is being timed.
        return self._files[storage, records]

    def expected(self, task: Task) -> list[bytes]:
        """The fingerprints of the task's records, from the workload's own columns."""
        if task.operation == "read_records":
            return fingerprints(map(record_row, tfrio.read_records(task.paths)))
        key = tuple(task.spec), task.records
        if key not in self._expected:
            columns = self._first(task.records)
            self._expected[key] = fingerprints(rows_of({name: columns[name] for name in task.spec}))
        return self._expected[key]

    @functools.cached_property
    def _columns(self) -> Columns:
        return self.workload.columns(self.records)

    def _first(self, records: int, start: int = 0) -> Columns:
        return {name: column[start:records] for name, column in self._columns.items()}

    def _bare_task(self, operation: str, records: int) -> Task:
        return Task(
            operation,
            self.workload.spec,
            self.workload.batch_size,
            paths=(),
            index=str(self._folder / f"{records}.idx"),
            columns_path=str(self._folder / f"{records}.pickle"),
            output=str(self._folder / "output"),
            records=records,
        )

    def _save_columns(self, task: Task) -> None:
        if not os.path.exists(task.columns_path):
            with open(task.columns_path, "wb") as file:
                pickle.dump(self._first(task.records), file, protocol=5)
            os.sync()

    def _write(self, storage: Storage, records: int, path: Path) -> None:
        task = self._bare_task("write_examples", records)
        shards = min(storage.shards, max(round(storage.shards * self._scale), 2), self.records)
        starts = [self.records * shard // shards for shard in range(shards)]
        for start, end in itertools.pairwise([*(n for n in starts if n < records), records]):
            context, lists = task.split(self._first(end, start))
            with tfrio.TFRecordWriter(f"{path}-{start:09}", storage.compression) as writer:
                if lists:
                    writer.write_sequence_batch(context, lists)
                else:
                    writer.write_batch(context)


def written_fingerprints(task: Task) -> list[bytes]:
    """The fingerprints of what a peer wrote, as tfrio reads it."""
    context, lists = schema(tfrio, task.context), schema(tfrio, task.feature_lists)
    compression = "GZIP" if task.operation == "write_gzip" else ""
    rows = tfrio.read_examples(
        task.output, context, sequence_features=lists or None, compression_type=compression
    )
    return fingerprints({**row[0], **row[1]} if lists else row for row in rows)
