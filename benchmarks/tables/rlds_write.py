"""`tfds.write` beside TFDS's own builder, from pixels. The time includes starting the processes."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, Call
from benchmarks.results import Table
from benchmarks.tfds_folders import EPISODES, build_with_tfds, build_with_tfrio, save_scenes

TITLE, UNIT = "Writing RLDS episodes", "episodes a second"

_COUNT = 32


def building(build: Callable[..., int], scenes: Path, *arguments: Any) -> Callable[[], int]:
    def build_afresh() -> int:
        # TFDS would reuse a finished folder.
        with tempfile.TemporaryDirectory(dir=scenes.parent) as folder:
            return build(Path(folder, "episodes"), scenes, *arguments)

    return build_afresh


def run(bench: Bench, table: Table) -> None:
    if not bench.has("PIL"):
        return
    work = save_scenes(bench.scratch), bench.scaled(_COUNT, least=1)
    sides = {
        "tfrio, 2 processes": Call("tfrio", building, build_with_tfrio, *work, 2),
        "tfrio, 1 process": Call("tfrio", building, build_with_tfrio, *work, 1),
    }
    if bench.has("tensorflow_datasets"):
        sides["TFDS"] = Call("tensorflow", building, build_with_tfds, *work)
    bench.race(table, EPISODES, sides)
    table.compare("tfrio, 2 processes", "TFDS")
