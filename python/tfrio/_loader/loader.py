"""Epochs of batches for training: shuffled, shared among ranks, and resumable."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, int_at_least
from tfrio._compression import Options
from tfrio._errors import DamageHandler
from tfrio._index import FileSet, Index
from tfrio._loader.decoding import Decoding
from tfrio._loader.epochs import open_files, open_sources
from tfrio._loader.mix import Mix
from tfrio._loader.plan import Place, Plan, checked_plan
from tfrio._read import Source
from tfrio._schema import Features, copy_schema
from tfrio._storage import Paths

__all__ = ["Loader", "Mix"]


@dataclass
class _Cursor:
    """Each iteration moves its own, so that an abandoned one cannot disturb the state."""

    place: Place
    is_taken: bool = False
    is_resumed: bool = False


class Loader:
    """Batches as from `read_batches`, read ahead on threads. One iteration is one epoch.

    Over all ranks each record comes exactly once. The order never depends on threads or timing.

    Args:
        paths: The files, as for `read_records`; or a `Source` or a `Mix`, which brings its own
            schema and its own settings for reading files.
        features: The schema. With none at all, a batch is an object array of the records' bytes.
        batch_size: The records in one rank's batch.
        sequence_features: The schema of the feature lists, for SequenceExamples.
        shuffle: Permute the whole data set. On compressed data, use a window of about 256 MB.
        seed: With the epoch, it fixes the order and the randomness of `transform`.
        shuffle_window: Shuffle by drawing blocks of neighbouring records from all over the data,
            and mixing about this many records at a time. It suits remote and compressed data.
        shuffle_buffer: Shuffle by reading the files in a random order, through a buffer of this
            many records.
        transform: Called as `transform(example, rng)` for each record, on the loader's threads.
            `rng` is fixed by the seed, the epoch and the record. It returns a nest of dicts and
            tuples, whose leaves are stacked if their shapes agree, and otherwise listed.
        drop_remainder: Leave out the last step if it cannot fill every rank's batch.
        even: Give every rank the same number of batches. If false they may differ by one, so that
            any number of records can be shared.
        rank: Which of the `world_size` processes this is.
        world_size: How many processes share the data.
        threads: How many work, with the caller's. By default, this rank's share of the cores.
        prefetch: How many batches are made ahead.
        index: As for `Source`.
        compression_type: As for `read_records`, and so are `storage_options`, `check_crc` and
            `max_record_size`.
        on_damage: As for `read_records`. A batch may then be short or empty, and the ranks stay in
            step.

    Raises:
        DataLossError: A file is damaged, its index is stale, or it changed after it was opened.
        ParseError: A record does not fit the schema.
        ValueError: The records are too few to give every rank the same number of batches.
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
        rank: int = 0,
        world_size: int = 1,
        threads: int | None = None,
        prefetch: int = 2,
        index: Index = None,
        compression_type: Options = None,
        storage_options: Mapping[str, Any] | None = None,
        check_crc: bool = True,
        max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
        on_damage: DamageHandler | None = None,
    ) -> None:
        self._given_plan = checked_plan(
            batch_size, shuffle, seed, shuffle_buffer, drop_remainder, shuffle_window, even, threads
        ).for_rank(rank, world_size)
        decoding = Decoding(
            copy_schema(features),
            copy_schema(sequence_features),
            transform,
            int_at_least(0, "prefetch", prefetch),
            on_damage,
        )
        if isinstance(paths, Source | Mix):
            about_files = {
                "features": features is not None,
                "sequence_features": sequence_features is not None,
                "index": index is not None,
                "compression_type": compression_type is not None,
                "storage_options": storage_options is not None,
                "check_crc": not check_crc,
                "max_record_size": max_record_size != DEFAULT_MAX_RECORD_SIZE,
            }
            if given := [name for name, is_given in about_files.items() if is_given]:
                raise TypeError(f"a Source has its own settings: leave out {given[0]}")
            self._epochs = open_sources(paths, self._plan, decoding)
        else:
            files = FileSet.of(
                paths, compression_type, storage_options, check_crc, max_record_size, on_damage
            )
            self._epochs = open_files(files, index, self._plan, decoding)
        # Compressed data has a window even if none was asked for.
        self._given_plan = replace(self._given_plan, shuffle_window=self._epochs.data.window)
        self._cursor = _Cursor(Place(0))
        if self._plan.world_size > 1:
            # If the records cannot be shared, say so now.
            len(self)

    @property
    def _plan(self) -> Plan:
        return self._given_plan

    def __len__(self) -> int:
        """Count this rank's batches in a whole epoch. Files with no index may be read through."""
        return self._epochs.length(self._plan)

    def __iter__(self) -> Iterator[Any]:
        """Start the epoch from its beginning or, after `load_state_dict`, from the saved place."""
        if self._cursor.is_taken:
            self._cursor = _Cursor(Place(self._cursor.place.epoch))
        self._cursor.is_taken = True
        return self._follow(self._cursor)

    def _follow(self, cursor: _Cursor) -> Generator[Any, None, None]:
        with closing(self._batches_from(cursor.place)) as batches:
            for batch, place in batches:
                cursor.place = place
                yield batch

    def _batches_from(self, place: Place) -> Generator[tuple[Any, Place], None, None]:
        return self._epochs.batches(self._plan, place)

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next iterations. A place loaded for this `epoch` is kept."""
        epoch = int_at_least(0, "epoch", epoch)
        if self._cursor.is_taken or epoch != self._cursor.place.epoch:
            self._cursor = _Cursor(Place(epoch))

    def state_dict(self) -> dict[str, Any]:
        """Return the place after the last batch received, as JSON types.

        Ranks that have taken as many steps have the same state, so one rank's serves them all.
        """
        return self._epochs.save(self._plan, self._cursor.place)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration yield what remained of the epoch `state["epoch"]`.

        Args:
            state: From `state_dict`. Without `shuffle_buffer`, the batch size and the number of
                ranks may have changed since.

        Raises:
            ValueError: The state is from other data, or from another order.
        """
        place = self._epochs.restore(self._plan, state)
        self._cursor = _Cursor(place, is_resumed=place.records > 0)
