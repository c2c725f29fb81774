"""A transform in pure Python, which gains from threads only in a free-threaded interpreter."""

from __future__ import annotations

import platform
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.results import Table

TITLE, UNIT = "A transform in pure Python", "records a second"

_FEATURES = {"text": tfrio.FixedLenFeature([], "string")}
_WORDS = 200


def hash_words(example: dict[str, bytes], rng: Any) -> dict[str, int]:
    total = 0
    for word in example["text"].split():
        for letter in word:
            # Threads would contend for the reference count of a constant over 256.
            total = (total * 31 + letter) % 251
    return {"hash": total}


def epoch(path: Path, threads: int) -> Callable[[], float]:
    loader = tfrio.Loader(path, _FEATURES, 64, transform=hash_words, threads=threads)
    return lambda: sum(len(batch["hash"]) for batch in loader)


def run(bench: Bench, table: Table) -> None:
    path = bench.scratch / "words.tfrecord"
    with tfrio.TFRecordWriter(path) as writer:
        for first in range(bench.scaled(2000)):
            writer.write_example({"text": " ".join(f"w{first + i:04}" for i in range(_WORDS))})
    sides = {"1 thread": Call("tfrio", epoch, path, 1), "2 threads": Call("tfrio", epoch, path, 2)}
    bench.race(table, f"Python {platform.python_version()}{sys.abiflags}", sides)
    table.compare("2 threads", "1 thread")
