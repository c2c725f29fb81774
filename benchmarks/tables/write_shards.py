"""`write_shards` resizing and re-encoding photographs. The time includes starting the processes."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tfrio
from benchmarks import photographs
from benchmarks.bench import Bench, Call
from benchmarks.results import Table

TITLE, UNIT = "Building shards of photographs", "images a second"

_ENCODING = "1600x1200, 4:2:0"
_PHOTOGRAPHS, _SHARDS = 1024, 64
_PROCESSES = {"tfrio, 2 processes": 2, "tfrio, 1 process": 1}


def _make(path: Path) -> dict[str, Any]:
    return {"image": tfrio.image.decode(path.read_bytes())}


def building(prefix: Path, paths: list[Path], processes: int) -> Callable[[], int]:
    features = {"image": tfrio.ImageFeature((256, 256, 3), fit="crop", format="jpeg")}
    # The first pass is not timed, and two photographs are enough to warm up.
    passes = itertools.chain([paths[:2]], itertools.repeat(paths))

    def build() -> int:
        items = next(passes)
        shards = min(_SHARDS, len(items))
        tfrio.write_shards(
            prefix, items, _make, shards=shards, features=features, processes=processes
        )
        return len(items)

    return build


def run(bench: Bench, table: Table) -> None:
    if not photographs.are_installed(bench):
        return
    size, subsampling, quality, _ = photographs.ENCODINGS[_ENCODING]
    files = []
    for number, photograph in enumerate(photographs.photographs(size)):
        files.append(bench.scratch / f"{number}.jpg")
        photograph.save(files[-1], subsampling=subsampling, quality=quality)
    paths = [files[number % len(files)] for number in range(bench.scaled(_PHOTOGRAPHS, least=2))]
    prefix = bench.scratch / "built/train"
    sides = {label: Call("tfrio", building, prefix, paths, n) for label, n in _PROCESSES.items()}
    bench.race(table, _ENCODING, sides)
    table.compare(*_PROCESSES)
