"""Mix two gzip corpora by token weight, train on two ranks, stop, and resume on three."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist

import tfrio
import tfrio.torch

VOCABULARY, LENGTH, BATCH_SIZE = 8192, 64, 4
FEATURES = {"tokens": tfrio.RaggedFeature("int64")}
# Rows are all equally long, so these are shares of the tokens, however long the documents are.
WEIGHTS = {"books.gz": 7, "chats.gz": 3}


def write_corpora(folder: str) -> None:
    rng = np.random.default_rng(0)
    for name, documents, mean_length in (("books.gz", 70, 400), ("chats.gz", 600, 20)):
        with tfrio.TFRecordWriter(Path(folder, name), "GZIP", index=True) as writer:
            for length in rng.poisson(mean_length, documents):
                writer.write_example({"tokens": (rng.integers(50) + np.arange(length)) % 50})


def make_loader(folder: str) -> tfrio.torch.Loader:
    sources = [tfrio.Source(Path(folder, name), FEATURES) for name in WEIGHTS]
    rows = [tfrio.pack(source, "tokens", LENGTH, index=Path(folder, "index")) for source in sources]
    mix = tfrio.Mix(rows, WEIGHTS.values())
    return tfrio.torch.Loader(mix, batch_size=BATCH_SIZE, shuffle=True)


def loss_of(model: torch.nn.Module, batch: dict[str, torch.Tensor]) -> torch.Tensor:
    tokens, segments = batch["tokens"], batch["segment_ids"]
    # A token predicts the next one only within its own document. Segment 0 is padding.
    counts = (segments[:, 1:] == segments[:, :-1]) & (segments[:, 1:] != 0)
    return torch.nn.functional.cross_entropy(model(tokens[:, :-1][counts]), tokens[:, 1:][counts])


def train(folder: str, steps: int | None) -> None:
    """Train for so many steps or to the end of the epoch, from the checkpoint if there is one."""
    model = torch.nn.parallel.DistributedDataParallel(
        torch.nn.Sequential(torch.nn.Embedding(VOCABULARY, 16), torch.nn.Linear(16, VOCABULARY))
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    parts = {"model": model, "optimizer": optimizer, "loader": make_loader(folder)}
    if (checkpoint := Path(folder, "checkpoint.pt")).exists():
        for name, state in torch.load(checkpoint).items():
            parts[name].load_state_dict(state)

    losses = []
    for batch in itertools.islice(parts["loader"], steps):
        optimizer.zero_grad()
        loss = loss_of(model, batch)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    if dist.get_rank() == 0:  # One rank's loader state serves any number of ranks.
        torch.save({name: part.state_dict() for name, part in parts.items()}, checkpoint)
        ranks = dist.get_world_size()
        print(f"{ranks} ranks, {len(losses)} steps: loss from {losses[0]:.2f} to {losses[-1]:.2f}")


def run_rank(rank: int, ranks: int, folder: str, steps: int | None) -> None:
    torch.set_num_threads(1)
    group = Path(folder, f"group-of-{ranks}").absolute().as_uri()
    dist.init_process_group("gloo", group, rank=rank, world_size=ranks)
    # PyTorch can deadlock if the model outlives its process group.
    train(folder, steps)
    dist.destroy_process_group()


def stop_and_resume(folder: str) -> None:
    for ranks, steps in ((2, 6), (3, None)):
        torch.multiprocessing.start_processes(
            run_rank, (ranks, folder, steps), ranks, start_method="fork"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_corpora(folder)
        stop_and_resume(folder)
