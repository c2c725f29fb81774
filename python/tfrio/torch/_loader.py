"""The way into a training loop that needs no `DataLoader`."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from types import SimpleNamespace

import torch

from tfrio import _loader
from tfrio._loader import Mix, Place
from tfrio._read import Source
from tfrio._storage import Paths
from tfrio.torch._devices import Steps, on_device


@dataclass(eq=False, repr=False)
class Loader(_loader.Loader):
    """The batches of `tfrio.Loader` with every number as a tensor, to be iterated directly.

    After a whole epoch it goes on to the next by itself, so once a loop ends, `state_dict` gives
    the start of the next epoch. Strings stay object arrays.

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

    _: KW_ONLY
    device: torch.device | str | int | None = None
    pin_memory: bool = False

    def __post_init__(self, paths: Paths | Source | Mix) -> None:
        if (self.rank is None) != (self.world_size is None):
            raise ValueError("give both rank and world_size, or neither for torch.distributed's")
        self._device = None if self.device is None else torch.device(self.device)
        super().__post_init__(paths)

    def _ranks(self) -> tuple[int | None, int | None]:
        """Ask for the rank each time, since a trainer may make the process group late."""
        group = torch.distributed
        if self.rank is None and group.is_available() and group.is_initialized():
            return group.get_rank(), group.get_world_size()
        return self.rank, self.world_size

    def _batches_from(self, place: Place, repeats: bool) -> Steps:
        return on_device(super()._batches_from(place, repeats), self._device, self.pin_memory)

    @property
    def batch_sampler(self) -> SimpleNamespace:
        """For Lightning, which passes the epoch to `batch_sampler.sampler.set_epoch`."""
        sampler = SimpleNamespace(set_epoch=self.set_epoch)
        return SimpleNamespace(sampler=sampler, batch_size=self._config.batch_size)
