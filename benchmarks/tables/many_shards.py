"""An exact shuffle of a million bert records in 1,024 files, beside the same records in one."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from pathlib import Path

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.peers.common import schema
from benchmarks.processes import PeerError
from benchmarks.results import Table
from benchmarks.workloads import WORKLOADS

TITLE, UNIT = "A million shuffled records in many shards, 2 threads", "records a second"

_BERT = WORKLOADS["bert"]
_SHARDS, _RECORDS_A_SHARD = 1024, 977
_MANY, _ONE = "tfrio, 1,024 files", "tfrio, one file"


def _write(folder: Path, shards: int) -> dict[str, str]:
    """Every shard has the same records, which a shuffle cannot tell."""
    shard = io.BytesIO()
    with tfrio.TFRecordWriter(shard) as writer:
        writer.write_batch(_BERT.columns(_RECORDS_A_SHARD))
    with open(folder / "whole", "wb") as whole:
        for number in range(shards):
            whole.write(shard.getbuffer())
            (folder / f"train-{number:05}-of-{shards:05}").write_bytes(shard.getbuffer())
    os.sync()
    return {_MANY: str(folder / "train-*"), _ONE: str(folder / "whole")}


def _loader(paths: str) -> tfrio.Loader:
    features = schema(tfrio, _BERT.spec)
    return tfrio.Loader(paths, features, _BERT.batch_size, shuffle=True, threads=2)


def _epoch(loader: tfrio.Loader, records: int) -> float:
    if (found := sum(len(next(iter(batch.values()))) for batch in loader)) != records:
        raise PeerError(f"it read {found} of {records} records")
    return found


def first_epoch(paths: str, records: int) -> Callable[[], float]:
    """It includes opening and scanning the files."""
    return lambda: _epoch(_loader(paths), records)


def later_epochs(paths: str, records: int) -> Callable[[], float]:
    loader = _loader(paths)
    _epoch(loader, records)
    return lambda: _epoch(loader, records)


def run(bench: Bench, table: Table) -> None:
    shards = bench.scaled(_SHARDS, least=2)
    places, records = _write(bench.scratch, shards), shards * _RECORDS_A_SHARD
    for column, setup in ("first epoch", first_epoch), ("later epochs", later_epochs):
        sides = {label: Call("tfrio", setup, paths, records) for label, paths in places.items()}
        bench.race(table, column, sides)
    table.compare(_MANY, _ONE)
