"""Epochs of batches for training: shuffled, shared among ranks, and resumable."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from tfrio._arguments import int_at_least
from tfrio._loader.base import BaseLoader
from tfrio._loader.config import Place
from tfrio._loader.passes import Pass
from tfrio._loader.recipe import Batches


@dataclass(eq=False, repr=False)
class Loader(BaseLoader):
    """Batches as from `read_batches`, read ahead on threads. Each pass is a new epoch.

    Over all ranks each record comes exactly once. The order never depends on threads or timing.

    Args:
        paths: The files, as for `read_records`; or a `Source` or a `Mix`, which brings its own
            schema and its own settings for reading files.
        features: The schema. With none at all, a batch is an object array of the records' bytes.
        batch_size: The records in one rank's batch.
        sequence_features: The schema of the feature lists, for SequenceExamples.
        shuffle: Permute the whole data set. On compressed data, use a window of about 256 MB.
        seed: With the epoch, it fixes the order and the randomness of the transforms.
        shuffle_window: Shuffle by drawing blocks of neighbouring records from all over the data,
            and mixing about this many records at a time. It suits remote and compressed data.
        shuffle_buffer: Shuffle by reading the files in a random order, through a buffer of this
            many records.
        transform: Called as `transform(example, rng)` for each record, on the loader's threads.
            `rng` is fixed by the seed, the epoch and the record. It returns a nest of dicts and
            tuples, whose leaves are stacked, or None to drop the record.
        batch_transform: Called as `batch_transform(batch, rng)` after that, on the same threads.
            `rng` is fixed by the seed, the epoch, the step and the rank. It may return anything.
        drop_remainder: Leave out the last step if it cannot fill every rank's batch.
        even: Give every rank the same number of batches. If false they may differ by one, so that
            any number of records can be shared.
        rank: Which of the `world_size` processes this is. Under a launcher, both must be given.
        world_size: How many processes share the data.
        threads: How many work, with the caller's. By default, this rank's share of the cores.
        prefetch: How many batches are made ahead.
        index: As for `Source`.
        compression_type: As for `read_records`, and so are `storage_options`, `check_crc` and
            `max_record_size`.
        on_damage: As for `read_records`, and an image that cannot be decoded is damage too. A batch
            may then be short or empty, and the ranks stay in step.

    Raises:
        DataLossError: A file is damaged, its index is stale, or it changed after it was opened.
        ParseError: A record does not fit the schema.
        ValueError: The records are too few to give every rank the same number of batches, or this
            is one of several processes and was given no rank.

    Examples:
        >>> with tfrio.TFRecordWriter("data.tfrecord") as writer:
        ...     writer.write_batch({"id": np.arange(100)})
        >>> features = {"id": tfrio.FixedLenFeature([], "int64")}
        >>> loader = tfrio.Loader("data.tfrecord", features, 32, shuffle=True)
        >>> for epoch in range(2):
        ...     print([len(batch["id"]) for batch in loader])
        [32, 32, 32, 4]
        [32, 32, 32, 4]
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._pass = Pass.at(Place(0))
        self._states_loaded = 0

    def __iter__(self) -> Iterator[Any]:
        """Yield the next epoch, or what a loaded state has left of one.

        A look at the first batch is no pass, and nothing is decided before it. On several ranks,
        a pass that was left early needs `set_epoch` before the next.
        """
        self._check_ranks_are_known()
        own = self._pass = self._pass.following(self._epochs, self._config)
        with closing(self._batches_from(own.start, repeats=False)) as batches:
            for batch, place in batches:
                own.place, own.batches = place, own.batches + 1
                yield batch
        own.is_exhausted = True

    def repeat(self) -> Iterator[Any]:
        """Yield epoch after epoch without end, reading ahead across them.

        `state_dict` follows it, and it goes on from a state that is loaded meanwhile. Another call
        goes on where this one was left.
        """
        self._check_ranks_are_known()
        while True:
            last, states_loaded = self._pass, self._states_loaded
            own = last.continued() or last.following(self._epochs, self._config)
            own.repeats = True
            with closing(self._batches_from(own.start, repeats=True)) as batches:
                for batch, place in batches:
                    # Any other pass that was made meanwhile is forgotten.
                    self._pass, own.place, own.batches = own, place, own.batches + 1
                    yield batch
                    if self._states_loaded != states_loaded:
                        break
                else:
                    raise ValueError(f"there is nothing to repeat: {self!r} has no batches")

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of the next pass. A place that was loaded for this `epoch` is kept."""
        self._pass = self._pass.for_epoch(int_at_least(0, "epoch", epoch))

    def state_dict(self) -> dict[str, Any]:
        """Return the place after the last batch received, as JSON types.

        Once a loop has ended, that is the start of the next epoch. Ranks that have taken as many
        steps have the same state, so one rank's serves them all.
        """
        place = self._pass.place
        ended = None if self._pass.batches else self._pass.ended
        if self._pass.is_exhausted:
            place, ended = place.start_of(place.epoch + 1), place
        state = self._epochs.save(self._config, place)
        if ended is not None:
            saved = self._epochs.save(self._config, ended)
            state["ended"] = {name: saved[name] for name in saved if saved[name] != state[name]}
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass yield what remained of the epoch `state["epoch"]`.

        Args:
            state: From `state_dict`. Without `shuffle_buffer`, the batch size and the number of
                ranks may have changed since.

        Raises:
            ValueError: The state is from other data or another order, or is beyond its epoch's end.
        """
        place = self._epochs.restore(self._config, state)
        ended = None
        if "ended" in state:
            ended = self._epochs.restore(self._config, {**state, **state["ended"]})
        self._pass = Pass.at(place, ended)
        self._states_loaded += 1

    def _batches_from(self, place: Place, repeats: bool) -> Batches:
        return self._epochs.batches(self._config, place, repeats=repeats)
