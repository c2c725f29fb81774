"""Steps of RLDS episodes, and an MNIST-shaped folder, beside TensorFlow Datasets."""

from __future__ import annotations

import functools
import io
import itertools
import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.results import Measurement, Table

TITLE, UNIT = "TFDS and RLDS", "the units that the columns name"

_STEPS, _BATCH, _DIGITS_BATCH, _BUFFER, _THREADS = 100, 32, 256, 10_000, 2
_OFFSETS = {"steps/front": [-1, 0], "steps/action": range(8)}
_RATE, _FIRST, _DIGITS = "samples a second", "first batch, ms", "MNIST records a second"
# The cameras that TFDS does not decode. A buffer of decoded frames takes about 4 GB.
_PIPELINES = {
    "TFDS": [],
    "TFDS, one camera decoded": ["wrist"],
    "TFDS, decoded after the buffer": ["front", "wrist"],
}
_REPEATS = 3

Figures = dict[str, list[float]]


def _feature(name: str, **kind: Any) -> dict[str, Any]:
    return {"pythonClassName": f"tensorflow_datasets.core.features.{name}", **kind}


def _group(**features: Any) -> dict[str, Any]:
    return _feature("features_dict.FeaturesDict", featuresDict={"features": features})


def _image(*shape: int) -> dict[str, Any]:
    return _feature("image_feature.Image", image={"shape": {"dimensions": shape}, "dtype": "uint8"})


def _write(folder: Path, features: Any, records: Iterable[Any], count: int, shards: int) -> Path:
    folder = folder / "data" / "1.0.0"
    folder.mkdir(parents=True)
    split = {"name": "train", "shardLengths": [count // shards] * shards}
    info = {"name": "data", "version": "1.0.0", "fileFormat": "tfrecord", "splits": [split]}
    (folder / "dataset_info.json").write_text(json.dumps(info))
    (folder / "features.json").write_text(json.dumps(features))
    endless = itertools.cycle(map(tfrio.encode_example, records))
    for shard in range(shards):
        with tfrio.TFRecordWriter(folder / f"data-train.tfrecord-{shard:05}-of-{shards:05}") as out:
            for record in itertools.islice(endless, count // shards):
                out.write(record)
    return folder


def _pictures(count: int, side: int, file_format: str) -> list[bytes]:
    """Return smooth pictures: JPEGs with a camera's grain, or grey strokes on black."""
    from PIL import Image

    rng, pictures = np.random.default_rng(0), []
    for _ in range(count):
        coarse = Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8))
        pixels = np.asarray(coarse.resize((side, side), Image.Resampling.BICUBIC), float)
        if file_format == "JPEG":
            pixels += rng.normal(0, 6, (side, side, 1))
        else:
            pixels = (pixels[..., 0] - 190) * 8
        file = io.BytesIO()
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, file_format, quality=90)
        pictures.append(file.getvalue())
    return pictures


def _write_episodes(folder: Path, count: int, frames: list[bytes]) -> Path:
    action = {"shape": {"dimensions": [7]}, "dtype": "float32"}
    camera = _image(256, 256, 3)
    step = _group(
        front=camera, wrist=camera, action=_feature("tensor_feature.Tensor", tensor=action)
    )
    steps = _feature("dataset_feature.Dataset", sequence={"feature": step, "length": -1})
    actions = np.random.default_rng(0).random(_STEPS * 7, np.float32)
    episode = {"steps/front": frames, "steps/wrist": frames[::-1], "steps/action": actions}
    return _write(folder, _group(steps=steps), [episode], count, shards=8)


def _write_digits(folder: Path, count: int) -> Path:
    label = _feature("class_label_feature.ClassLabel", classLabel={"numClasses": 10})
    records = [{"image": png, "label": n % 10} for n, png in enumerate(_pictures(1000, 28, "PNG"))]
    return _write(folder, _group(image=_image(28, 28, 1), label=label), records, count, shards=1)


def _samples(folder: Path, **keywords: Any) -> tfrio.Source:
    source = tfrio.tfds.load(folder, "train", **keywords)
    return tfrio.windows(source, _OFFSETS, index=folder.parent / "index")


def _our_steps(folder: Path) -> Iterator[Any]:
    loader = tfrio.Loader(_samples(folder), batch_size=_BATCH, shuffle=True, threads=_THREADS)
    for epoch in itertools.count():
        loader.set_epoch(epoch)
        yield from (values["steps/front"] for values, _ in loader)


def _our_digits(folder: Path) -> Iterable[Any]:
    source = tfrio.tfds.load(folder, "train")
    return tfrio.Loader(source, batch_size=_DIGITS_BATCH, threads=_THREADS)


