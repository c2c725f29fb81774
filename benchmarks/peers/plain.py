"""The limit: the same bytes through `read` and `write`, with nothing done to them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from benchmarks.task import Task, Writing

VERSIONS: dict[str, str] = {}

# Small enough to stay in the processor's cache, large enough to make system calls cheap.
_BLOCK = 256 * 1024


def read_bytes(task: Task) -> Callable[[], None]:
    buffer = bytearray(_BLOCK)

    def read() -> None:
        for path in task.paths:
            with open(path, "rb", buffering=0) as file:
                while file.readinto(buffer):
                    pass

    return read


def write_bytes(task: Task) -> Writing:
    data = memoryview(Path(task.paths[0]).read_bytes())

    def write() -> None:
        with open(task.output, "wb") as file:
            for start in range(0, len(data), _BLOCK):
                file.write(data[start : start + _BLOCK])

    return write
