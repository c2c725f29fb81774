"""Shuffled RLDS steps, each with two frames and eight actions, beside TFDS's shuffle buffer."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tfrio
from benchmarks import tfds_folders
from benchmarks.bench import Bench, Call
from benchmarks.results import Table

TITLE, UNIT = "Shuffled RLDS steps", "samples a second"

_EPISODES, _BUFFER, _BATCH, _BATCHES_A_PASS = 128, 10_000, 32, 40
_OFFSETS = {"steps/front": [-1, 0], "steps/action": range(8)}
# Whether TFDS decodes frames before its buffer, which then takes about 4 GB.
_PIPELINES = {"TFDS": True, "TFDS, decoded after the buffer": False}


def _passes(frames: Iterator[Any], batches: int) -> Callable[[], int]:
    assert next(frames).shape == (_BATCH, 2, *tfds_folders.FRAME)
    return lambda: sum(map(len, itertools.islice(frames, batches)))


def ours(folder: Path, batches: int) -> Callable[[], int]:
    samples = tfrio.windows(tfrio.tfds.load(folder, "train"), _OFFSETS)
    loader = tfrio.Loader(samples, batch_size=_BATCH, shuffle=True, threads=2)
    return _passes((values["steps/front"] for values, _ in loader.repeat()), batches)


def theirs(folder: Path, batches: int, decodes_early: bool, buffer: int) -> Callable[[], int]:
    """The camera that is not used is never decoded."""
    import tensorflow as tf

    tfds = tfds_folders.import_tfds()

    def cut(steps: Any) -> Any:
        count, parts = tf.shape(steps["action"])[0], []
        for key, offsets in _OFFSETS.items():
            wanted = tf.range(count)[:, None] + list(offsets)
            places = tf.clip_by_value(wanted, 0, count - 1)
            parts += [tf.gather(steps[key.removeprefix("steps/")], places), wanted == places]
        return tf.data.Dataset.from_tensor_slices(tuple(parts))

    def decode(frames: Any, *rest: Any) -> Any:
        return tf.stack([tf.io.decode_jpeg(frame, 3) for frame in tf.unstack(frames, 2)]), *rest

    encoded = ["wrist"] if decodes_early else tfds_folders.CAMERAS
    decoders = {"steps": {camera: tfds.decode.SkipDecoding() for camera in encoded}}
    episodes = tfds_folders.load_with_tfds(folder, shuffle_files=True, decoders=decoders).repeat()
    steps = episodes.flat_map(lambda one: one["steps"].batch(tfds_folders.STEPS)).prefetch(2)
    samples = steps.flat_map(cut).shuffle(buffer)
    if not decodes_early:
        samples = samples.map(decode, tf.data.AUTOTUNE)
    return _passes((one[0] for one in tfds.as_numpy(samples.batch(_BATCH).prefetch(2))), batches)


def run(bench: Bench, table: Table) -> None:
    if not bench.has("PIL"):
        return
    folder, scenes = bench.scratch / "episodes", tfds_folders.save_scenes(bench.scratch)
    tfds_folders.build_with_tfrio(folder, scenes, bench.scaled(_EPISODES, least=1), processes=1)
    work = folder, bench.scaled(_BATCHES_A_PASS, least=1)
    sides = {"tfrio": Call("tfrio", ours, *work)}
    for label, decodes_early in _PIPELINES.items() if bench.has("tensorflow_datasets") else ():
        sides[label] = Call("tensorflow", theirs, *work, decodes_early, bench.scaled(_BUFFER))
    bench.race(table, tfds_folders.EPISODES, sides)
    table.compare("tfrio", *_PIPELINES)
