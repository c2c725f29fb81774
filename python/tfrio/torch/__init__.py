"""TFRecord files as a PyTorch dataset, for `DataLoader(dataset, batch_size=None)`."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, import_extra, int_at_least
from tfrio._errors import DamageHandler
from tfrio._files.paths import Paths
from tfrio._read.loader.epochs import Epochs
from tfrio._read.loader.plan import Place, Plan, checked_plan
from tfrio._schema.compiler import Features
from tfrio.torch._batches import as_tensors, pipe_small_tensors

if TYPE_CHECKING:
    import torch

    from tfrio._files.compression import Options
else:
    torch = import_extra("torch", "torch")

__all__ = ["Dataset"]


class Dataset(torch.utils.data.IterableDataset[Any]):
    """The batches of `tfrio.Loader`, with dense numbers as tensors.

    Workers take the batches in turn, so their number changes neither batches nor order; with
    `shuffle_buffer`, it changes only the order of a rank's records. `rank` and `world_size` default
    to those of `torch.distributed`. `threads` counts for each worker, and by default the workers of
    a machine share its cores. To resume, use torchdata's `StatefulDataLoader`.
    """

    def __init__(
        self,
        paths: Paths,
        features: Features | None,
        batch_size: int,
        *,
        sequence_features: Features | None = None,
        shuffle: bool = False,
        seed: int = 0,
        shuffle_buffer: int | None = None,
        drop_remainder: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        threads: int | None = None,
        prefetch: int = 2,
        compression_type: Options = None,
        storage_options: Mapping[str, Any] | None = None,
        check_crc: bool = True,
        max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
        on_damage: DamageHandler | None = None,
    ) -> None:
        self._plan = checked_plan(batch_size, shuffle, seed, shuffle_buffer, drop_remainder)
        if rank is not None and world_size is not None:
            self._plan = self._plan.for_rank(rank, world_size)
        elif rank is not None or world_size is not None:
            raise ValueError("give both rank and world_size, or neither for torch.distributed's")
        self._follows_group = rank is None
        self._threads = threads
        # In shared memory, so that workers that are already running see it change.
        self._epoch = torch.zeros((), dtype=torch.int64, device="cpu")
        self._share_epoch()
        self._epochs = Epochs(
            paths,
            self._plan,
            features=features,
            sequence_features=sequence_features,
            threads=threads,
            prefetch=prefetch,
            compression_type=compression_type,
            storage_options=storage_options,
            check_crc=check_crc,
            max_record_size=max_record_size,
            on_damage=on_damage,
        )
        # Count here, or else every worker would, in every epoch.
        len(self)

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next iterations, in persistent workers too."""
        self._epoch.fill_(int_at_least(0, "epoch", epoch))

    def __len__(self) -> int:
        """Count the batches that this rank gets in an epoch."""
        return self._epochs.length(self._rank_plan())

    def __iter__(self) -> Iterator[Any]:
        plan = self._rank_plan()
        if (worker := torch.utils.data.get_worker_info()) is not None:
            plan = replace(plan, worker=worker.id, workers=worker.num_workers)
            pipe_small_tensors()
        return _Batches(self._epochs, plan, Place(int(self._epoch)), plan.threads(self._threads))

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group, so it is told its rank.
        return vars(self) | {"_plan": self._rank_plan()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._share_epoch()

    def _share_epoch(self) -> None:
        self._epoch.share_memory_()  # type: ignore[no-untyped-call]

    def _rank_plan(self) -> Plan:
        """Ask for the rank each time, since the process group may be made after the dataset."""
        group = torch.distributed
        if self._follows_group and group.is_available() and group.is_initialized():
            return self._plan.for_rank(group.get_rank(), group.get_world_size())
        return self._plan


class _Batches(Iterator[Any]):
    """One worker's part of an epoch. `StatefulDataLoader` saves and restores its state."""

    def __init__(self, epochs: Epochs, plan: Plan, place: Place, threads: int) -> None:
        self._epochs = epochs
        self._plan = plan
        self._place = place
        self._threads = threads
        self._batches: Generator[tuple[Any, Place], None, None] | None = None

    def __next__(self) -> Any:
        if self._batches is None:
            self._batches = self._epochs.batches(self._plan, self._place, self._threads)
        batch, self._place = next(self._batches)
        return as_tensors(batch)

    def state_dict(self) -> dict[str, Any]:
        return self._epochs.save(self._plan, self._place)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._place = self._epochs.restore(self._plan, state)
        self._batches = None
