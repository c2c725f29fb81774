"""The jobs on the seven workloads: what is timed, and beside whom."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from benchmarks.data import Storage
from benchmarks.workloads import WORKLOADS

ALL = tuple(WORKLOADS)
EXAMPLES = tuple(name for name in ALL if name != "sequence")
SMALL = ("mnist", "bert", "tabular", "text")
# Long lists under few keys, and the opposite.
SWEPT = ("bert", "tabular")

ONE, TWO, TFRIO, TENSORFLOW = "tfrio, 1 thread", "tfrio, 2 threads", "tfrio", "TensorFlow"
LIMIT = "plain read or write"


@dataclass(frozen=True)
class Side:
    """One row of a table."""

    peer: str
    operation: str
    storage: Storage = field(default_factory=Storage)
    threads: int = 1
    # The peer is tried in each of these, and the fastest is reported.
    settings: tuple[str, ...] = ("",)
    # How many times the usual time box a pass may take.
    patience: float = 1
    needs_index: bool = False
    workloads: tuple[str, ...] = ALL


@dataclass(frozen=True)
class Job:
    title: str
    workloads: tuple[str, ...]
    ours: Mapping[str, Side]
    theirs: Mapping[str, Side]

    @property
    def sides(self) -> dict[str, Side]:
        """Ours and the release's get all of the records, however long that takes."""
        sides = {}
        for label, side in self.ours.items():
            sides[label] = replace(side, patience=math.inf)
            sides[released(label)] = replace(sides[label], peer=released(side.peer))
        return sides | dict(self.theirs)


def released(label: str) -> str:
    """Return the name of the release's row, or process, that matches one of ours."""
    return label.replace("tfrio", "release", 1)


def _beside_tensorflow(title: str, operation: str) -> Job:
    theirs = {TENSORFLOW: Side("tensorflow", operation)}
    return Job(title, SMALL, {TFRIO: Side("tfrio", operation)}, theirs)


_read = Side("tfrio", "read_batches", threads=2)
_write = Side("tfrio", "write_batches", threads=2)
_tensorflow = Side("tensorflow", "read_batches", threads=2, settings=("parallel", "map"))
_tensorflow_writing = Side("tensorflow", "write_examples")


def _shuffle(title: str, storage: Storage) -> Job:
    ours = {
        "tfrio, first epoch": replace(_read, operation="read_shuffled", storage=storage),
        "tfrio, later epochs": replace(_read, operation="read_later_epoch", storage=storage),
    }
    theirs = replace(_tensorflow, operation="read_shuffled", storage=storage, patience=2)
    return Job(title, ALL, ours, {TENSORFLOW: theirs})


JOBS = {
    "read": Job(
        "Reading in order",
        ALL,
        {ONE: replace(_read, threads=1), TWO: _read},
        {
            # Autotuning can win only a longer run.
            TENSORFLOW: replace(_tensorflow, settings=("parallel", "map", "autotune"), patience=3),
            "tfx-bsl": Side("tfx-bsl", "read_arrow"),
            "DALI": Side("dali", "read_batches", threads=2, needs_index=True, workloads=EXAMPLES),
            "tfrecord-lite": Side("tfrecord-lite", "read_batches", workloads=EXAMPLES),
            "tfrecord": Side("tfrecord", "read_batches"),
            LIMIT: Side("plain", "read_bytes"),
        },
    ),
    "shuffle": _shuffle("Shuffling 1,024 shards", Storage(shards=1024)),
    "write": Job(
        "Writing batches of arrays",
        ALL,
        {TFRIO: _write},
        {TENSORFLOW: _tensorflow_writing, "tfrecord": Side("tfrecord", "write_examples")},
    ),
    "write-threads": Job(
        "Writing batches, by threads",
        ALL,
        {ONE: replace(_write, threads=1), TWO: _write},
        {LIMIT: Side("plain", "write_bytes")},
    ),
    "write-examples": Job(
        "Writing a record at a time",
        ALL,
        {TFRIO: Side("tfrio", "write_examples")},
        {TENSORFLOW: _tensorflow_writing},
    ),
    "shuffle-one-file": _shuffle("Shuffling one file", Storage()),
    "source": Job(
        "`Source.batch` of random numbers", ALL, {TFRIO: Side("tfrio", "read_from_source")}, {}
    ),
    "read-gzip": Job(
        "Reading one gzip file",
        SMALL,
        {TWO: replace(_read, storage=Storage("GZIP"))},
        {TENSORFLOW: replace(_tensorflow, storage=Storage("GZIP"))},
    ),
    "read-records": _beside_tensorflow("Reading serialized records", "read_records"),
    "read-examples": Job(
        "`read_examples` with no schema",
        SMALL,
        {TFRIO: Side("tfrio", "read_examples")},
        {peer: Side(peer, "read_examples") for peer in ("tfrecord-lite", "tfrecord")},
    ),
    "dataloader": Job(
        "A PyTorch DataLoader with two workers",
        ("bert", "tabular", "embedding"),
        {TFRIO: Side("tfrio-torch", "read_in_dataloader", threads=2)},
        {"tfrecord": Side("tfrecord", "read_in_dataloader", threads=2, needs_index=True)},
    ),
    "read-arrow": Job(
        "Reading to Arrow",
        ALL,
        {TFRIO: Side("tfrio-arrow", "read_arrow")},
        {"tfx-bsl": Side("tfx-bsl", "read_arrow")},
    ),
    "write-records": _beside_tensorflow("Writing serialized records", "write_records"),
    "write-gzip": _beside_tensorflow("Writing serialized records as gzip, level 1", "write_gzip"),
    "write-arrow": Job(
        "Writing from Arrow",
        EXAMPLES,
        {TFRIO: Side("tfrio-arrow", "write_arrow")},
        {"tfx-bsl": Side("tfx-bsl", "write_arrow")},
    ),
}
