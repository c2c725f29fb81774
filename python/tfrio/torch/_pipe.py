"""The way of tensors from a DataLoader's worker to its main process.

PyTorch gives every tensor shared memory of its own, which is slow to set up. Small tensors go
through one ring of shared memory instead. The main process copies them out as it unpickles the
batch, so the batch is its own, and the ring's space is free again at once.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import threading
import weakref
from collections import defaultdict, deque
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch

_LARGEST_COPIED = 1 << 20
_SMALLEST_REUSED = 64 << 10
_MOST_SPARES = 8
_SMALLEST_RING = 1 << 20
_LARGEST_RING = 16 << 20
# A cache line. The first holds the count of bytes taken, and each tensor starts at a new one.
_LINE = 64

# In a worker: the ring of each thread that pickles.
_outgoing = threading.local()
# In the main process: the latest ring of each process and thread that sends.
_incoming: dict[tuple[int, int], _Ring] = {}


def send_tensors_through_ring() -> None:
    """Change how this process sends tensors. It is for a worker, which sends only batches.

    A subclass of dict or of Tensor could do the same for one batch, but code that goes by exact
    types, as PyTorch's `tree_map` does, would silently pass over it.
    """
    ForkingPickler.register(torch.Tensor, _reduce)


class _Ring:
    """Bytes that one thread puts in, and that one other takes out in the same order."""

    def __init__(self, memory: torch.Tensor) -> None:
        self._memory = memory
        self._taken = memory.numpy().data[:8].cast("q")
        self._bytes = memory.numpy().data[_LINE:]
        self._put = 0
        self._spares: dict[int, deque[Any]] = defaultdict(lambda: deque(maxlen=_MOST_SPARES))
        self.size = len(self._bytes)

    def put(self, array: Any) -> int | None:
        """Copy `array` in and return its position, or None if there is no room."""
        start, length = self._put, array.nbytes
        if start % self.size + length > self.size:
            start += -start % self.size
        if start + length - self._taken[0] > self.size:
            return None
        offset = start % self.size
        self._bytes[offset : offset + length] = array.data.cast("B")
        self._put = start + length + -length % _LINE
        return start

    def take(self, start: int, dtype: str, shape: tuple[int, ...]) -> torch.Tensor:
        sent: Any = np.ndarray(shape, dtype, self._bytes, start % self.size)
        array = sent.copy() if sent.nbytes < _SMALLEST_REUSED else self._copy_to_spare(sent)
        self._taken[0] = start + sent.nbytes
        return torch.from_numpy(array)

    def _copy_to_spare(self, sent: Any) -> Any:
        """Reuse the memory of a dropped tensor, since fresh pages cost more than the copy does."""
        size = 1 << (sent.nbytes - 1).bit_length()
        spares = self._spares[size]
        block = spares.pop() if spares else np.empty(size, np.uint8)
        array: Any = np.ndarray(sent.shape, sent.dtype, block)
        array[...] = sent
        # The tensor's storage holds `array`, and every view of the tensor holds the storage.
        weakref.finalize(array, spares.append, block)
        return array

    def __reduce__(self) -> tuple[Any, ...]:
        # Send the memory until it is seen to have arrived, since an interrupt can lose a message.
        memory = None if self._taken[0] else self._memory
        return _receive_ring, ((os.getpid(), threading.get_ident()), memory)


def _receive_ring(sender: tuple[int, int], memory: torch.Tensor | None) -> _Ring:
    if memory is not None:
        _incoming[sender] = _Ring(memory)
        # The DataLoader's iterator holds its workers, so their rings go when it does.
        for child in multiprocessing.active_children():
            if child.pid == sender[0]:
                weakref.finalize(child, _incoming.pop, sender, None)
    return _incoming[sender]


def _reduce(tensor: torch.Tensor) -> Any:
    try:
        array = tensor.numpy()
    except (TypeError, RuntimeError):  # Such as bfloat16, or a tensor that tracks gradients.
        array = None
    if (
        array is None
        or array.nbytes > _LARGEST_COPIED
        or not array.flags.c_contiguous
        or tensor.untyped_storage().is_shared()
    ):
        return torch.multiprocessing.reductions.reduce_tensor(tensor)
    ring = getattr(_outgoing, "ring", None)
    start = ring.put(array) if ring and array.size else None
    if start is None and array.size and (ring := _larger_ring(ring)):
        start = ring.put(array)
    if start is None:
        return torch.from_numpy, (array,)
    return _Ring.take, (ring, start, array.dtype.char, array.shape)


def _larger_ring(ring: _Ring | None) -> _Ring | None:
    size = 2 * ring.size if ring else _SMALLEST_RING
    # A queue pickles on a thread of its own. The main thread may be sending to anyone.
    if size <= _LARGEST_RING and threading.current_thread() is not threading.main_thread():
        # Shared memory may have run out.
        with contextlib.suppress(RuntimeError):
            memory = torch.zeros(_LINE + size, dtype=torch.uint8, device="cpu").share_memory_()
            _outgoing.ring = larger = _Ring(memory)
            return larger
    return None
