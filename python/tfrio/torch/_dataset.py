"""The way into PyTorch's `DataLoader`."""

from __future__ import annotations

import copy
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from tfrio import Mix, Source
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, int_at_least
from tfrio._compression import Options
from tfrio._errors import DamageHandler
from tfrio._index import Index
from tfrio._schema import Features
from tfrio._storage import Paths
from tfrio.torch._board import Board, Setting
from tfrio.torch._loader import Loader
from tfrio.torch._passes import Pass
from tfrio.torch._pipe import send_tensors_through_ring

# Accelerate's classes that deal one dataset's items to all the ranks.
_DEALERS = ("DataLoaderDispatcher", "IterableDatasetShard")


class Dataset(torch.utils.data.IterableDataset[Any]):
    """The batches of `tfrio.Loader` for `DataLoader(dataset, batch_size=None)`.

    Dense numbers are tensors. Workers take the batches in turn, so their number changes neither
    batches nor order; with `shuffle_buffer`, it changes only the order of a rank's records. Call
    `set_epoch` before each epoch. To resume, use torchdata's `StatefulDataLoader`.

    Args:
        paths: As for `tfrio.Loader`, and so are `features`, `batch_size`, `sequence_features`,
            `shuffle`, `seed`, `shuffle_window`, `shuffle_buffer`, `transform`, `drop_remainder`,
            `even`, `prefetch`, `index`, `compression_type`, `storage_options`, `check_crc`,
            `max_record_size` and `on_damage`.
        rank: Give it with `world_size`, or neither for those of `torch.distributed`.
        threads: How many work in each worker. By default the workers of a machine share its cores.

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
    ) -> None:
        # It opens the data and knows the rank. Each pass keeps its own place.
        self._rank_loader = Loader(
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
        is_shuffled = self._rank_loader._config.shuffle
        self._epochs_differ = is_shuffled or transform is not None or isinstance(paths, Mix)
        self._board = Board()
        # These two change only in a worker's copy.
        self._passes = 0
        self._set_in_worker: Setting | None = None
        # Count here, or else every worker would, in every epoch.
        len(self)

    def set_epoch(self, epoch: int) -> None:
        """Choose the `epoch` of the next iterations, in persistent workers too.

        It overrules a loaded state of another epoch, unless it is 0.
        """
        epoch = int_at_least(0, "epoch", epoch)
        if torch.utils.data.get_worker_info() is None:
            self._board.set_epoch(epoch)
        else:
            self._set_in_worker = Setting(epoch, self._board.latest.calls + 1)
        self._leave_sharing_to_accelerate()

    def __len__(self) -> int:
        """Count the batches that this rank gets in an epoch."""
        return len(self._rank_loader)

    def __iter__(self) -> Iterator[Any]:
        self._leave_sharing_to_accelerate()
        self._board.claim()
        plan, setting = self._rank_loader._config, self._board.latest
        if (worker := torch.utils.data.get_worker_info()) is not None:
            plan = replace(plan, worker=worker.id, workers=worker.num_workers)
            setting = self._setting_in(worker)
            send_tensors_through_ring()
        warns = self._epochs_differ and not self._set_in_worker
        return Pass(self._rank_loader._epochs, plan, self._board, setting, warns)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group, so it is told its rank.
        loader = copy.copy(self._rank_loader)
        loader.rank, loader.world_size = loader._ranks()
        return vars(self) | {"_rank_loader": loader}

    def _setting_in(self, worker: Any) -> Setting:
        if self._set_in_worker is not None:
            return self._set_in_worker
        is_wrapped = worker.dataset is not self
        if is_wrapped:
            # Inside another dataset, a pass may start at any time, and in some workers only.
            return self._board.latest
        self._passes += 1
        return self._board.setting_of_pass(worker.seed - worker.id, self._passes)

    def _leave_sharing_to_accelerate(self) -> None:
        loader = self._rank_loader
        if loader._config.world_size > 1 and _is_called_by_a_dealer():
            loader.rank, loader.world_size = 0, 1
            warnings.warn(
                "Accelerate shares a prepared DataLoader's batches among the ranks itself, so this "
                "Dataset now reads all the records, and its length has changed: pass rank=0, "
                "world_size=1, or use tfrio.torch.Loader",
                stacklevel=3,
            )


def _is_called_by_a_dealer() -> bool:
    """Accelerate leaves no mark on a dataset that it has prepared, so only the stack tells."""
    return any(
        frame.f_globals.get("__name__") == "accelerate.data_loader"
        and type(frame.f_locals.get("self")).__name__ in _DEALERS
        for frame, _ in traceback.walk_stack(None)
    )
