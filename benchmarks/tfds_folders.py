"""What the jobs on TFDS folders share: RLDS episodes, and the real TFDS kept off the network."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np

import tfrio

STEPS, FRAME = 100, (256, 256, 3)
CAMERAS = ["front", "wrist"]
EPISODES = "100 steps, two 256x256 JPEG cameras"


def import_tfds() -> Any:
    os.environ["NO_GCE_CHECK"] = "true"
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    tfds.disable_progress_bar()
    return tfds


def load_with_tfds(folder: Path, **keywords: Any) -> Any:
    builder = import_tfds().builder_from_directory(folder / "1.0.0")
    return builder.as_dataset("train", **keywords)


def smooth_picture(rng: np.random.Generator, side: int) -> Any:
    coarse = tfrio.image.encode(rng.integers(0, 256, (8, 8, 3), np.uint8))
    return tfrio.image.decode(coarse, size=(side, side)).astype(np.float32)


def save_scenes(folder: Path) -> Path:
    """Save a few smooth frames with a camera's grain, of which episodes are made."""
    rng = np.random.default_rng(0)
    frames = [smooth_picture(rng, FRAME[0]) + rng.normal(0, 6, (*FRAME[:2], 1)) for _ in range(10)]
    np.save(path := folder / "scenes.npy", np.clip(frames, 0, 255).astype(np.uint8))
    return path


def episode(scenes: Path, number: int) -> dict[str, Any]:
    """Return pixels that are in memory once for each step, as those of a recording would be."""
    rng, frames = np.random.default_rng(number), np.load(scenes)
    steps = {camera: frames[rng.integers(len(frames), size=STEPS)] for camera in CAMERAS}
    return {"steps": steps | {"action": rng.random((STEPS, 7), np.float32)}}


def build_with_tfrio(folder: Path, scenes: Path, count: int, processes: int) -> int:
    # TFDS encodes at this quality too.
    camera = tfrio.ImageFeature(FRAME, format="jpeg", quality=95)
    action = tfrio.FixedLenFeature([7], "float32")
    features = {"steps": tfrio.tfds.Steps(dict.fromkeys(CAMERAS, camera) | {"action": action})}
    make = functools.partial(episode, scenes)
    info = tfrio.tfds.write(
        folder, {"train": range(count)}, features, make=make, processes=processes
    )
    return info.splits["train"]


def build_with_tfds(folder: Path, scenes: Path, count: int) -> int:
    tfds = import_tfds()
    camera = tfds.features.Image(shape=FRAME, encoding_format="jpeg")
    action = tfds.features.Tensor(shape=(7,), dtype=np.float32)
    steps = tfds.features.Dataset(dict.fromkeys(CAMERAS, camera) | {"action": action})
    builder = tfds.dataset_builders.store_as_tfds_dataset(
        "episodes",
        "1.0.0",
        tfds.features.FeaturesDict({"steps": steps}),
        {"train": ((number, episode(scenes, number)) for number in range(count))},
        data_dir=folder,
        download_config=tfds.download.DownloadConfig(try_download_gcs=False),
        disable_shuffling=True,
    )
    return int(builder.info.splits["train"].num_examples)
