"""How a dataset and its copies in a DataLoader's workers agree on the epoch."""

from __future__ import annotations

import os
import weakref
from typing import Any, NamedTuple

import numpy as np
import torch

# It keeps the board under 32 KiB. PyTorch copies more on several threads, and that can hang in
# a forked process.
_MOST_WORKERS = 512


class Setting(NamedTuple):
    epoch: int = 0
    # How many calls of `set_epoch` there have been.
    calls: int = 0


class Resumed(NamedTuple):
    """Where a loaded state puts a worker. That of the one that gave the last batch is greatest."""

    # How often `set_epoch` has overruled a state in this run.
    restarts: int
    records: int
    # Which share of the steps the worker takes. After a restart it need not be the worker's id.
    share: int
    epoch: int


_LAYOUT = np.dtype(
    [
        ("latest", "i8", 2),
        # The seed and number of a pass of persistent workers, and then its setting.
        ("pass", "i8", 4),
        # `calls` of the last pass that gave a batch, and of the last that was more than a glance.
        ("used", "i8"),
        ("read", "i8"),
        ("resumed", "i8", (_MOST_WORKERS, len(Resumed._fields))),
    ]
)


class Board:
    """Numbers in shared memory, which running workers see change. A deep copy has its own."""

    def __init__(self) -> None:
        self._owner = os.getpid()
        # What `latest` was when this process's copy of the board was made, or last changed by it.
        self._inherited = Setting()
        self._share(torch.zeros(_LAYOUT.itemsize, dtype=torch.uint8, device="cpu"))
        self._fields["read"] = -1

    def __getstate__(self) -> tuple[Any, ...]:
        self.claim()
        return self._owner, self._inherited, self._memory

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._owner, self._inherited, memory = state
        self._share(memory)

    def _share(self, memory: torch.Tensor) -> None:
        self._memory = memory.share_memory_()
        # NumPy may write where PyTorch would refuse to: to a tensor made in inference mode.
        self._fields: Any = memory.numpy().view(_LAYOUT).reshape(())
        _boards.add(self)

    def claim(self) -> None:
        """Take a copy if the board is another process's, as it is in ranks that one started."""
        if self._owner != os.getpid() and torch.utils.data.get_worker_info() is None:
            self._share(self._memory.clone())
            self._owner, self._inherited = os.getpid(), self.latest

    @property
    def latest(self) -> Setting:
        return Setting(*self._fields["latest"].tolist())

    def set_epoch(self, epoch: int) -> None:
        self.claim()
        self._fields["latest"] = self._inherited = Setting(epoch, self.latest.calls + 1)

    def setting_of_pass(self, seed: int, number: int) -> Setting:
        """Return the setting for a pass of a DataLoader's workers, the same to each that asks.

        Their first pass has the one from when they were started. For a later pass, the first worker
        to ask fixes it.
        """
        current = self._fields["pass"]
        if number == 1:
            current[:2] = 0
            return self._inherited
        if current[:2].tolist() != [seed, number]:
            current[:] = (seed, number, *self.latest)
        return Setting(*current[2:].tolist())

    def is_used(self, setting: Setting) -> bool:
        return bool(self._fields["used"] == setting.calls)

    def note_used(self, setting: Setting) -> None:
        self._fields["used"] = setting.calls

    def is_read(self, setting: Setting) -> bool:
        return bool(self._fields["read"] == setting.calls)

    def note_read(self, setting: Setting) -> None:
        self._fields["read"] = setting.calls

    def note_resumed(self, worker: int, resumed: Resumed) -> None:
        if worker >= _MOST_WORKERS:
            raise ValueError(f"a Dataset can resume with at most {_MOST_WORKERS} workers a rank")
        self.claim()
        self._fields["resumed"][worker] = resumed

    def resumed(self, workers: int) -> list[Resumed]:
        return [Resumed(*row) for row in self._fields["resumed"][:workers].tolist()]


_boards: weakref.WeakSet[Board] = weakref.WeakSet()


def _claim_all() -> None:
    for board in list(_boards):
        board.claim()


# Workers must be forked with the board that their rank will write to.
os.register_at_fork(before=_claim_all)
