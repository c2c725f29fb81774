"""Epochs of batches for training: shuffled, shared among ranks, and resumable."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, int_at_least, thread_count
from tfrio._errors import DamageHandler
from tfrio._files.paths import Paths
from tfrio._read.loader.epochs import Epochs
from tfrio._read.loader.feeds import Checks
from tfrio._read.loader.plan import Place, checked_plan
from tfrio._schema.compiler import Features

if TYPE_CHECKING:
    from tfrio._files.compression import Options


@dataclass
class _Cursor:
    """Each iteration moves its own, so that an abandoned one cannot disturb the state."""

    place: Place
    is_taken: bool = False


class Loader:
    """Batches as from `read_batches`, read ahead on threads. One iteration is one epoch.

    `shuffle=True` permutes the whole data set, by `seed` and the epoch alone. `shuffle_buffer=N`
    instead reads the files in shuffled order through a buffer of N records, which suits compressed
    and remote data.

    Over `world_size` ranks each record comes exactly once, and each rank gets `len(loader)`
    batches. Under `on_damage` a batch may be short or empty, and the ranks stay in step.
    """

    __module__ = "tfrio"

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
        rank: int = 0,
        world_size: int = 1,
        threads: int | None = None,
        prefetch: int = 2,
        compression_type: Options = None,
        storage_options: Mapping[str, Any] | None = None,
        check_crc: bool = True,
        max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
        on_damage: DamageHandler | None = None,
    ) -> None:
        plan = checked_plan(batch_size, shuffle, seed, shuffle_buffer, drop_remainder)
        self._plan = plan.for_rank(rank, world_size)
        self._threads = threads
        self._cursor = _Cursor(Place(0))
        self._epochs = Epochs(
            paths,
            self._plan,
            Checks(check_crc, max_record_size, on_damage),
            features=features,
            sequence_features=sequence_features,
            threads=threads,
            prefetch=prefetch,
            compression_type=compression_type,
            storage_options=storage_options,
        )
        if world_size > 1:
            # If the records cannot be shared, say so now.
            len(self)

    def __len__(self) -> int:
        """Count the batches of a whole epoch. This may read compressed files through, once."""
        return self._epochs.length(self._plan)

    def __iter__(self) -> Iterator[Any]:
        """Start the epoch from its beginning or, after `load_state_dict`, from the saved place."""
        if self._cursor.is_taken:
            self._cursor = _Cursor(Place(self._cursor.place.epoch))
        self._cursor.is_taken = True
        return self._follow(self._cursor)

    def _follow(self, cursor: _Cursor) -> Generator[Any, None, None]:
        batches = self._epochs.batches(self._plan, cursor.place, thread_count(self._threads))
        with closing(batches):
            for batch, place in batches:
                cursor.place = place
                yield batch

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next iterations. A place loaded for this epoch is kept."""
        epoch = int_at_least(0, "epoch", epoch)
        if self._cursor.is_taken or epoch != self._cursor.place.epoch:
            self._cursor = _Cursor(Place(epoch))

    def state_dict(self) -> dict[str, Any]:
        """Return the place after the last batch received, as JSON types.

        Ranks that have taken as many steps have the same state, so one rank's serves them all.
        """
        return self._plan.save(self._cursor.place, self._epochs.fingerprint)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration yield what remained of the epoch `state["epoch"]`.

        Without `shuffle_buffer`, the batch size and the number of ranks may have changed.
        """
        self._cursor = _Cursor(self._plan.restore(state, self._epochs.fingerprint))
