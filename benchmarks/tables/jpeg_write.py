"""`write_batch` of pixels, which it encodes as JPEG."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

import tfrio
from benchmarks import photographs
from benchmarks.bench import Bench, Call
from benchmarks.results import Table

TITLE, UNIT = "Writing pixels as JPEG", "images a second"

_WIDTH, _HEIGHT, _BATCH_SIZE = 500, 375, 64
_THREADS = {"tfrio, 2 threads": 2, "tfrio, 1 thread": 1}


def writing(path: Path, batches: int, threads: int) -> Callable[[], int]:
    features = {"image": tfrio.ImageFeature((_HEIGHT, _WIDTH, 3), format="jpeg")}
    images = np.stack(photographs.photographs((_WIDTH, _HEIGHT)))
    batch = {"image": images[np.arange(_BATCH_SIZE) % len(images)]}

    def write() -> int:
        with tfrio.TFRecordWriter(path, features=features, threads=threads) as writer:
            for _ in range(batches):
                writer.write_batch(batch)
        path.unlink()
        return batches * _BATCH_SIZE

    return write


def run(bench: Bench, table: Table) -> None:
    if not photographs.are_installed(bench):
        return
    path, batches = bench.scratch / "written.tfrecord", bench.scaled(16, least=1)
    sides = {label: Call("tfrio", writing, path, batches, n) for label, n in _THREADS.items()}
    bench.race(table, f"{_WIDTH}x{_HEIGHT}", sides)
    table.compare(*_THREADS)
