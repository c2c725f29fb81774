"""Train an image classifier on two ranks, stop in the middle of an epoch, and resume on three.

Each record's augmentation depends on the seed, the epoch and the record alone, so the model sees
the same pixels for it as in an unbroken run. It needs the extras `torch` and `image`.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist

import tfrio
import tfrio.torch

FEATURES = {
    "id": tfrio.FixedLenFeature([], "int64"),
    "image": tfrio.ImageFeature((24, 24, 3)),
    "label": tfrio.FixedLenFeature([], "int64"),
}
RECORDS, BATCH_SIZE, EPOCHS, CROP = 500, 16, 3, 16


def write_shards(folder: Path) -> None:
    """Make noisy images whose stripes run across (label 0) or down (label 1)."""
    rng = np.random.default_rng(0)
    stripes = np.arange(24) // 2 % 2 * 128
    with tfrio.ShardedWriter(str(folder / "train"), shards=4, features=FEATURES) as writer:
        for number, label in enumerate(rng.integers(2, size=RECORDS)):
            pattern = stripes[:, None] if label else stripes[:, None, None]
            image = (pattern + rng.integers(128, size=(24, 24, 3))).astype(np.uint8)
            writer.write_example({"id": number, "image": image, "label": label})


def augment(example: dict, rng: np.random.Generator) -> dict:
    """Crop and mirror at random. All randomness comes from `rng`."""
    top, left = rng.integers(24 - CROP + 1, size=2)
    image = example["image"][top : top + CROP, left : left + CROP]
    if rng.random() < 0.5:
        image = image[:, ::-1]
    return example | {"image": image.transpose(2, 0, 1)}


def learn(model: torch.nn.Module, optimizer: torch.optim.Optimizer, batch: dict) -> float:
    loss = torch.nn.functional.cross_entropy(model(batch["image"] / 128 - 1), batch["label"])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def train(folder: Path, most_steps: int | None) -> None:
    """Go on from the folder's checkpoint, if it has one. Save one after `most_steps`."""
    loader = tfrio.torch.Loader(
        folder / "train@4", FEATURES, BATCH_SIZE, shuffle=True, transform=augment
    )
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 3),
        torch.nn.ReLU(),
        torch.nn.AdaptiveAvgPool2d(1),
        torch.nn.Flatten(),
        torch.nn.Linear(8, 2),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if (checkpoint := folder / "checkpoint.pt").exists():
        for name, state in torch.load(checkpoint).items():
            parts[name].load_state_dict(state)

    parallel = torch.nn.parallel.DistributedDataParallel(model)
    steps = 0
    for epoch in range(loader.state_dict()["epoch"], EPOCHS):
        for batch in loader:
            loss = learn(parallel, optimizer, batch)
            if dist.get_rank() == 0 and steps % 4 == 0:
                print(
                    f"epoch {epoch} on {dist.get_world_size()} ranks: loss {loss:.3f}", flush=True
                )
            steps += 1
            if steps == most_steps:
                # The loader's state is the same on every rank.
                if dist.get_rank() == 0:
                    torch.save(
                        {name: part.state_dict() for name, part in parts.items()}, checkpoint
                    )
                return


def run_rank(rank: int, ranks: int, meeting: str, folder: Path, most_steps: int | None) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{meeting}/store", rank=rank, world_size=ranks)
    train(folder, most_steps)
    dist.destroy_process_group()


def launch(folder: Path, ranks: int, most_steps: int | None = None, method: str = "spawn") -> None:
    """Start the ranks, as `torchrun` would."""
    with tempfile.TemporaryDirectory() as meeting:
        arguments = (ranks, meeting, folder, most_steps)
        torch.multiprocessing.start_processes(run_rank, arguments, ranks, start_method=method)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_shards(Path(name))
        launch(Path(name), ranks=2, most_steps=21)
        launch(Path(name), ranks=3)
