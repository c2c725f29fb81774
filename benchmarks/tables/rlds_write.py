"""`tfds.write` beside TFDS's own builder, from pixels. The time includes starting the processes."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, Call
from benchmarks.results import Table
from benchmarks.tfds_folders import build_with_tfds, build_with_tfrio, save_scenes

TITLE, UNIT = "Writing RLDS episodes of 100 steps and two cameras", "episodes a second"

# Starting the processes weighs on the smaller data set.
_COUNTS = [32, 128]


def building(build: Callable[..., int], scenes: Path, count: int, *more: Any) -> Callable[[], int]:
    # The first pass is not timed, and one episode is enough to warm up.
    counts = itertools.chain([1], itertools.repeat(count))

    def build_afresh() -> int:
        # TFDS would reuse a finished folder.
        with tempfile.TemporaryDirectory(dir=scenes.parent) as folder:
            return build(Path(folder, "episodes"), scenes, next(counts), *more)

    return build_afresh


def run(bench: Bench, table: Table) -> None:
    if not bench.has("PIL"):
        return
    scenes, has_tfds = save_scenes(bench.scratch), bench.has("tensorflow_datasets")
    for count in sorted({bench.scaled(count, least=1) for count in _COUNTS}):
        sides = {
            "tfrio, 2 processes": Call("tfrio", building, build_with_tfrio, scenes, count, 2),
            "tfrio, 1 process": Call("tfrio", building, build_with_tfrio, scenes, count, 1),
        }
        if has_tfds:
            sides["TFDS"] = Call("tensorflow", building, build_with_tfds, scenes, count)
        bench.race(table, f"{count} episodes", sides)
    table.compare("tfrio, 2 processes", "TFDS")
