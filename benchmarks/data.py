"""The files of one workload, written as they are first needed."""

from __future__ import annotations

import functools
import io
import os
import pickle
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import tfrio
from benchmarks.peers.common import schema
from benchmarks.task import Task
from benchmarks.values import fingerprints, record_row, rows_of
from benchmarks.workloads import Columns, Workload

_FEWEST_RECORDS = 8


@dataclass(frozen=True)
class Layout:
    """How the records lie on disk."""

    compression: str = ""
    # Each record has its keys in an order of its own, and only every other key is wanted.
    reordered: bool = False
    records_a_file: int | None = None
    by_tensorflow: bool = False
    # The file holds the first 1/`divisor` of the workload, `copies` times over.
    divisor: int = 1
    copies: int = 1


class Data:
    """A workload at some scale. Slow peers get files that hold only its first records."""

    def __init__(
        self, workload: Workload, scale: float, folder: Path, run_tensorflow: Callable[[Task], None]
    ) -> None:
        self.workload = workload
        self.records = max(round(workload.records * scale), _FEWEST_RECORDS)
        self._folder = folder
        self._run_tensorflow = run_tensorflow
        self._files: dict[tuple[Layout, int], tuple[str, ...]] = {}
        self._expected: dict[tuple[tuple[str, ...], int], list[bytes]] = {}

    def shares(self, layout: Layout) -> list[int]:
        """The record counts on offer, doubling from just over one batch up to all of them."""
        counts = [max(self.records // layout.divisor, 1)]
        while counts[0] // 2 > self.workload.batch_size:
            counts.insert(0, counts[0] // 2)
        return counts

    def task(self, operation: str, layout: Layout, records: int) -> Task:
        task = self._bare_task(operation, records)
        task = replace(task, paths=self.files(layout, records), compression=layout.compression)
        if operation.startswith("write"):
            self._save_columns(task)
        if layout.reordered:
            task = replace(task, spec=dict(list(task.spec.items())[::2]))
        return task

    def save_index(self, task: Task) -> None:
        if not os.path.exists(task.index):
            tfrio.build_index(self.files(Layout(), task.records), task.index)

    def files(self, layout: Layout, records: int) -> tuple[str, ...]:
        if (layout, records) not in self._files:
            folder = Path(tempfile.mkdtemp(dir=self._folder))
            self._write(layout, records, folder / "data")
            self._files[layout, records] = tuple(sorted(map(str, folder.iterdir())))
            for path in self._files[layout, records]:
                _sync(path)
        return self._files[layout, records]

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
            _sync(task.columns_path)

    def _write(self, layout: Layout, records: int, path: Path) -> None:
        task = self._bare_task("write_examples", records)
        if layout.copies > 1:
            (once,) = self.files(replace(layout, copies=1), records)
            with open(path, "wb") as file:
                for _ in range(layout.copies):
                    with open(once, "rb") as source:
                        shutil.copyfileobj(source, file)
        elif layout.by_tensorflow:
            self._save_columns(task)
            self._run_tensorflow(replace(task, output=str(path)))
        elif layout.reordered:
            _write_reordered(self._first(records), path)
        else:
            step = layout.records_a_file or records
            for start in range(0, records, step):
                context, lists = task.split(self._first(min(start + step, records), start))
                with tfrio.TFRecordWriter(f"{path}-{start:09}", layout.compression) as writer:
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


def evict(paths: tuple[str, ...]) -> None:
    """Drop files from the page cache."""
    for path in paths:
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _sync(path: str) -> None:
    """Write a file out now, or the kernel would while something is being timed."""
    with open(path, "rb") as file:
        os.fsync(file.fileno())


def _write_reordered(columns: Columns, path: Path) -> None:
    """Encode each key alone, then join each record's map entries in a random order."""
    entries = np.array([_map_entries(name, column) for name, column in columns.items()], object).T
    with tfrio.TFRecordWriter(path) as writer:
        for row in np.random.default_rng(0).permuted(entries, axis=1):
            features = b"".join(row)
            writer.write(b"\n" + _varint(len(features)) + features)


def _map_entries(name: str, column: object) -> list[bytes]:
    file = io.BytesIO()
    with tfrio.TFRecordWriter(file) as writer:
        writer.write_batch({name: column})
    # An entry is what follows the Example's tag and a length of one or two bytes.
    examples = tfrio.read_records(io.BytesIO(file.getvalue()))
    return [example[2 if example[1] < 0x80 else 3 :] for example in examples]


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
