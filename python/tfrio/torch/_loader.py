"""The way into a training loop that needs no `DataLoader`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

import tfrio
from tfrio import Mix, Source
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE
from tfrio._compression import Options
from tfrio._errors import DamageHandler
from tfrio._index import Index
from tfrio._loader import Place, Plan
from tfrio._schema import Features
from tfrio._storage import Paths
from tfrio.torch._devices import Steps, on_device


class Loader(tfrio.Loader):
    """The batches of `tfrio.Loader` with every number as a tensor, to be iterated directly.

    After a whole epoch it goes on to the next by itself, so once a loop ends, `state_dict` gives
    the start of the next epoch. Strings stay object arrays.

    Args:
        paths: As for `tfrio.Loader`, and so are `features`, `batch_size`, `sequence_features`,
            `shuffle`, `seed`, `shuffle_window`, `shuffle_buffer`, `transform`, `drop_remainder`,
            `even`, `threads`, `prefetch`, `index`, `compression_type`, `storage_options`,
            `check_crc`, `max_record_size` and `on_damage`.
        rank: Give it with `world_size`, or neither for those of `torch.distributed`.
        device: Where the tensors go. To a CUDA device they are copied a batch ahead.
        pin_memory: Put each batch into pinned memory, a batch ahead, which speeds up that copy.

    Raises:
        DataLossError: As for `tfrio.Loader`, and so are `ParseError` and `ValueError`.
    """

    def __init__(
        self,
        paths: Paths | Source | Mix,
        features: Features | None = None,
        batch_size: int | None = None,
        *,
        sequence_features: Features | None = None,
        shuffle: bool = False,
        seed: int = 0,
        shuffle_window: int | None = None,
        shuffle_buffer: int | None = None,
        transform: Callable[[Any, np.random.Generator], Any] | None = None,
        drop_remainder: bool = False,
        even: bool = True,
        rank: int | None = None,
        world_size: int | None = None,
        threads: int | None = None,
        prefetch: int = 2,
        index: Index = None,
        compression_type: Options = None,
        storage_options: Mapping[str, Any] | None = None,
        check_crc: bool = True,
        max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
        on_damage: DamageHandler | None = None,
        device: torch.device | str | int | None = None,
        pin_memory: bool = False,
    ) -> None:
        self._follows_group = rank is None and world_size is None
        if self._follows_group:
            rank, world_size = 0, 1
        if rank is None or world_size is None:
            raise ValueError("give both rank and world_size, or neither for torch.distributed's")
        self._device = None if device is None else torch.device(device)
        self._pin_memory = pin_memory
        super().__init__(
            paths,
            features,
            batch_size,
            sequence_features=sequence_features,
            shuffle=shuffle,
            seed=seed,
            shuffle_window=shuffle_window,
            shuffle_buffer=shuffle_buffer,
            transform=transform,
            drop_remainder=drop_remainder,
            even=even,
            rank=rank,
            world_size=world_size,
            threads=threads,
            prefetch=prefetch,
            index=index,
            compression_type=compression_type,
            storage_options=storage_options,
            check_crc=check_crc,
            max_record_size=max_record_size,
            on_damage=on_damage,
        )

    @property
    def _plan(self) -> Plan:
        """Ask for the rank each time, since a trainer may make the process group late."""
        group = torch.distributed
        if self._follows_group and group.is_available() and group.is_initialized():
            return self._given_plan.for_rank(group.get_rank(), group.get_world_size())
        return self._given_plan

    def __iter__(self) -> Iterator[Any]:
        """Yield an epoch, or what a loaded state has left of one.

        Nothing is decided before the first batch: Lightning calls `iter` to see whether it can, and
        again before it sets the epoch.
        """
        if self._cursor.is_taken:
            # Lightning counts the batches, and never asks for one after the last.
            place = self._cursor.place
            is_whole = place.records > 0 and self._epochs.is_finished(self._plan, place)
            self.set_epoch(place.epoch + is_whole)
        cursor = self._cursor
        yield from super().__iter__()
        if self._cursor is cursor:
            self.set_epoch(cursor.place.epoch + 1)

    def _batches_from(self, place: Place) -> Steps:
        return on_device(super()._batches_from(place), self._device, self._pin_memory)

    @property
    def batch_sampler(self) -> SimpleNamespace:
        """For Lightning, which passes the epoch to `batch_sampler.sampler.set_epoch`."""
        sampler = SimpleNamespace(set_epoch=self._set_epoch_from_lightning)
        return SimpleNamespace(sampler=sampler, batch_size=self._plan.batch_size)

    def _set_epoch_from_lightning(self, epoch: int) -> None:
        """Lightning goes on counting a checkpoint's steps, even if they now have another size."""
        last = self._cursor
        self.set_epoch(epoch)
        if not last.is_resumed:
            return
        is_finished = self._epochs.is_finished(self._plan, last.place)
        if is_finished and not last.is_taken:
            # The steps of an epoch that was saved at its last batch count against the next one.
            self._cursor.is_resumed = True
        elif last.is_taken and not is_finished:
            warnings.warn(
                f"Lightning ended the resumed epoch {last.place.epoch} before its last records. "
                "Unless limit_train_batches is the cause, keep batch_size times the number of "
                "ranks as it was, or resume from a checkpoint that was saved between epochs",
                stacklevel=2,
            )
