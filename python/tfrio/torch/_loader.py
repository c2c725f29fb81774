"""The way into a training loop that needs no `DataLoader`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from tfrio import Mix, Source
from tfrio._internal import (
    DEFAULT_MAX_RECORD_SIZE,
    DamageHandler,
    Epochs,
    Features,
    Index,
    Options,
    Paths,
    Place,
    checked_plan,
    int_at_least,
)
from tfrio.torch._devices import on_device
from tfrio.torch._ranks import Ranks


@dataclass
class _Cursor:
    """Each iteration moves its own, so that an abandoned one cannot disturb the state."""

    place: Place
    is_taken: bool = False
    is_resumed: bool = False


class Loader:
    """The batches of `tfrio.Loader` with every number as a tensor, to be iterated directly.

    After a whole epoch it goes on to the next by itself. Strings stay object arrays.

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
        plan = checked_plan(
            batch_size, shuffle, seed, shuffle_buffer, drop_remainder, shuffle_window, even
        )
        self._ranks = Ranks.of(plan, rank, world_size)
        self._threads = threads
        self._device = None if device is None else torch.device(device)
        self._pin_memory = pin_memory
        self._cursor = _Cursor(Place(0))
        self._epochs = Epochs(
            paths,
            self._ranks.plan(),
            features=features,
            sequence_features=sequence_features,
            transform=transform,
            index=index,
            threads=threads,
            prefetch=prefetch,
            compression_type=compression_type,
            storage_options=storage_options,
            check_crc=check_crc,
            max_record_size=max_record_size,
            on_damage=on_damage,
        )
        if self._ranks.plan().world_size > 1:
            # If the records cannot be shared, say so now.
            len(self)

    def __len__(self) -> int:
        """Count this rank's batches in a whole epoch."""
        return self._epochs.length(self._ranks.plan())

    def __iter__(self) -> Iterator[Any]:
        """Yield an epoch, or what a loaded state has left of one.

        Nothing is decided before the first batch: Lightning calls `iter` to see whether it can, and
        again before it sets the epoch.
        """
        plan = self._ranks.plan()
        if self._cursor.is_taken:
            # Lightning counts the batches, and never asks for one after the last.
            place = self._cursor.place
            is_whole = place.records > 0 and self._epochs.is_finished(plan, place)
            self._cursor = _Cursor(Place(place.epoch + is_whole))
        cursor = self._cursor
        cursor.is_taken = True
        steps = self._epochs.batches(plan, cursor.place, plan.threads(self._threads))
        with closing(on_device(steps, self._device, self._pin_memory)) as batches:
            for batch, place in batches:
                cursor.place = place
                yield batch
        if self._cursor is cursor:
            self._cursor = _Cursor(Place(cursor.place.epoch + 1))

    @property
    def batch_sampler(self) -> SimpleNamespace:
        """For Lightning, which passes the epoch to `batch_sampler.sampler.set_epoch`."""
        sampler = SimpleNamespace(set_epoch=self._set_epoch_from_lightning)
        return SimpleNamespace(sampler=sampler, batch_size=self._ranks.given.batch_size)

    def set_epoch(self, epoch: int) -> None:
        """Choose the `epoch` of the next iteration. A place loaded for that epoch is kept."""
        epoch = int_at_least(0, "epoch", epoch)
        if self._cursor.is_taken or epoch != self._cursor.place.epoch:
            self._cursor = _Cursor(Place(epoch))

    def state_dict(self) -> dict[str, Any]:
        """Return the place as `tfrio.Loader` does. Once a loop ends, that is in the next epoch."""
        return self._epochs.save(self._ranks.plan(), self._cursor.place)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration yield what remained at `state`, as `tfrio.Loader` does."""
        place = self._epochs.restore(self._ranks.plan(), state)
        self._cursor = _Cursor(place, is_resumed=place.records > 0)

    def _set_epoch_from_lightning(self, epoch: int) -> None:
        """Lightning goes on counting a checkpoint's steps, even if they now have another size."""
        last = self._cursor
        self.set_epoch(epoch)
        if not last.is_resumed:
            return
        is_finished = self._epochs.is_finished(self._ranks.plan(), last.place)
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
