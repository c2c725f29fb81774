"""A windowed shuffle beside reading in order, from GZIP and over HTTP with latency."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.data import Data, Storage
from benchmarks.jobs import SMALL
from benchmarks.peers.common import schema
from benchmarks.processes import PeerError
from benchmarks.results import Table
from benchmarks.task import Task
from tests.web_server import WebServer

TITLE, UNIT = "A windowed shuffle, 2 threads", "records a second"

_LATENCY = 0.02


def indexed_copies(data: Data) -> tuple[Task, Path, Path]:
    """Return a task, and its records as a plain and as a GZIP file, each with its index."""
    task = data.task("read_batches", Storage(), data.records)
    plain, compressed = Path(task.paths[0]), Path(f"{task.paths[0]}.gz")
    tfrio.build_index(plain)
    with tfrio.TFRecordWriter(compressed, "GZIP", index=True) as writer:
        for record in tfrio.read_records(plain):
            writer.write(record)
    return task, plain, compressed


def window_of(task: Task) -> int:
    """A quarter of a workload, which is 15 to 25 MB."""
    return task.records // 4


def counting(task: Task, batches: Callable[[], Iterable[Any]], records: int) -> Callable[[], float]:
    key = next(name for name, (form, *_) in task.context.items() if form == "fixed")

    def count() -> float:
        if (found := sum(len(batch[key]) for batch in batches())) != records:
            raise PeerError(f"it read {found} of {records} records")
        return found

    return count


def in_order(path: str, task: Task) -> Callable[[], float]:
    arguments = path, schema(tfrio, task.context), task.batch_size
    return counting(task, lambda: tfrio.read_batches(*arguments, threads=2), task.records)


def windowed(path: str, task: Task) -> Callable[[], float]:
    """The loader is made once, as it is for all the epochs of a training run."""
    features = schema(tfrio, task.context)
    loader = tfrio.Loader(
        path, features, task.batch_size, shuffle_window=window_of(task), threads=2
    )
    return counting(task, lambda: loader, task.records)


def run(bench: Bench, table: Table) -> None:
    for name, data in bench.each_workload(SMALL):
        task, plain, compressed = indexed_copies(data)
        with WebServer(plain.parent, latency=_LATENCY) as server:
            places = {"gzip": str(compressed)}
            if bench.has("aiohttp"):
                places["HTTP"] = f"{server.url}/{plain.name}"
            sides = {
                f"{kind}, {order}": Call("tfrio", setup, path, task)
                for kind, path in places.items()
                for order, setup in (("in order", in_order), ("window", windowed))
            }
            bench.race(table, name, sides)
    for kind in "gzip", "HTTP":
        table.compare(f"{kind}, window", f"{kind}, in order")
