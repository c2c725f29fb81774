"""The usual ImageNet recipe: random crops and mirroring to train, the middle crop to validate.

It trains on two ranks, stops in the middle of an epoch, and resumes on three. Each record's
augmentation depends on the seed, the epoch and the record alone, so the model sees the same pixels
for it as in an unbroken run. It needs the extra `torch`.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist

import tfrio
import tfrio.torch

# The image stays encoded until its crop is chosen, so that only the crop is decoded.
FEATURES = {
    "id": tfrio.FixedLenFeature([], "int64"),
    "image": tfrio.FixedLenFeature([], "string"),
    "label": tfrio.FixedLenFeature([], "int64"),
}
RECORDS = {"train": 500, "validation": 100}
BATCH_SIZE, EPOCHS = 16, 3
SIZE = (24, 24)  # For ImageNet, (224, 224).


def write_shards(folder: Path) -> None:
    """Make noisy JPEGs of many sizes, whose stripes run across (label 0) or down (label 1)."""
    rng = np.random.default_rng(0)
    features = FEATURES | {"image": tfrio.ImageFeature(format="jpeg", quality=90)}
    for split, records in RECORDS.items():
        with tfrio.ShardedWriter(folder / split, shards=4, features=features) as writer:
            for number, label in enumerate(rng.integers(2, size=records)):
                height, width = rng.integers(32, 48, size=2)
                stripes = np.indices((height, width, 3))[label] // 3 % 2 * 192
                image = (stripes + rng.integers(64, size=stripes.shape)).astype(np.uint8)
                writer.write_example({"id": number, "image": image, "label": label})


def for_training(example: dict, rng: np.random.Generator) -> dict:
    """All randomness comes from `rng`."""
    crop = tfrio.image.random_crop(tfrio.image.shape(example["image"]), rng)
    image = tfrio.image.decode(example["image"], crop=crop, size=SIZE)
    return example | {"image": image[:, ::-1] if rng.random() < 0.5 else image}


def for_validation(example: dict, rng: np.random.Generator) -> dict:
    crop = tfrio.image.center_crop(tfrio.image.shape(example["image"]), 0.875)
    return example | {"image": tfrio.image.decode(example["image"], crop=crop, size=SIZE)}


def normalized(images: torch.Tensor) -> torch.Tensor:
    """With ImageNet's mean and deviation. Do it to whole batches, on the model's device."""
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    return ((images / 255 - mean) / deviation).permute(0, 3, 1, 2)


def learn(model: torch.nn.Module, optimizer: torch.optim.Optimizer, batch: dict) -> float:
    loss = torch.nn.functional.cross_entropy(model(normalized(batch["image"])), batch["label"])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


@torch.no_grad()
def accuracy(model: torch.nn.Module, folder: Path) -> float:
    # With even=False each record counts exactly once, however many ranks share them.
    loader = tfrio.torch.Loader(
        folder / "validation@4", FEATURES, BATCH_SIZE, transform=for_validation, even=False
    )
    right = torch.tensor(0)
    for batch in loader:
        right += (model(normalized(batch["image"])).argmax(1) == batch["label"]).sum()
    dist.all_reduce(right)
    return right.item() / RECORDS["validation"]


def train(folder: Path, most_steps: int | None) -> None:
    """Go on from the folder's checkpoint, if it has one. Save one after `most_steps`."""
    loader = tfrio.torch.Loader(
        folder / "train@4", FEATURES, BATCH_SIZE, shuffle=True, transform=for_training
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
        share = accuracy(model, folder)
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: validation accuracy {share:.0%}", flush=True)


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
