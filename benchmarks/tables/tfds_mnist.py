"""Reading an MNIST-shaped TFDS folder in batches, beside TFDS. Each pass opens the folder."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.results import Table
from benchmarks.tfds_folders import import_tfds, load_with_tfds, smooth_picture

TITLE, UNIT = "An MNIST-shaped TFDS folder", "records a second"

_RECORDS, _PICTURES, _SIDE, _BATCH = 60_000, 1000, 28, 256


def _write(folder: Path, count: int) -> None:
    """Write grey strokes on black."""
    rng = np.random.default_rng(0)
    strokes = ((smooth_picture(rng, _SIDE)[..., 0] - 170) * 8 for _ in range(min(count, _PICTURES)))
    pngs = [tfrio.image.encode(pixels.clip(0, 255).astype(np.uint8)) for pixels in strokes]
    records = [{"image": pngs[n % len(pngs)], "label": n % 10} for n in range(count)]
    features = {
        "image": tfrio.ImageFeature((_SIDE, _SIDE, 1)),
        "label": tfrio.FixedLenFeature([], "int64"),
    }
    labels = {"label": list("0123456789")}
    tfrio.tfds.write(folder, {"train": records}, features, labels=labels, shards=1, processes=1)


def ours(folder: Path) -> Callable[[], int]:
    def read() -> int:
        loader = tfrio.Loader(tfrio.tfds.load(folder, "train"), batch_size=_BATCH, threads=2)
        return sum(len(batch["label"]) for batch in loader)

    return read


def theirs(folder: Path) -> Callable[[], int]:
    def read() -> int:
        batches = import_tfds().as_numpy(load_with_tfds(folder, batch_size=_BATCH))
        return sum(len(batch["label"]) for batch in batches)

    return read


def run(bench: Bench, table: Table) -> None:
    if not bench.has("PIL"):
        return
    _write(folder := bench.scratch / "digits", bench.scaled(_RECORDS))
    sides = {"tfrio": Call("tfrio", ours, folder)}
    if bench.has("tensorflow_datasets"):
        sides["TFDS"] = Call("tensorflow", theirs, folder)
    bench.race(table, "28x28 PNG", sides)
    table.compare("tfrio", "TFDS")
