"""The way into PyTorch's `DataLoader`."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from tfrio._arguments import int_at_least
from tfrio.torch._board import Board, Setting
from tfrio.torch._frameworks import InProcessGroup, is_dealt_by_accelerate, is_in_lightning
from tfrio.torch._passes import MainPass, Pass, UnwatchedPass
from tfrio.torch._pipe import send_tensors_through_ring
from tfrio.torch._watcher import Watcher, starting_iterator


@dataclass(eq=False, repr=False)
class Dataset(InProcessGroup, torch.utils.data.IterableDataset[Any]):
    """The batches of `tfrio.Loader` for `DataLoader(dataset, batch_size=None)`.

    Dense numbers are tensors. Workers take the batches in turn, so their number changes neither
    batches nor order; with `shuffle_buffer`, it changes only the order of a rank's records. Each
    pass is a new epoch. To resume, use torchdata's `StatefulDataLoader`.

    Args:
        paths: As for `tfrio.Loader`, and so are `features`, `batch_size`, `sequence_features`,
            `shuffle`, `seed`, `shuffle_window`, `shuffle_buffer`, `transform`, `batch_transform`,
            `drop_remainder`, `even`, `prefetch`, `index`, `compression_type`, `storage_options`,
            `check_crc`, `max_record_size` and `on_damage`.
        rank: Give it with `world_size`, or neither for those of `torch.distributed`.
        threads: How many work in each worker. By default the workers of a machine share its cores.

    Raises:
        DataLossError: As for `tfrio.Loader`, and so are `ParseError` and `ValueError`.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._board = Board(Setting())
        # What the main process knew when it last started workers.
        self._is_watched = self._is_in_lightning = False
        # These two change only in a worker's copy.
        self._passes = 0
        self._set_in_worker: Setting | None = None
        _datasets.add(self)
        # Count here, or else every worker would, in every epoch.
        len(self)

    def set_epoch(self, epoch: int) -> None:
        """Choose the `epoch` of the next pass, in persistent workers too.

        A state that `StatefulDataLoader` loads resumes if `epoch` is its own, or is 0.
        """
        epoch = int_at_least(0, "epoch", epoch)
        if torch.utils.data.get_worker_info() is None:
            self._board.set_epoch(epoch)
        else:
            self._set_in_worker = Setting(epoch, self._board.next.order, is_stated=True)
        self._leave_sharing_to_accelerate()

    def __len__(self) -> int:
        """Count the batches that this rank gets in an epoch."""
        self._leave_sharing_to_accelerate()
        return super().__len__()

    def __iter__(self) -> Iterator[Any]:
        self._leave_sharing_to_accelerate()
        self._check_ranks_are_known()
        config, board = self._config, self._board
        if (worker := torch.utils.data.get_worker_info()) is None:
            return MainPass(self._epochs, config, board, board.next, is_in_lightning())
        send_tensors_through_ring()
        config = replace(config, worker=worker.id, workers=worker.num_workers)
        self._passes += 1
        kind = Pass
        if self._set_in_worker:
            setting = self._set_in_worker
        elif self._is_watched:
            setting = board.inherited if self._passes == 1 else board.current
        else:
            setting = board.next
            kind = UnwatchedPass if worker.id == 0 and self._epochs.differ(config) else Pass
        return kind(self._epochs, config, board, setting, self._is_in_lightning)

    def __getstate__(self) -> dict[str, Any]:
        self._prepare_for_child()
        # A spawned worker is in no process group, so it is told its rank.
        rank, world_size = self._ranks()
        return vars(self) | {"rank": rank, "world_size": world_size}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _datasets.add(self)

    def _prepare_for_child(self) -> None:
        """Note what a process that is about to start must know, in case it is a worker."""
        self._is_in_lightning = is_in_lightning()
        iterator = starting_iterator(self)
        self._is_watched = iterator is not None
        if self._is_watched and not Watcher.watches(iterator):
            Watcher(iterator, self._board, self.__len__, self._epochs.differ(self._config))
        self._board.inherited = self._board.next

    def _leave_sharing_to_accelerate(self) -> None:
        """It deals one process's batches to all the ranks, so that one must read every record."""
        if self._config.world_size > 1 and is_dealt_by_accelerate():
            self.rank, self.world_size = 0, 1


_datasets: weakref.WeakSet[Dataset] = weakref.WeakSet()


def _prepare_for_fork() -> None:
    if torch.utils.data.get_worker_info() is None:
        for dataset in list(_datasets):
            dataset._prepare_for_child()


os.register_at_fork(before=_prepare_for_fork)
