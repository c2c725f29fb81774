"""Shuffled rows of 2,048 tokens, beside Grain's packing and beside the documents unpacked."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from pathlib import Path

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.results import Table
from benchmarks.workloads import WORKLOADS

TITLE, UNIT = "Packed tokens", "million tokens a second"

_LENGTH, _ROWS, _THREADS = 2048, 64, 2
_TEXT = WORKLOADS["text"]
_FEATURES = {"tokens": tfrio.RaggedFeature("int64")}
_GRAIN_BATCHES = 4
_OURS, _GRAIN, _UNPACKED = "tfrio", "Grain", "tfrio, documents unpacked"

Pass = Callable[[], float]


def packed(path: Path) -> Pass:
    rows = tfrio.pack(tfrio.Source(path, _FEATURES), "tokens", _LENGTH)
    loader = tfrio.Loader(rows, batch_size=_ROWS, shuffle=True, threads=_THREADS)
    return lambda: sum(batch["tokens"].size for batch in loader) / 1e6


def unpacked(path: Path) -> Pass:
    loader = tfrio.Loader(path, _FEATURES, _TEXT.batch_size, shuffle=True, threads=_THREADS)
    return lambda: sum(batch["tokens"].flat_values.size for batch in loader) / 1e6


def packed_by_grain(path: Path) -> Pass:
    import grain

    documents = grain.MapDataset.source(tfrio.Source(path, _FEATURES)).shuffle(seed=0).repeat()
    # Grain's threads only slow down a source that is in memory, as its docs say.
    stream = documents.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
    rows = grain.experimental.ConcatThenSplitIterDataset(stream, length_struct={"tokens": _LENGTH})
    batches = iter(rows.batch(_ROWS))
    return lambda: sum(b["tokens"].size for b in itertools.islice(batches, _GRAIN_BATCHES)) / 1e6


def run(bench: Bench, table: Table) -> None:
    path = bench.scratch / "documents.tfrecord"
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_batch(_TEXT.columns(bench.scaled(_TEXT.records)))
    sides = {_OURS: packed, _UNPACKED: unpacked}
    if bench.has("grain"):
        sides[_GRAIN] = packed_by_grain
    bench.race(table, "text", {label: Call("tfrio", side, path) for label, side in sides.items()})
    table.compare(_OURS, _GRAIN, _UNPACKED)
