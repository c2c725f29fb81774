"""`tfrio.crc32c` beside the two packages that do nothing else."""

from __future__ import annotations

import pkgutil
import random
import timeit
from collections.abc import Callable

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.processes import PeerError
from benchmarks.results import Table

TITLE, UNIT = "CRC32C", "GB a second"

_SIZES = {"64 B": 64, "512 B": 512, "4 KiB": 4 << 10, "64 KiB": 64 << 10, "512 KiB": 512 << 10}
_PACKAGES = {"crc32c": "crc32c:crc32c", "google-crc32c": "google_crc32c:value"}
_CALLS = 1000


def checksumming(function: str, size: int) -> Callable[[], float]:
    checksum, data = pkgutil.resolve_name(function), random.Random(size).randbytes(size)
    if checksum(data) != tfrio.crc32c(data):
        raise PeerError("its checksum differs from tfrio's")
    loop = timeit.Timer("checksum(data)", globals={"checksum": checksum, "data": data})

    def gigabytes() -> float:
        loop.timeit(_CALLS)
        return _CALLS * size / 1e9

    return gigabytes


def run(bench: Bench, table: Table) -> None:
    functions = {"tfrio": "tfrio:crc32c"} | {
        label: name for label, name in _PACKAGES.items() if bench.has(name.partition(":")[0])
    }
    for column, size in _SIZES.items():
        sides = {
            label: Call("tfrio", checksumming, name, size) for label, name in functions.items()
        }
        bench.race(table, column, sides)
    table.compare("tfrio", *_PACKAGES)
