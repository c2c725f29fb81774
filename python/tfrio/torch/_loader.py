"""The way into a training loop that needs no `DataLoader`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch

from tfrio import _loader
from tfrio._loader import Place
from tfrio.torch._devices import Copier, Steps
from tfrio.torch._frameworks import (
    InProcessGroup,
    check_lightning_step,
    is_in_lightning,
    lightning_step,
)


@dataclass(eq=False, repr=False, kw_only=True)
class Loader(InProcessGroup, _loader.Loader):
    """The batches of `tfrio.Loader` with every number as a tensor, to be iterated directly.

    Strings stay object arrays. Lightning and Accelerate take it in place of a `DataLoader`.

    Args:
        paths: As for `tfrio.Loader`, and so are `features`, `batch_size`, `sequence_features`,
            `shuffle`, `seed`, `shuffle_window`, `shuffle_buffer`, `transform`, `batch_transform`,
            `drop_remainder`, `even`, `threads`, `prefetch`, `index`, `compression_type`,
            `storage_options`, `check_crc`, `max_record_size` and `on_damage`.
        rank: Give it with `world_size`, or neither for those of `torch.distributed`.
        device: Where the tensors go. To a CUDA device they are copied a batch ahead.
        pin_memory: Put each batch into pinned memory, a batch ahead, which speeds up that copy.

    Raises:
        DataLossError: As for `tfrio.Loader`, and so are `ParseError` and `ValueError`.
    """

    device: torch.device | str | int | None = None
    pin_memory: bool = False

    def __post_init__(self) -> None:
        self._copier = Copier(self.device, self.pin_memory)
        super().__post_init__()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if is_in_lightning():
            state |= lightning_step(self._config, self._is_finished())
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        if is_in_lightning():
            check_lightning_step(state, self._config, self._is_finished())

    def _is_finished(self) -> bool:
        return self._epochs.is_finished(self._config, self._pass.place)

    def _batches_from(self, place: Place, repeats: bool) -> Steps:
        return self._copier.copies(super()._batches_from(place, repeats))

    @property
    def batch_sampler(self) -> SimpleNamespace:
        """For Lightning, which passes the epoch to `batch_sampler.sampler.set_epoch`."""
        sampler = SimpleNamespace(set_epoch=self.set_epoch)
        return SimpleNamespace(sampler=sampler, batch_size=self._config.batch_size)
