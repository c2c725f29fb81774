"""The memory that the builders of `rlds_write.py` take, with all that they import."""

from __future__ import annotations

import resource
from collections.abc import Callable
from typing import Any

from benchmarks.bench import Bench, Call
from benchmarks.fresh import status_megabytes
from benchmarks.results import Measurement, Table
from benchmarks.tfds_folders import EPISODES, build_with_tfds, build_with_tfrio, save_scenes

TITLE, UNIT = "Memory in writing RLDS episodes", "peak MB of the largest process"

_COUNT = 32


def peak(build: Callable[..., int], *arguments: Any) -> float:
    build(*arguments)
    workers = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    return max(status_megabytes("VmHWM"), workers)


def run(bench: Bench, table: Table) -> None:
    if not bench.has("PIL"):
        return
    folder = bench.scratch / "ours"
    work = save_scenes(bench.scratch), bench.scaled(_COUNT, least=1)
    calls = {
        "tfrio, 2 processes": Call("tfrio", peak, build_with_tfrio, folder, *work, 2),
        "tfrio, 1 process": Call("tfrio", peak, build_with_tfrio, folder, *work, 1),
    }
    if bench.has("tensorflow_datasets") and bench.peers.get("tensorflow"):
        calls["TFDS"] = Call("tensorflow", peak, build_with_tfds, bench.scratch / "theirs", *work)
    for label, call in calls.items():
        with bench.noting_failure(f"{table.name}: {label}"):
            table.add(label, EPISODES, Measurement([bench.once(call)]))
    table.compare("tfrio, 2 processes", "TFDS")
