"""What is timed, beside whom, and against which targets."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks.data import Layout
from benchmarks.results import Comparison
from benchmarks.workloads import WORKLOADS

ALL = tuple(WORKLOADS)
EXAMPLES = tuple(name for name in ALL if name != "sequence")
SMALL = ("mnist", "bert", "tabular", "text")
# Long lists under few keys, and the opposite.
SWEPT = ("bert", "tabular")

ONE, TWO, TFRIO, TENSORFLOW = "tfrio, 1 thread", "tfrio, 2 threads", "tfrio", "TensorFlow"
LATER_EPOCH = "tfrio, later epoch"
IN_ORDER, LIMIT = "tfrio, in order", "plain read or write"


@dataclass(frozen=True)
class Side:
    """One row of a table."""

    peer: str
    operation: str
    layout: Layout = field(default_factory=Layout)
    threads: int = 1
    batch_size: int | None = None
    cold: bool = False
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
    sides: Mapping[str, Side]
    comparisons: Sequence[Comparison]


def released(label: str) -> str:
    """Return the name of the release's row, or process, that matches one of ours."""
    return label.replace("tfrio", "release", 1)


def _with_release(sides: Mapping[str, Side]) -> dict[str, Side]:
    """Put the release beside each side. Both get all of the records, however long that takes."""
    paired: dict[str, Side] = {}
    for label, side in _all_with(sides, patience=math.inf).items():
        paired |= {label: side, released(label): replace(side, peer=released(side.peer))}
    return paired


_one = Side("tfrio", "read_batches")
_two = replace(_one, threads=2)
_write = Side("tfrio", "write_batches")
_plain_read = Side("plain", "read_bytes")
_plain_write = Side("plain", "write_bytes")
_tensorflow = Side(
    "tensorflow", "read_batches", threads=2, settings=("parallel", "map", "autotune"), patience=3
)
# Autotuning cannot win a run as short as these.
_tensorflow_briefly = replace(_tensorflow, settings=("parallel", "map"), patience=1)
_tfx_read = Side("tfx-bsl", "read_arrow")
_other_readers = {
    "tfx-bsl": _tfx_read,
    "DALI": Side("dali", "read_batches", threads=2, needs_index=True, workloads=EXAMPLES),
    "tfrecord-lite": Side("tfrecord-lite", "read_batches", workloads=EXAMPLES),
    "tfrecord": Side("tfrecord", "read_batches"),
}


def _all_with(sides: Mapping[str, Side], **changes: Any) -> dict[str, Side]:
    return {label: replace(side, **changes) for label, side in sides.items()}


def _beside_tensorflow(operation: str) -> dict[str, Side]:
    return {TFRIO: Side("tfrio", operation), TENSORFLOW: Side("tensorflow", operation)}


def _variant(title: str, workloads: tuple[str, ...], usual: Layout, variant: Layout) -> Job:
    """tfrio on an unusual layout, beside itself on the usual one."""
    ours = _all_with({ONE: _one, TWO: _two}, patience=math.inf)
    sides = {f"{label}, usual": side for label, side in _all_with(ours, layout=usual).items()}
    comparisons = [Comparison(label, f"{label}, usual") for label in ours]
    return Job(title, workloads, _all_with(ours, layout=variant) | sides, comparisons)


def _batch_sizes(*sizes: int) -> Job:
    readers = {ONE: _one, TWO: _two, TENSORFLOW: _tensorflow_briefly}
    sides = {
        f"{label}, batch {size}": replace(side, batch_size=size, patience=0.5)
        for size in sizes
        for label, side in readers.items()
    }
    comparisons = [
        Comparison(f"{label}, batch {size}", f"{baseline}, batch {size}")
        for size in sizes
        for label, baseline in [(ONE, TENSORFLOW), (TWO, ONE)]
    ]
    return Job("`read_batches` by batch size", SWEPT, sides, comparisons)


