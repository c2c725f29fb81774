"""tfrio in a PyTorch DataLoader."""

from __future__ import annotations

import torch

import tfrio.torch
from benchmarks.peers.dataloader import started_loader
from benchmarks.peers.tfrio_numpy import batch_arguments, reading_of
from benchmarks.task import Reading, Task

VERSIONS = {"torch": str(torch.__version__)}


def read_in_dataloader(task: Task) -> Reading:
    loader = started_loader(tfrio.torch.Dataset(**batch_arguments(task)), task, batch_size=None)
    return reading_of(task, lambda: loader)
