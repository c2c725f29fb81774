"""Following a DataLoader's passes from its main process.

Workers prefetch, so they cannot tell a look at the first batch from a short pass, and PyTorch has
no hook for either. Only its iterator knows, so two of that one object's methods are wrapped.
"""

from __future__ import annotations

import traceback
import weakref
from collections.abc import Callable
from typing import Any

from torch.utils.data.dataloader import _BaseDataLoaderIter

from tfrio.torch._board import Board, Tally


def starting_iterator(dataset: object) -> Any:
    """Return the iterator that is starting workers for `dataset` itself, or else None."""
    for frame, _ in traceback.walk_stack(None):
        caller = frame.f_locals.get("self") if frame.f_code.co_name == "__init__" else None
        if isinstance(caller, _BaseDataLoaderIter) and caller._dataset is dataset:
            return caller
    return None


class Watcher:
    def __init__(
        self, iterator: Any, board: Board, steps: Callable[[], int], epochs_differ: bool
    ) -> None:
        # A cycle would keep the workers running after their iterator is dropped.
        self._iterator = weakref.ref(iterator)
        self._board, self._steps, self._epochs_differ = board, steps, epochs_differ
        self._tally = Tally(board, board.begin_pass(), steps())
        self._is_resuming = self._has_replayed = False
        iterator._reset, iterator._next_data = self._reset, self._next_data

    @staticmethod
    def watches(iterator: Any) -> bool:
        return "_next_data" in vars(iterator)

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        iterator = self._iterator()
        return getattr(type(iterator), method)(iterator, *arguments, **keywords)

    def _reset(self, loader: Any, first_iter: bool = False, **keywords: Any) -> None:
        self._is_resuming = first_iter and bool(getattr(loader, "next_iter_state", None))
        if not first_iter:
            self._board.current = self._board.begin_pass()
            self._tally = Tally(self._board, self._board.current, self._steps())
        self._call("_reset", loader, first_iter, **keywords)

    def _next_data(self) -> Any:
        if self._is_resuming:
            iterator: Any = self._iterator()
            if starting_iterator(iterator._dataset) is iterator:
                # torchdata passes over the batches that were taken after its last snapshot.
                self._has_replayed = True
                return self._call("_next_data")
            self._resume(iterator._num_workers)
        if not self._tally.taken:
            self._check_for_late_set_epoch()
        try:
            batch = self._call("_next_data")
        except StopIteration:
            self._tally.end()
            raise
        self._tally.add_batch()
        return batch

    def _resume(self, workers: int) -> None:
        setting, saved_epoch = self._tally.setting, max(self._board.resumed(workers)).epoch
        if self._has_replayed and setting.overrules_a_state and setting.epoch != saved_epoch:
            raise RuntimeError(
                f"epoch {setting.epoch} would lose its first batches, as the state of epoch "
                f"{saved_epoch} was saved with snapshot_every_n_steps above 1: resume that epoch, "
                "or call set_epoch without loading the state"
            )
        self._board.move_past_resumed(setting, saved_epoch)
        self._is_resuming = False

    def _check_for_late_set_epoch(self) -> None:
        begun, latest = self._tally.setting, self._board.next
        if not latest.is_stated or latest.version == begun.version:
            return
        if latest.epoch == begun.epoch:
            self._tally.setting = latest
        elif self._epochs_differ:
            raise RuntimeError(
                f"set_epoch({latest.epoch}) came after the workers had begun epoch {begun.epoch}: "
                "call it before the DataLoader is iterated (under Lightning, in train_dataloader, "
                "with reload_dataloaders_every_n_epochs=1), or use tfrio.torch.Loader"
            )
