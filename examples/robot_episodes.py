"""Turn recorded robot episodes, an .npz file for each, into an RLDS data set.

Usage: python robot_episodes.py [RECORDINGS_FOLDER OUTPUT_FOLDER]
Without arguments, it makes up a few recordings.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import tfrio
from tfrio import FixedLenFeature

FLAG = FixedLenFeature([], "bool")
FEATURES = {
    "episode_metadata": {"file_path": FixedLenFeature([], "string"), "success": FLAG},
    "steps": tfrio.tfds.Steps(
        {
            "observation": {
                "image": tfrio.ImageFeature((64, 64, 3), fit="crop", format="jpeg"),
                "state": FixedLenFeature([7], "float32"),
            },
            "action": FixedLenFeature([7], "float32"),
            "language_instruction": FixedLenFeature([], "string"),
            "reward": FixedLenFeature([], "float32"),
            "is_first": FLAG,
            "is_last": FLAG,
            "is_terminal": FLAG,
        }
    ),
}


def make_episode(path: Path) -> dict[str, Any]:
    with np.load(path) as recording:
        success, count = bool(recording["success"]), len(recording["actions"])
        is_last = np.arange(count) == count - 1
        steps = {
            "observation": {"image": recording["frames"], "state": recording["joints"]},
            "action": recording["actions"],
            "language_instruction": [str(recording["task"])] * count,
            "reward": (is_last & success).astype(np.float32),
            "is_first": np.arange(count) == 0,
            "is_last": is_last,
            "is_terminal": is_last & success,
        }
    return {"episode_metadata": {"file_path": path.name, "success": success}, "steps": steps}


def build(recordings: Path, output: Path) -> None:
    paths = sorted(recordings.glob("*.npz"))
    held_out = max(len(paths) // 10, 1)
    splits = {"train": paths[held_out:], "val": paths[:held_out]}
    info = tfrio.tfds.write(output, splits, FEATURES, make=make_episode, resume=True)
    print(f"{info.name} {info.version}: {info.splits}")


def make_up_recordings(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for number in range(10):
        count = 5 + number
        np.savez(
            folder / f"{number}.npz",
            frames=rng.integers(0, 256, (count, 72, 96, 3), np.uint8),
            joints=rng.normal(size=(count, 7)),
            actions=rng.normal(size=(count, 7)),
            task="push the block",
            success=number % 3 > 0,
        )


if len(sys.argv) == 3:
    build(Path(sys.argv[1]), Path(sys.argv[2]))
elif len(sys.argv) == 1:
    with tempfile.TemporaryDirectory() as scratch:
        make_up_recordings(Path(scratch))
        build(Path(scratch), Path(scratch, "pushing"))
else:
    sys.exit(__doc__)
