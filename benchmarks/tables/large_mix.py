"""How soon a windowed mix of many sources gives its first batch to one of many ranks."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.results import Table

TITLE, UNIT = "A windowed mix of 500 sources on 1,024 ranks", "first batches a second"

_SOURCES, _RANKS, _RECORDS, _WINDOW = 500, 1024, 250_000, 250_000


def first_batch(path: Path, sources: int, batch_size: int) -> Callable[[], float]:
    source = tfrio.Source(path, {"id": tfrio.FixedLenFeature([], "int64")})
    options = {"rank": _RANKS // 2, "world_size": _RANKS, "shuffle_window": _WINDOW}

    def start() -> float:
        mix = tfrio.Mix([source] * sources, [1] * sources)
        next(iter(tfrio.Loader(mix, batch_size=batch_size, threads=2, **options)))
        return 1

    return start


def run(bench: Bench, table: Table) -> None:
    path = bench.scratch / "numbers.tfrecord"
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_batch({"id": np.arange(bench.scaled(_RECORDS, least=_RANKS))})
    for size in 4, 256:
        call = Call("tfrio", first_batch, path, bench.scaled(_SOURCES), size)
        bench.race(table, f"batches of {size}", {"tfrio": call})
    table.compare("tfrio")
