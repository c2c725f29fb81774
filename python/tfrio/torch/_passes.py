"""One iteration of a `Dataset`, in a DataLoader's worker or in its main process."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from typing import Any

from tfrio._arguments import int_at_least
from tfrio._loader import Epochs, LoaderConfig, Place, check_may_follow_short_pass
from tfrio.torch._board import Board, Resumed, Setting, Tally
from tfrio.torch._frameworks import check_lightning_step, lightning_step
from tfrio.torch._tensors import dense_as_tensors

# A worker makes about this many batches by the time that the first one is used.
_PREFETCHED_BATCHES = 4


class Pass(Iterator[Any]):
    """One worker's part of an epoch. `StatefulDataLoader` saves and restores its state."""

    def __init__(
        self,
        epochs: Epochs,
        config: LoaderConfig,
        board: Board,
        setting: Setting,
        is_in_lightning: bool,
    ) -> None:
        self._epochs = epochs
        self._config = config
        self._board = board
        self._setting = setting
        self._is_in_lightning = is_in_lightning
        self._worker = config.worker
        self._place = setting.start
        self._restarts = 0
        self._resumed: Resumed | None = None
        self._batches: Generator[tuple[Any, Place], None, None] | None = None

    def __next__(self) -> Any:
        if self._batches is None:
            self._begin()
            self._batches = self._epochs.batches(self._config, self._place)
        arrays, self._place = next(self._batches)
        return dense_as_tensors(arrays)

    def state_dict(self) -> dict[str, Any]:
        state = self._epochs.save(self._config, self._place)
        if self._is_in_lightning:
            state |= lightning_step(self._config, self._is_finished(self._place.records))
        return state | ({"restarts": self._restarts} if self._restarts else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        restarts, share = 0, self._worker
        if isinstance(state, Mapping) and "restarts" in state:
            restarts = int_at_least(0, "restarts", state["restarts"])
            share = int_at_least(0, "worker", state.get("worker", 0)) % self._config.workers
        config = replace(self._config, worker=share)
        place = self._epochs.restore(config, state)
        if self._is_in_lightning:
            check_lightning_step(state, config, self._is_finished(place.records))
        self._config, self._place, self._restarts, self._batches = config, place, restarts, None
        self._resumed = Resumed(restarts, place.records, share, place.epoch)
        self._board.note_resumed(self._worker, self._resumed)
        # torchdata drops an iterator whose loop had ended, and starts the next one.
        latest = self._board.next
        if latest.overrules_a_state:
            self._board.next = latest._replace(order=place.order)
        else:
            self._board.next = Setting(place.epoch + 1, place.order, latest.version + 1)

    def _is_finished(self, records: int) -> bool:
        """Tell whether the rank has no batch left after so many of the epoch's records."""
        whole_rank = replace(self._config, worker=0, workers=1, shuffle_window=None)
        return self._epochs.is_finished(whole_rank, Place(0, records))

    def _begin(self) -> None:
        if self._resumed:
            self._resume(self._resumed)
            return
        self._place = self._setting.start
        if self._setting.follows_short_pass:
            check_may_follow_short_pass(self._epochs, self._config, self._place.epoch - 1)

    def _resume(self, own: Resumed) -> None:
        """Go on from the loaded state, or start the epoch that takes its place.

        `StatefulDataLoader` asks next the worker after the one that gave the last batch, so that
        one must take a new epoch's first step. Every worker has loaded before any is asked.
        """
        workers = self._config.workers
        everyone = self._board.resumed(workers)
        everyone[self._worker] = own
        last = max(range(workers), key=everyone.__getitem__)
        restarts, records, share, saved_epoch = everyone[last]
        epoch, first = saved_epoch, last - share
        if self._setting.overrules_a_state:
            epoch = self._setting.epoch
        elif self._is_in_lightning and self._is_finished(records):
            # Lightning has counted that epoch as done.
            epoch += 1
        if epoch != saved_epoch:
            restarts, first = restarts + 1, last + 1
        if restarts != own.restarts:
            self._restarts, self._place = restarts, self._place.start_of(epoch)
            self._config = replace(self._config, worker=(self._worker - first) % workers)


class MainPass(Pass):
    """With no workers, every batch that is made is one that the caller takes."""

    def __next__(self) -> Any:
        try:
            batch = super().__next__()
        except StopIteration:
            self._tally.end()
            raise
        self._tally.add_batch()
        return batch

    def _begin(self) -> None:
        # Lightning makes its first iterator before any hook can call `set_epoch`.
        self._setting = self._board.begin_pass()
        self._tally = Tally(self._board, self._setting, self._epochs.length(self._config))
        super()._begin()
        if self._resumed:
            self._board.move_past_resumed(self._setting, self._place.epoch)


class UnwatchedPass(Pass):
    """The first worker's, for a dataset inside another one.

    Nobody sees what the caller takes, and such a pass may start in some workers only. So they
    cannot agree on a next epoch, and this one refuses to repeat the last.
    """

    def __next__(self) -> Any:
        try:
            batch = super().__next__()
        except StopIteration:
            self._spend_setting()
            raise
        self._made += 1
        if self._made == _PREFETCHED_BATCHES + 1:
            self._spend_setting()
        return batch

    def _begin(self) -> None:
        if self._setting.is_spent and not self._resumed:
            raise RuntimeError(
                f"this pass would repeat epoch {self._setting.epoch}: a Dataset inside another "
                "dataset needs set_epoch before each pass of a DataLoader's workers"
            )
        self._made = 0
        super()._begin()

    def _spend_setting(self) -> None:
        if self._board.next.version == self._setting.version:
            self._board.next = self._setting._replace(is_stated=False, is_spent=True)
