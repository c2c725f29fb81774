"""From JPEGs in a file to augmented batches, on two cores."""

from __future__ import annotations

import io
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.peers import jpeg_pipelines as pipelines
from benchmarks.results import Comparison, Table, Verdict

TITLE, UNIT = "JPEGs, shuffled, decoded, cropped at random and resized to 224", "images a second"

_WIDTH, _HEIGHT = 500, 375
_COLUMN = f"{_WIDTH}x{_HEIGHT}"
_OURS, _DATALOADER = "tfrio, 2 threads", "DataLoader, 2 workers"
_TENSORFLOW, _ONLY_THE_CROP = "TensorFlow", "TensorFlow, decoding only the crop"
# Noise at several scales, with these weights, compresses about as a photograph does.
_SCALES = {64: 0.5, 16: 0.2, 4: 0.15, 1: 0.15}


def _jpeg(rng: np.random.Generator) -> bytes:
    from PIL import Image

    pixels = np.zeros((_HEIGHT, _WIDTH, 3))
    for scale, weight in _SCALES.items():
        noise = rng.integers(256, size=(_HEIGHT // scale, _WIDTH // scale, 3), dtype=np.uint8)
        pixels += weight * np.asarray(Image.fromarray(noise).resize((_WIDTH, _HEIGHT)))
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, "JPEG", quality=92)
    return file.getvalue()


def _write(path: str, count: int) -> None:
    rng = np.random.default_rng(0)
    images = [_jpeg(rng) for _ in range(16)]
    with tfrio.TFRecordWriter(path, index=True) as writer:
        for number in range(count):
            writer.write_example({"image": images[number % 16], "label": number % 1000})


def megabytes(set_up: Callable[..., pipelines.Epoch], *arguments: Any) -> tuple[float, float]:
    """Return the memory of this process and its workers after the imports, and its peak.

    A page that they share counts once. Mapped files do not count: the system caches a file just the
    same if it is read.
    """
    import psutil

    import tfrio.torch  # noqa: F401

    def now() -> float:
        processes = [psutil.Process(), *psutil.Process().children()]
        text = "".join(Path(f"/proc/{each.pid}/smaps_rollup").read_text() for each in processes)
        return sum(map(int, re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", text))) * 1024 / 1e6

    def watch() -> None:
        while not is_done.wait(0.02):
            samples.append(now())

    samples, is_done = [now()], threading.Event()
    epoch = set_up(*arguments)
    # The workers are forked here, before there is a second thread.
    epoch()
    watcher = threading.Thread(target=watch)
    watcher.start()
    epoch()
    is_done.set()
    watcher.join()
    return samples[0], max(*samples, now())


def _race_tensorflow(bench: Bench, table: Table, sides: dict[str, Call], path: str) -> None:
    """Race it beside `sides`, and keep the better of its two kinds of parallelism."""
    settings = {"2 calls": 2, "AUTOTUNE": -1}
    kinds = {_TENSORFLOW: False, _ONLY_THE_CROP: True}
    for label, only_the_crop in kinds.items():
        for name, calls in settings.items():
            arguments = (path, only_the_crop, calls)
            sides[f"{label}, {name}"] = Call("tensorflow", pipelines.tensorflow, *arguments)
    bench.race(table, _COLUMN, sides)
    for label in kinds:
        rows = [row for name in settings if (row := table.rows.pop(f"{label}, {name}", None))]
        if rows:
            table.rows[label] = max(rows, key=lambda row: row[_COLUMN].best)


def _judge_memory(bench: Bench, table: Table, path: str) -> None:
    start, peak = bench.once(Call("tfrio-torch", megabytes, pipelines.loader, path, 2))
    their_start, their_peak = bench.once(Call("tfrio-torch", megabytes, pipelines.dataloader, path))
    share = (peak - start) / (their_peak - their_start)
    what = f"memory above that of the imports, {_OURS} / {_DATALOADER}"
    table.verdicts += [
        Verdict(f"peak memory, {_OURS}", peak, " MB"),
        Verdict(f"peak memory, {_DATALOADER}", their_peak, " MB"),
        Verdict("of which the imports take", start, " MB"),
        Verdict(what, share, "x", "at most 0.5x", share <= 0.5),
    ]


def run(bench: Bench, table: Table) -> None:
    if not all(map(bench.has, ["PIL", "simplejpeg", "torch"])):
        return
    path = str(bench.scratch / "jpegs.tfrecord")
    _write(path, bench.scaled(640, least=2 * pipelines.BATCH_SIZE))

    def ours(*arguments: Any) -> Call:
        return Call("tfrio-torch", pipelines.loader, path, *arguments)

    sides = {
        _OURS: ours(2),
        "tfrio, 1 thread": ours(1),
        "tfrio, a Mix": ours(2, "mix"),
        "tfrio, a slice": ours(2, "slice"),
        "tfrio, resizing with Pillow": ours(2, "whole", pipelines.augment_with_pillow),
        _DATALOADER: Call("tfrio-torch", pipelines.dataloader, path),
        "DALI on the CPU": Call("dali", pipelines.dali, path, f"{path}.index"),
    }
    if bench.has("grain"):
        sides["Grain, 2 threads"] = Call("tfrio-torch", pipelines.grain, path)
    _race_tensorflow(bench, table, sides, path)
    table.judge(
        Comparison(_OURS, _TENSORFLOW),
        Comparison(_OURS, _ONLY_THE_CROP, 1.5),
        Comparison(_OURS, _DATALOADER, 1),
        Comparison(_OURS, "tfrio, 1 thread", 1.8),
        Comparison("tfrio, a Mix", _OURS, 0.9),
        Comparison("tfrio, a slice", _OURS, 0.9),
    )
    if _OURS in table.rows and bench.has("psutil"):
        _judge_memory(bench, table, path)
