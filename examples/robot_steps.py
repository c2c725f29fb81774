"""Train a PyTorch policy on an exact shuffle of the steps of two RLDS data sets, mixed by weight.

Usage: python robot_steps.py FIRST_FOLDER SECOND_FOLDER INDEX_FOLDER
"""

import sys
from typing import Any

import numpy as np
import torch

import tfrio
import tfrio.torch

IMAGE, ACTION = "steps/observation/image", "steps/action"
WEIGHTS = [3, 1]
HORIZON = 4
SIDE = 16


def action_statistics(folder: str, index: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and deviation of each part of an action. No image is decoded for this."""
    episodes = tfrio.tfds.load(folder, "train", keys=[ACTION], index=index)
    batches = tfrio.Loader(episodes, batch_size=16)
    actions = np.concatenate([batch["steps"]["action"].flat_values for batch in batches])
    return actions.mean(0), np.maximum(actions.std(0), 1e-6)


def train(folders: list[str], index: str) -> None:
    statistics = [action_statistics(folder, index) for folder in folders]
    for folder, (mean, deviation) in zip(folders, statistics, strict=True):
        print(f"{folder}: mean {mean[0]:.3f}, deviation {deviation[0]:.3f}")

    def prepare(sample: Any, rng: np.random.Generator) -> dict[str, Any]:
        values, valid = sample
        mean, deviation = statistics[values["source"]]
        # Cameras differ in size, so each is sampled on the same grid.
        rows, columns = (np.arange(SIDE) * length // SIDE for length in values[IMAGE].shape[1:3])
        frames = values[IMAGE][:, rows][:, :, columns] / 255 - 0.5
        return {
            "frames": (frames + rng.normal(0, 0.01, frames.shape)).astype(np.float32),
            "actions": ((values[ACTION] - mean) / deviation).astype(np.float32),
            "valid": valid[ACTION],
            "source": values["source"],
        }

    offsets = {IMAGE: [-1, 0], ACTION: range(HORIZON)}
    samples = [
        tfrio.windows(tfrio.tfds.load(folder, "train", keys=offsets), offsets, index=index)
        for folder in folders
    ]
    mix = tfrio.Mix(samples, WEIGHTS, key="source")
    loader = tfrio.torch.Loader(mix, batch_size=32, shuffle=True, transform=prepare)

    torch.manual_seed(0)
    size = len(statistics[0][0])
    model = torch.nn.Sequential(
        torch.nn.Flatten(),
        torch.nn.Linear(2 * SIDE * SIDE * 3, 64),
        torch.nn.ReLU(),
        torch.nn.Linear(64, HORIZON * size),
        torch.nn.Unflatten(1, (HORIZON, size)),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    for epoch in range(5):
        losses, drawn = [], torch.zeros(len(folders), dtype=torch.int64)
        for batch in loader:
            # Actions past the end of an episode only repeat its last one.
            loss = (model(batch["frames"]) - batch["actions"])[batch["valid"]].square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
            drawn += torch.bincount(batch["source"], minlength=len(folders))
        print(f"epoch {epoch}: loss {np.mean(losses):.3f}, steps drawn {drawn.tolist()}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    train(sys.argv[1:3], sys.argv[3])
