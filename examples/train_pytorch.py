"""Train a small PyTorch classifier from shards of TFRecords."""

import tempfile

import numpy as np
import torch
from torch.utils.data import DataLoader

import tfrio
import tfrio.torch

FEATURES = {
    "point": tfrio.FixedLenFeature([2], "float32"),
    "label": tfrio.FixedLenFeature([], "int64"),
}


def write_shards(prefix: str) -> None:
    """Label points by whether they lie outside the unit circle."""
    points = np.random.default_rng(0).normal(size=(4096, 2))
    labels = (np.linalg.norm(points, axis=1) > 1).astype(np.int64)
    with tfrio.ShardedWriter(prefix, shards=4, features=FEATURES) as writer:
        writer.write_batch({"point": points, "label": labels})


def train(paths: str) -> None:
    dataset = tfrio.torch.Dataset(paths, FEATURES, batch_size=64, shuffle=True, seed=0)
    # The dataset makes the batches, so the DataLoader must not.
    loader = DataLoader(dataset, batch_size=None)

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(3):
        dataset.set_epoch(epoch)
        correct = seen = 0
        for batch in loader:
            logits = model(batch["point"])
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, batch["label"]).backward()
            optimizer.step()
            correct += int((logits.argmax(1) == batch["label"]).sum())
            seen += len(logits)
        print(f"epoch {epoch}: accuracy {correct / seen:.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_shards(f"{folder}/train")
        train(f"{folder}/train@4")
