"""One iteration of a `Dataset`, in a DataLoader's worker or in its main process."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch

from tfrio._arguments import int_at_least
from tfrio._loader import Epochs, LoaderConfig, Place
from tfrio.torch._board import Board, Resumed, Setting
from tfrio.torch._pipe import warn_in_main
from tfrio.torch._tensors import dense_as_tensors

# A worker makes about this many batches by the time that the first one is used.
_GLANCE = 4

_REPEATED = (
    "this pass repeats the order of the last one: call set_epoch before each epoch, or use "
    "tfrio.torch.Loader, which goes on by itself"
)
_LATE = (
    "set_epoch({new}) came after the workers had begun epoch {old}, which they go on with: call it "
    "before the DataLoader is iterated (under Lightning, in train_dataloader, and pass "
    "reload_dataloaders_every_n_epochs=1), or use tfrio.torch.Loader"
)
_NOT_OVERRULED = (
    "a state of epoch {old} resumes in spite of set_epoch(0): pass {old} to set_epoch, or load no "
    "state"
)


class Pass(Iterator[Any]):
    """One worker's part of an epoch. `StatefulDataLoader` saves and restores its state."""

    def __init__(
        self, epochs: Epochs, plan: LoaderConfig, board: Board, setting: Setting, warns: bool
    ) -> None:
        self._epochs = epochs
        self._plan = plan
        self._board = board
        self._setting = setting
        self._warns = warns
        self._worker = plan.worker
        self._is_in_worker = torch.utils.data.get_worker_info() is not None
        # Taken now, since other workers change them once they make batches.
        self._is_repeated = board.is_read(setting)
        self._is_setting_used = board.is_used(setting)
        self._place = Place(setting.epoch)
        self._restarts = 0
        self._resumed: Resumed | None = None
        self._batches: Generator[tuple[Any, Place], None, None] | None = None
        self._made = 0
        self._warning = ""
        self._is_late = False

    def __next__(self) -> Any:
        if self._batches is None:
            self._begin()
            self._batches = self._epochs.batches(self._plan, self._place)
        try:
            arrays, self._place = next(self._batches)
        except StopIteration:
            self._note_read()
            raise
        batch = dense_as_tensors(arrays)
        self._made += 1
        if self._made <= _GLANCE:
            self._check_for_late_setting()
        elif self._made == _GLANCE + 1:
            self._note_read()
        if self._warning and self._is_warning_due():
            message, self._warning = self._warning, ""
            warn_in_main(message, batch)
        return batch

    def state_dict(self) -> dict[str, Any]:
        state = self._epochs.save(self._plan, self._place)
        return state | ({"restarts": self._restarts} if self._restarts else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        restarts, share = 0, self._worker
        if isinstance(state, Mapping) and "restarts" in state:
            restarts = int_at_least(0, "restarts", state["restarts"])
            share = int_at_least(0, "worker", state.get("worker", 0)) % self._plan.workers
        plan = replace(self._plan, worker=share)
        place = self._epochs.restore(plan, state)
        self._plan, self._place, self._restarts, self._batches = plan, place, restarts, None
        self._resumed = Resumed(restarts, place.records, share, place.epoch)
        self._board.note_resumed(self._worker, self._resumed)

    def _begin(self) -> None:
        if not self._is_in_worker and (self._resumed or not self._setting.calls):
            # Lightning makes its first iterator before any hook can call `set_epoch`.
            self._setting = self._board.latest
            self._is_repeated = self._board.is_read(self._setting)
            self._is_setting_used = self._board.is_used(self._setting)
            self._place = self._place if self._resumed else Place(self._setting.epoch)
        if self._resumed:
            self._resume(self._resumed)
        elif self._is_repeated and self._warns:
            self._warning = _REPEATED
        self._board.note_used(self._setting)

    def _resume(self, own: Resumed) -> None:
        """Go on from the loaded state, or start the epoch that `set_epoch` has asked for instead.

        `StatefulDataLoader` asks next the worker after the one that gave the last batch, so that
        one must take a new epoch's first step. Every worker has loaded before any is asked.
        """
        workers = self._plan.workers
        everyone = self._board.resumed(workers)
        everyone[self._worker] = own
        last = max(range(workers), key=everyone.__getitem__)
        restarts, _, share, epoch = everyone[last]
        first = last - share
        if not self._is_setting_used and self._setting.epoch != epoch:
            # `set_epoch` may have come before the state was loaded. A 0 is most likely to have:
            # it opens many scripts, and Accelerate passes it unasked.
            if self._setting.epoch:
                restarts, epoch, first = restarts + 1, self._setting.epoch, last + 1
            else:
                self._warning = _NOT_OVERRULED.format(old=epoch)
        if restarts != own.restarts:
            self._restarts, self._place = restarts, Place(epoch)
            self._plan = replace(self._plan, worker=(self._worker - first) % workers)

    def _check_for_late_setting(self) -> None:
        latest, epoch = self._board.latest, self._place.epoch
        is_late = self._is_in_worker and latest != self._setting and latest.epoch != epoch
        if is_late and self._warns and not self._is_late:
            self._warning, self._is_late = _LATE.format(new=latest.epoch, old=epoch), True

    def _is_warning_due(self) -> bool:
        if not self._is_late:
            # The first worker says it for all.
            return self._worker == 0
        # After a peek, workers make a few batches that nobody uses.
        return self._made > _GLANCE or self._epochs.is_finished(self._plan, self._place)

    def _note_read(self) -> None:
        if self._worker == 0 and not self._resumed:
            self._board.note_read(self._setting)
