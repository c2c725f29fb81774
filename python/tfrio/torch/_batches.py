"""Batches as PyTorch tensors, and their way from a DataLoader's worker to its main process."""

from __future__ import annotations

import contextlib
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


def as_tensors(value: Any) -> Any:
    """Wrap numeric arrays, with no copy. Strings, `Ragged` and `Sparse` stay as they are."""
    if isinstance(value, np.ndarray):
        return value if value.dtype == object else torch.from_numpy(value)
    if type(value) is dict:
        return {name: as_tensors(item) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(as_tensors, value))
    return value


def pipe_small_tensors() -> None:
    """Change how this process sends tensors. It is for a worker, which sends only batches.

    A subclass of dict or of Tensor could do the same for one batch, but code that goes by exact
    types, as PyTorch's `tree_map` does, would silently pass over it.
    """
    ForkingPickler.register(torch.Tensor, _reduce)


def _reduce(tensor: torch.Tensor) -> Any:
    # NumPy refuses what it cannot hold, such as bfloat16 or a tensor that tracks gradients.
    with contextlib.suppress(TypeError, RuntimeError):
        is_shared = tensor.is_shared()  # type: ignore[no-untyped-call]
        if tensor.is_contiguous() and not is_shared and tensor.nbytes <= _LARGEST_PIPED:
            return torch.from_numpy, (tensor.numpy(),)
    return torch.multiprocessing.reductions.reduce_tensor(tensor)  # type: ignore[no-untyped-call]
