"""What the loaders must know of torch.distributed, Lightning and Accelerate.

The last two leave no mark on what they iterate, so only the stack tells that they are the caller.
"""

from __future__ import annotations

import traceback
from collections.abc import Mapping
from typing import Any

import torch

from tfrio._loader import BaseLoader, LoaderConfig

# Accelerate's classes that deal one dataset's items to all the ranks.
_DEALERS = ("DataLoaderDispatcher", "IterableDatasetShard")
_LIGHTNING = ("lightning.pytorch", "pytorch_lightning")
_STEP = "lightning_step"


class InProcessGroup(BaseLoader):
    """A loader whose rank is by default that of `torch.distributed`."""

    def __post_init__(self) -> None:
        if (self.rank is None) != (self.world_size is None):
            raise ValueError("give both rank and world_size, or neither for torch.distributed's")
        super().__post_init__()

    def _ranks(self) -> tuple[int | None, int | None]:
        """Ask for the rank each time, since a trainer may make the process group late."""
        group = torch.distributed
        if self.rank is None and group.is_available() and group.is_initialized():
            return group.get_rank(), group.get_world_size()
        return self.rank, self.world_size


def is_dealt_by_accelerate() -> bool:
    return any(
        frame.f_globals.get("__name__") == "accelerate.data_loader"
        and type(frame.f_locals.get("self")).__name__ in _DEALERS
        for frame, _ in traceback.walk_stack(None)
    )


def _lightning_loop(name: str) -> Any:
    modules = {f"{package}.loops.{name}" for package in _LIGHTNING}
    for frame, _ in traceback.walk_stack(None):
        if frame.f_globals.get("__name__") in modules:
            return frame.f_locals.get("self")
    return None


def is_in_lightning() -> bool:
    return _lightning_loop("fit_loop") is not None


def lightning_epoch() -> int | None:
    """Return the epoch that Lightning would give a sampler, if it is the caller."""
    loop = _lightning_loop("fit_loop")
    return None if loop is None else int(loop.epoch_progress.current.processed)


def lightning_step(config: LoaderConfig, is_finished: bool) -> dict[str, int]:
    """Return what a state needs if Lightning will carry its own count of steps over a resume."""
    is_between_epochs = is_finished and _lightning_loop("training_epoch_loop") is None
    return {} if is_between_epochs else {_STEP: config.batch_size * config.world_size}


def check_lightning_step(state: Mapping[str, Any], config: LoaderConfig, is_finished: bool) -> None:
    """Refuse a new size of step with which Lightning's count would end an epoch early.

    The steps of an epoch that was saved at its last batch count against the next one.
    """
    step = config.batch_size * config.world_size
    saved = state.get(_STEP, step)
    if step < saved if is_finished else step > saved:
        raise ValueError(
            f"Lightning counted the checkpoint's steps at {saved} records each, and would skip "
            f"records with steps of {step}: keep batch_size times the number of ranks at {saved}, "
            "or resume from a checkpoint that was saved between epochs"
        )
