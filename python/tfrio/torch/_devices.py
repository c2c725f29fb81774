"""Pinning batches and copying them to a device, ahead of the training step."""

from __future__ import annotations

import warnings
from collections.abc import Generator
from contextlib import closing
from typing import Any, TypeAlias

import torch

from tfrio._loader import Place
from tfrio._pool import ordered_map
from tfrio.torch._tensors import as_tensors, map_tensors

Steps: TypeAlias = Generator[tuple[Any, Place], None, None]


def on_device(steps: Steps, device: torch.device | None, pin_memory: bool) -> Steps:
    """Yield each step with its batch as tensors, on `device` or else in host memory."""
    if pin_memory and not torch.cuda.is_available():
        warnings.warn("pin_memory is ignored, since there is no CUDA device", stacklevel=2)
        pin_memory = False
    is_cuda = device is not None and device.type == "cuda"
    with closing(steps):
        if is_cuda or pin_memory:
            yield from _ahead(steps, device, pin_memory)
            return
        for batch, place in steps:
            yield _moved(as_tensors(batch), device, False), place


def _ahead(steps: Steps, device: torch.device | None, pin_memory: bool) -> Steps:
    """Pin and copy the next batch on another thread and stream, while the caller uses this one."""
    is_cuda = device is not None and device.type == "cuda"
    # Each thread has its own current device, which is 0 at first.
    index = device.index if device is not None and is_cuda else None
    gpu = torch.device("cuda", torch.cuda.current_device() if index is None else index)
    side = torch.cuda.Stream(gpu)

    def copy(step: tuple[Any, Place]) -> tuple[Any, Place, Any]:
        batch = as_tensors(step[0])
        with torch.cuda.device(gpu), torch.cuda.stream(side):
            if pin_memory:
                batch = map_tensors(lambda tensor: tensor.pin_memory(), batch)
            return _moved(batch, gpu if is_cuda else device, is_cuda), step[1], side.record_event()

    with closing(ordered_map(copy, steps, threads=2, ahead=1)) as copies:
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