JOBS = {
    "read": Job(
        "Reading batches",
        ALL,
        _with_release({ONE: _one, TWO: _two})
        | {TENSORFLOW: _tensorflow, **_other_readers, LIMIT: _plain_read},
        [
            Comparison(ONE, TENSORFLOW, 10),
            Comparison(TWO, TENSORFLOW, 16),
            Comparison(TWO, ONE, 1, everywhere=True),
            *(Comparison(ONE, peer, 1, everywhere=True) for peer in [TENSORFLOW, *_other_readers]),
        ],
    ),
    "reordered": Job(
        "Reading batches, with keys reordered in every record and half of them unwanted",
        SWEPT,
        _all_with(
            _with_release({ONE: _one}) | {TENSORFLOW: _tensorflow}, layout=Layout(reordered=True)
        ),
        [Comparison(ONE, TENSORFLOW, 6), Comparison(ONE, released(ONE))],
    ),
    "shuffle": Job(
        "A shuffled epoch: an exact `Loader`, beside TensorFlow's `shuffle(10000)`",
        ALL,
        {
            ONE: Side("tfrio", "read_shuffled", patience=math.inf),
            **_with_release(
                {
                    TWO: replace(_two, operation="read_shuffled"),
                    LATER_EPOCH: replace(_two, operation="read_later_epoch"),
                    "tfrio, Source.batch": Side("tfrio", "read_from_source"),
                }
            ),
            IN_ORDER: replace(_two, patience=math.inf),
            TENSORFLOW: replace(_tensorflow_briefly, operation="read_shuffled", patience=2),
            LIMIT: _plain_read,
        },
        [
            Comparison(TWO, TENSORFLOW, 6),
            *(Comparison(label, IN_ORDER, 0.75) for label in (TWO, LATER_EPOCH)),
        ],
    ),
    "read-gzip": Job(
        "Reading batches from gzip",
        SMALL,
        _all_with({TWO: _two, TENSORFLOW: _tensorflow_briefly}, layout=Layout(compression="GZIP")),
        [Comparison(TWO, TENSORFLOW, 2.5)],
    ),
    "read-records": Job(
        "`read_records`, beside `tf_record_iterator`",
        SMALL,
        _beside_tensorflow("read_records") | {LIMIT: _plain_read},
        [Comparison(TFRIO, TENSORFLOW, 4)],
    ),
    "read-examples": Job(
        "`read_examples` with no schema",
        SMALL,
        {peer: Side(peer, "read_examples") for peer in (TFRIO, "tfrecord-lite", "tfrecord")},
        [Comparison(TFRIO, "tfrecord-lite", 3), Comparison(TFRIO, "tfrecord", 10)],
    ),
    "dataloader": Job(
        "A PyTorch DataLoader with two workers",
        ("bert", "tabular", "embedding"),
        {
            **_with_release({TFRIO: Side("tfrio-torch", "read_in_dataloader", threads=2)}),
            "tfrecord": Side("tfrecord", "read_in_dataloader", threads=2, needs_index=True),
        },
        [Comparison(TFRIO, "tfrecord")],
    ),
    "read-arrow": Job(
        "Reading to Arrow, on one thread",
        ALL,
        {TFRIO: Side("tfrio-arrow", "read_arrow"), "tfx-bsl": _tfx_read},
        [Comparison(TFRIO, "tfx-bsl", 4)],
    ),
    "write": Job(
        "Writing Examples from NumPy",
        ALL,
        {
            "tfrio, write_batch": replace(_write, patience=math.inf),
            **_with_release({"tfrio, write_example": Side("tfrio", "write_examples")}),
            TENSORFLOW: Side("tensorflow", "write_examples"),
            "tfrecord": Side("tfrecord", "write_examples"),
            LIMIT: _plain_write,
        },
        [
            Comparison("tfrio, write_batch", TENSORFLOW, 50),
            Comparison("tfrio, write_example", TENSORFLOW, 20),
        ],
    ),
    "write-threads": Job(
        "`write_batch` by number of threads",
        ALL,
        _with_release({ONE: _write}) | {TWO: replace(_write, threads=2, patience=math.inf)},
        [Comparison(ONE, released(ONE))],
    ),
    "write-records": Job(
        "Writing serialized records",
        SMALL,
        _beside_tensorflow("write_records") | {LIMIT: _plain_write},
        [Comparison(TFRIO, TENSORFLOW, 3)],
    ),
    "write-gzip": Job(
        "Writing serialized records as gzip at level 1",
        SMALL,
        _beside_tensorflow("write_gzip"),
        [Comparison(TFRIO, TENSORFLOW, 3)],
    ),
    "write-arrow": Job(
        "Writing from Arrow",
        EXAMPLES,
        {TFRIO: Side("tfrio-arrow", "write_arrow"), "tfx-bsl": Side("tfx-bsl", "write_arrow")},
        [Comparison(TFRIO, "tfx-bsl", 4)],
    ),
    "tensorflow-files": _variant(
        "`read_batches` on files that TensorFlow wrote",
        ALL,
        Layout(divisor=64, copies=64),
        Layout(divisor=64, copies=64, by_tensorflow=True),
    ),
    "batch-sizes": _batch_sizes(1, 16, 256, 4096),
    "ten-times": _variant(
        "`read_batches` on ten times the data", SWEPT, Layout(), Layout(copies=10)
    ),
    "small-files": Job(
        "Reading batches from files of 100 records",
        SWEPT,
        _all_with(
            _with_release({ONE: _one, TWO: _two})
            | {TENSORFLOW: _tensorflow_briefly, LIMIT: _plain_read},
            layout=Layout(records_a_file=100, divisor=2),
        ),
        [
            Comparison(label, other)
            for label in (ONE, TWO)
            for other in (TENSORFLOW, released(label))
        ],
    ),
    "cold-shuffle": Job(
        "A shuffled epoch with a cold page cache",
        ("bert", "embedding", "images"),
        _with_release({TWO: replace(_two, operation="read_shuffled", cold=True)}),
        [Comparison(TWO, released(TWO), 1, everywhere=True)],
    ),
    "cold": Job(
        "Reading batches with a cold page cache",
        ("bert", "images"),
        _all_with(
            {ONE: _one, TWO: _two, TENSORFLOW: _tensorflow_briefly, LIMIT: _plain_read}, cold=True
        ),
        [Comparison(ONE, TENSORFLOW), Comparison(TWO, TENSORFLOW)],
    ),
}
