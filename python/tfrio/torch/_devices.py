"""Pinning batches and copying them to a device, ahead of the training step."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from typing import Any, TypeAlias

import torch

from tfrio._loader import Place
from tfrio._pool import ordered_map
from tfrio.torch._tensors import as_tensors, map_tensors

Steps: TypeAlias = Generator[tuple[Any, Place], None, None]


class Copier:
    """Makes tensors of a loader's batches, on `device` or else in host memory."""

    def __init__(self, device: torch.device | str | int | None, pin_memory: bool) -> None:
        self._device = None if device is None else torch.device(device)
        self._pin_memory = pin_memory
        # PyTorch reuses cached GPU memory only within a stream, so all epochs share one.
        self._streams: dict[torch.device, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Copier, (self._device, self._pin_memory)

    def copies(self, steps: Steps) -> Steps:
        # Pinned memory serves only a copy to a GPU.
        pin_memory = self._pin_memory and torch.cuda.is_available()
        is_cuda = self._device is not None and self._device.type == "cuda"
        with closing(steps):
            if is_cuda or pin_memory:
                yield from self._ahead(steps, is_cuda, pin_memory)
                return
            for batch, place in steps:
                yield _moved(as_tensors(batch), self._device, False), place

    def _ahead(self, steps: Steps, is_cuda: bool, pin_memory: bool) -> Steps:
        """Pin and copy the next batch on another thread and stream, while this one is used."""
        # Each thread has its own current device, which is 0 at first.
        index = self._device.index if self._device is not None and is_cuda else None
        gpu = torch.device("cuda", torch.cuda.current_device() if index is None else index)
        if gpu not in self._streams:
            self._streams[gpu] = torch.cuda.Stream(gpu)
        side, target = self._streams[gpu], gpu if is_cuda else self._device

        def copy(step: tuple[Any, Place]) -> tuple[Any, Place, Any]:
            batch = as_tensors(step[0])
            with torch.cuda.device(gpu), torch.cuda.stream(side):
                if pin_memory:
                    batch = map_tensors(lambda tensor: tensor.pin_memory(), batch)
                return _moved(batch, target, is_cuda), step[1], side.record_event()

        with closing(ordered_map(copy, steps, threads=2, ahead=1, waits=True)) as copies:
            for batch, place, copied in copies:
                if is_cuda:
                    _hand_over(batch, copied, torch.cuda.current_stream(gpu))
                yield batch, place


def _moved(batch: Any, device: torch.device | None, non_blocking: bool) -> Any:
    if device is None:
        return batch
    return map_tensors(lambda tensor: tensor.to(device, non_blocking=non_blocking), batch)


def _hand_over(batch: Any, copied: Any, stream: Any) -> None:
    stream.wait_event(copied)
    # Or else the side stream could reuse a dropped batch's memory while `stream` still reads it.
    map_tensors(lambda tensor: tensor.record_stream(stream), batch)
