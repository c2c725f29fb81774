"""How a dataset and its copies in a DataLoader's workers agree on the epoch."""

from __future__ import annotations

import multiprocessing.context
import os
from multiprocessing.sharedctypes import RawArray
from typing import Any, NamedTuple

import numpy as np
import torch

from tfrio._loader import Place
from tfrio.torch._frameworks import lightning_epoch

_MOST_WORKERS = 512


class Setting(NamedTuple):
    """The epoch of a pass, and how it was chosen."""

    epoch: int = 0
    order: int = Place(0).order
    # Counts the calls of `set_epoch` and the resumes, each of which overrules a pass in progress.
    version: int = 0
    # `set_epoch` chose it, and no pass has used it yet.
    is_stated: bool = False
    # The pass before was left early.
    follows_short_pass: bool = False
    # A pass that could not move the epoch on has used it.
    is_spent: bool = False

    @property
    def start(self) -> Place:
        return Place(self.epoch, order=self.order)

    @property
    def overrules_a_state(self) -> bool:
        """`StatefulDataLoader` applies a state late, so `set_epoch` may have come before the load.

        A 0 is most likely to have: it opens many scripts, and Accelerate passes it unasked.
        """
        return self.is_stated and self.epoch > 0


class Resumed(NamedTuple):
    """Where a loaded state puts a worker. That of the one that gave the last batch is greatest."""

    # How often a new epoch has taken the place of a state in this run.
    restarts: int
    records: int
    # Which share of the steps the worker takes. After a restart it need not be the worker's id.
    share: int
    epoch: int


_FIELDS = np.dtype(
    [
        ("next", "i8", len(Setting._fields)),
        ("current", "i8", len(Setting._fields)),
        ("resumed", "i8", (_MOST_WORKERS, len(Resumed._fields))),
    ]
)


class Board:
    """Numbers in shared memory, which running workers see change. A deep copy has its own.

    They are not in a tensor, which PyTorch moves when its sharing strategy changes.
    """

    def __init__(self, setting: Setting) -> None:
        self._owner = os.getpid()
        self._memory = RawArray("b", _FIELDS.itemsize)
        # What `next` was when this process was started.
        self.inherited = self.next = setting

    def __reduce__(self) -> tuple[Any, ...]:
        is_for_child = multiprocessing.context.get_spawning_popen() is not None
        return Board, (self.next,), vars(self) if is_for_child else None

    @property
    def _fields(self) -> Any:
        if self._owner != os.getpid() and torch.utils.data.get_worker_info() is None:
            # This is a rank that the board's owner started, and it keeps its own epochs.
            vars(self).update(vars(Board(self.inherited)))
        return np.frombuffer(self._memory, _FIELDS).reshape(())

    @property
    def next(self) -> Setting:
        """The setting of the next pass."""
        return Setting(*self._fields["next"].tolist())

    @next.setter
    def next(self, setting: Setting) -> None:
        self._fields["next"] = setting

    @property
    def current(self) -> Setting:
        """The setting of the pass that persistent workers are to begin."""
        return Setting(*self._fields["current"].tolist())

    @current.setter
    def current(self, setting: Setting) -> None:
        self._fields["current"] = setting

    def set_epoch(self, epoch: int) -> None:
        latest = self.next
        self.next = Setting(epoch, latest.order, latest.version + 1, is_stated=True)

    def begin_pass(self) -> Setting:
        """Return the setting of a pass that the main process starts now."""
        latest = self.next
        # After a resume, only Lightning knows how many epochs there have been.
        if not latest.is_stated and (epoch := lightning_epoch()) is not None:
            self.next = Setting(epoch, latest.order, latest.version + 1)
        return self.next

    def note_resumed(self, worker: int, resumed: Resumed) -> None:
        if worker >= _MOST_WORKERS:
            raise ValueError(f"a Dataset can resume with at most {_MOST_WORKERS} workers a rank")
        self._fields["resumed"][worker] = resumed

    def resumed(self, workers: int) -> list[Resumed]:
        return [Resumed(*row) for row in self._fields["resumed"][:workers].tolist()]

    def move_past_resumed(self, setting: Setting, saved_epoch: int) -> None:
        """Move to the epoch after a resumed pass, once the caller asks for its first batch.

        A worker cannot: torchdata starts some on a finished state, and then drops their batches.
        """
        latest = self.next
        if latest.version == setting.version or not latest.is_stated:
            epoch = setting.epoch if setting.overrules_a_state else saved_epoch
            self.next = Setting(epoch + 1, latest.order, latest.version + 1)


class Tally:
    """Counts the batches that the caller takes of a pass, and moves the board to the next epoch."""

    def __init__(self, board: Board, setting: Setting, steps: int) -> None:
        self._board, self._steps = board, steps
        self.setting = setting
        self.taken = 0

    def add_batch(self) -> None:
        self.taken += 1
        if self.taken == 1:
            # A look at the first batch is no pass.
            self._propose(self.setting._replace(is_stated=False))
        elif self.taken in (2, self._steps):
            self.end(is_short=self.taken < self._steps)

    def end(self, is_short: bool = False) -> None:
        epoch, order, version, *_ = self.setting
        self._propose(Setting(epoch + 1, order, version, follows_short_pass=is_short))

    def _propose(self, setting: Setting) -> None:
        latest = self._board.next
        if latest.version == setting.version and latest.epoch <= setting.epoch:
            self._board.next = setting
