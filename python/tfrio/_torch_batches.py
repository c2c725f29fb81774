"""Batches as PyTorch tensors, and their way from a DataLoader's worker to its main process."""

from __future__ import annotations

from multiprocessing.reduction import ForkingPickler
from typing import TYPE_CHECKING, Any

import numpy as np

from tfrio._arguments import import_extra

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "torch")

# PyTorch sends every tensor in shared memory of its own, which is slow to set up. Up to this size
# the pipe that carries the rest of the batch is quicker.
_LARGEST_PIPED = 1 << 20


def as_tensors(value: Any, *, in_worker: bool) -> Any:
    """Wrap numeric arrays, with no copy. Strings, `Ragged` and `Sparse` stay as they are."""
    if isinstance(value, np.ndarray):
        return value if value.dtype == object else torch.from_numpy(value)
    if type(value) is dict:
        tensors = {name: as_tensors(item, in_worker=in_worker) for name, item in value.items()}
        return _WorkerBatch(tensors) if in_worker else tensors
    if type(value) in (list, tuple):
        return type(value)(as_tensors(item, in_worker=in_worker) for item in value)
    return value


class _WorkerBatch(dict[str, Any]):
    """Arrives in another process as a plain dict, with its small tensors sent inside it."""


class _Piped:
    """Arrives as a tensor."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __reduce__(self) -> tuple[Any, ...]:
        return torch.from_numpy, (self._array,)


def _for_sending(value: Any) -> Any:
    if type(value) is not torch.Tensor:
        return value
    try:
        array = value.numpy()
    except (TypeError, RuntimeError):  # A collate_fn may have made one that NumPy cannot hold.
        return value
    return _Piped(array) if array.nbytes <= _LARGEST_PIPED else value


def _reduce(batch: _WorkerBatch) -> tuple[Any, ...]:
    return dict, ([(name, _for_sending(value)) for name, value in batch.items()],)


ForkingPickler.register(_WorkerBatch, _reduce)
