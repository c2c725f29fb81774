"""The arguments of every loader, declared once, and the opening of its data."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, int_at_least, positive_int
from tfrio._compression import Options
from tfrio._errors import DamageHandler
from tfrio._index import FileSet, Index
from tfrio._loader.config import LoaderConfig
from tfrio._loader.epochs import Epochs, open_files, open_sources
from tfrio._loader.mix import Mix
from tfrio._loader.recipe import Recipe, RecordSchema
from tfrio._read import Source
from tfrio._schema import Features, copy_schema
from tfrio._storage import Paths

# Where torchrun, srun and the kinds of mpirun say how many processes they have started.
_WORLD_SIZES = ("WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")


@dataclass(eq=False, repr=False)
class BaseLoader:
    # A subclass that is a dataclass too may add arguments. `Loader` describes these.

    paths: Paths | Source | Mix
    features: Features | None = None
    batch_size: int | None = None
    _: KW_ONLY
    sequence_features: Features | None = None
    shuffle: bool = False
    seed: int = 0
    shuffle_window: int | None = None
    shuffle_buffer: int | None = None
    transform: Callable[[Any, np.random.Generator], Any] | None = None
    batch_transform: Callable[[Any, np.random.Generator], Any] | None = None
    drop_remainder: bool = False
    even: bool = True
    rank: int | None = None
    world_size: int | None = None
    threads: int | None = None
    prefetch: int = 2
    index: Index = None
    compression_type: Options = None
    storage_options: Mapping[str, Any] | None = None
    check_crc: bool = True
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE
    on_damage: DamageHandler | None = None

    def __post_init__(self) -> None:
        if isinstance(self.paths, Iterator) and not hasattr(self.paths, "read"):
            # A generator, as from `Path.glob`, could not be pickled with the loader.
            self.paths = list(self.paths)
        self._config_of_all_ranks = self._checked_config()
        self._epochs = self._open(self.paths)
        # Compressed data has a window even if none was asked for.
        window = self._epochs.reader.window
        self._config_of_all_ranks = replace(self._config_of_all_ranks, shuffle_window=window)
        if self._config.world_size > 1:
            # If the records cannot be shared, say so now.
            len(self)

    def __len__(self) -> int:
        """Count this rank's batches in a whole epoch. Files with no index may be read through."""
        return self._epochs.length(self._config)

    def __repr__(self) -> str:
        config = self._config
        shown = {"batch_size": config.batch_size}
        if config.shuffle:
            order = {
                "shuffle_window": config.shuffle_window,
                "shuffle_buffer": config.shuffle_buffer,
            }
            shown |= {name: size for name, size in order.items() if size} or {"shuffle": True}
            shown |= {"seed": config.seed}
        if config.world_size > 1:
            shown |= {"rank": config.rank, "world_size": config.world_size}
        settings = ", ".join(f"{name}={value}" for name, value in shown.items())
        package = type(self).__module__.partition("._")[0]
        return f"<{package}.{type(self).__name__} of {self._epochs.description}, {settings}>"

    def _ranks(self) -> tuple[int | None, int | None]:
        """Return `rank` and `world_size`, as far as they are known by now."""
        return self.rank, self.world_size

    @property
    def _config(self) -> LoaderConfig:
        rank, world_size = self._ranks()
        return self._config_of_all_ranks.for_rank(
            0 if rank is None else rank, 1 if world_size is None else world_size
        )

    def _check_ranks_are_known(self) -> None:
        """Call it at the first batch, since a trainer may make its process group late."""
        rank, world_size = self._ranks()
        if world_size == 1 or None not in (rank, world_size):
            return
        if evidence := _other_processes():
            raise ValueError(
                f"{evidence}, so every process would read the same records: pass rank and "
                "world_size, or world_size=1 if each is to read them all"
            )

    def _checked_config(self) -> LoaderConfig:
        if self.batch_size is None:
            raise TypeError("batch_size is missing; with no features, pass it as batch_size=N")
        if not hasattr(self.seed, "__index__"):
            raise TypeError(f"seed must be an integer, the same on every rank, not {self.seed!r}")
        window, buffer, threads = (
            None if (value := getattr(self, name)) is None else positive_int(name, value)
            for name in ("shuffle_window", "shuffle_buffer", "threads")
        )
        if window and buffer:
            raise ValueError("give shuffle_window or shuffle_buffer, not both")
        return LoaderConfig(
            batch_size=positive_int("batch_size", self.batch_size),
            shuffle=bool(self.shuffle or window or buffer),
            seed=int(operator.index(self.seed)),
            shuffle_buffer=buffer,
            drop_remainder=bool(self.drop_remainder),
            shuffle_window=window,
            even=bool(self.even),
            stated_threads=threads,
        )

    def _checked_recipe(self) -> Recipe:
        for name in ("transform", "batch_transform", "on_damage"):
            if (function := getattr(self, name)) is not None and not callable(function):
                raise TypeError(f"{name} must be a function, not {function!r}")
        schema = RecordSchema(copy_schema(self.features), copy_schema(self.sequence_features))
        # A wrong schema is to show before the scan, which may be long.
        schema.compiled()
        prefetch = int_at_least(0, "prefetch", self.prefetch)
        return Recipe(
            [schema], None, self.transform, self.batch_transform, prefetch, self.on_damage
        )

    def _open(self, paths: Paths | Source | Mix) -> Epochs:
        config, recipe = self._config, self._checked_recipe()
        if not isinstance(paths, Source | Mix):
            files = FileSet.of(
                paths,
                self.compression_type,
                self.storage_options,
                self.check_crc,
                self.max_record_size,
                self.on_damage,
            )
            return open_files(files, self.index, config, recipe)
        about_files = {
            "features": self.features is not None,
            "sequence_features": self.sequence_features is not None,
            "index": self.index is not None,
            "compression_type": self.compression_type is not None,
            "storage_options": self.storage_options is not None,
            "check_crc": not self.check_crc,
            "max_record_size": self.max_record_size != DEFAULT_MAX_RECORD_SIZE,
        }
        if given := [name for name, is_given in about_files.items() if is_given]:
            raise TypeError(f"a Source has its own settings: leave out {given[0]}")
        return open_sources(paths, config, recipe)


def _other_processes() -> str | None:
    """Say what shows that this process is one of several, if anything does."""
    for name in _WORLD_SIZES:
        if (count := os.environ.get(name, "")).isdecimal() and int(count) > 1:
            return f"{name} is {count}"
    group = sys.modules.get("torch.distributed")
    if group and group.is_available() and group.is_initialized() and group.get_world_size() > 1:
        return f"torch.distributed has {group.get_world_size()} ranks"
    return None


# Python 3.10's `get_type_hints` would fail on it.
del BaseLoader.__annotations__["_"]