def _their_load(folder: Path, **keywords: Any) -> Any:
    import tensorflow_datasets as tfds

    return tfds.load("data", split="train", data_dir=folder.parents[1], download=False, **keywords)


def _their_steps(folder: Path, encoded: list[str], buffer: int) -> Iterator[Any]:
    """TFDS leaves the cameras in `encoded` as they are. If it must, the last stage decodes."""
    import tensorflow as tf
    import tensorflow_datasets as tfds

    def cut(steps: Any) -> Any:
        count, parts = tf.shape(steps["action"])[0], []
        for key, offsets in _OFFSETS.items():
            wanted = tf.range(count)[:, None] + list(offsets)
            places = tf.clip_by_value(wanted, 0, count - 1)
            parts += [tf.gather(steps[key.removeprefix("steps/")], places), wanted == places]
        return tf.data.Dataset.from_tensor_slices(tuple(parts))

    def decode(frames: Any, *rest: Any) -> Any:
        return tf.stack([tf.io.decode_jpeg(frame, 3) for frame in tf.unstack(frames, 2)]), *rest

    decoders = {"steps": {camera: tfds.decode.SkipDecoding() for camera in encoded}}
    episodes = _their_load(folder, shuffle_files=True, decoders=decoders).repeat()
    steps = episodes.flat_map(lambda episode: episode["steps"].batch(_STEPS)).prefetch(2)
    samples = steps.flat_map(cut).shuffle(buffer)
    if "front" in encoded:
        samples = samples.map(decode, tf.data.AUTOTUNE)
    return (batch[0] for batch in tfds.as_numpy(samples.batch(_BATCH).prefetch(2)))


def _their_digits(folder: Path) -> Iterable[Any]:
    import tensorflow_datasets as tfds

    return tfds.as_numpy(_their_load(folder, batch_size=_DIGITS_BATCH))


def _time_steps(start: Callable[[], Iterator[Any]], seconds: float, starts: int) -> Figures:
    waits, rates = [], []
    for _ in range(starts):
        began = time.perf_counter()
        batches = start()
        assert next(batches).shape == (_BATCH, 2, 256, 256, 3)
        waits.append(1000 * (time.perf_counter() - began))
    for _ in range(10):  # Uses up what was prefetched during the wait.
        next(batches)
    for _ in range(_REPEATS):
        began, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < seconds:
            count += len(next(batches))
        rates.append(count / elapsed)
    return {_RATE: rates, _FIRST: waits}


def _time_digits(start: Callable[[], Iterable[Any]]) -> Figures:
    rates = []
    for _ in range(_REPEATS):
        began = time.perf_counter()
        count = sum(len(batch["label"]) for batch in start())
        rates.append(count / (time.perf_counter() - began))
    return {_DIGITS: rates}


def ours(episodes: Path, digits: Path, seconds: float) -> dict[str, Figures]:
    _samples(episodes)[0]  # Builds the index, and imports the decoders.
    steps = _time_steps(lambda: _our_steps(episodes), seconds, _REPEATS)
    return {"tfrio": steps | _time_digits(lambda: _our_digits(digits))}


def theirs(episodes: Path, digits: Path, seconds: float, buffer: int) -> dict[str, Figures]:
    os.environ["NO_GCE_CHECK"] = "true"
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    _their_load(digits)  # Imports TensorFlow.
    rows = {"TFDS": _time_digits(lambda: _their_digits(digits))}
    for label, encoded in _PIPELINES.items():
        start = functools.partial(_their_steps, episodes, encoded, buffer)
        rows[label] = _time_steps(start, seconds, 1) | rows.get(label, {})
    return rows


def _offline() -> list[str]:
    """Return a command that takes the network away, where that is allowed."""
    command = ["unshare", "-n"]
    is_allowed = shutil.which("unshare") and subprocess.run([*command, "true"]).returncode == 0
    return command if is_allowed else []


def run(bench: Bench, table: Table) -> None:
    if not bench.has("PIL"):
        return
    frames = _pictures(_STEPS, 256, "JPEG")
    episodes = _write_episodes(bench.scratch / "episodes", bench.scaled(128), frames)
    digits = _write_digits(bench.scratch / "digits", bench.scaled(60_000))
    arguments = episodes, digits, 5 * bench.seconds
    rows = bench.once(Call("tfrio", ours, *arguments))
    if bench.has("tensorflow_datasets") and bench.peers.get("tensorflow"):
        call = Call("tensorflow", theirs, *arguments, bench.scaled(_BUFFER))
        with bench.noting_failure(f"{table.name}: TFDS"):
            rows |= bench.once(call, _offline())
    for label, figures in rows.items():
        for column, samples in figures.items():
            table.add(label, column, Measurement(sorted(samples, reverse=column != _FIRST)))
