"""The DataLoader that both sides are measured in."""

from __future__ import annotations

from typing import Any

from torch.utils.data import DataLoader

from benchmarks.task import Task


def started_loader(dataset: Any, task: Task, **options: Any) -> DataLoader[Any]:
    """Start the workers now: in a short run, forking them would be most of the time."""
    loader: DataLoader[Any] = DataLoader(
        dataset, num_workers=task.threads, persistent_workers=task.threads > 0, **options
    )
    next(iter(loader))
    return loader
