"""Timing one side on one workload, and checking what it read or wrote."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from benchmarks.data import Data, evict, written_fingerprints
from benchmarks.jobs import Side
from benchmarks.processes import Peer, PeerError
from benchmarks.results import Measurement
from benchmarks.task import Task

_IN_ANY_ORDER = ("read_shuffled", "read_in_dataloader")


@dataclass
class Timing:
    side: Side
    peer: Peer
    data: Data
    # About the longest that a repeat should take.
    seconds: float
    _task: Task | None = None

    def measure(self, repeats: int) -> Measurement:
        """Return thousands of records a second, in the side's fastest setting."""
        try:
            records, seconds = self._share()
            firsts = {self.side.settings[0]: seconds}
            firsts |= {setting: self._run(records, setting) for setting in self.side.settings[1:]}
            setting = min(firsts, key=firsts.__getitem__)
            times = [firsts[setting], *(self._run(records, setting) for _ in range(repeats - 1))]
            self._check(setting)
        finally:
            self.peer.call("release")
        records *= self.side.layout.copies
        return Measurement([records / 1000 / time for time in sorted(times)], records, setting)

    def _share(self) -> tuple[int, float]:
        """Find the most records that fit the time box, and their time in the first setting."""
        shares, setting = self.data.shares(self.side.layout), self.side.settings[0]
        box = self.seconds * self.side.patience
        records = shares[-1] if box == math.inf else shares[0]
        # A first run pays for lazy imports and caches.
        self._run(records, setting)
        while True:
            seconds = self._run(records, setting)
            more = max((share for share in shares if share * seconds <= records * box), default=0)
            if more <= records:
                return records, seconds
            records = more

    def _run(self, records: int, setting: str) -> float:
        task = self._prepare(self.side, records, setting)
        if self.side.cold:
            evict(task.paths)
        seconds, seen = self.peer.call("time")
        if seen not in (None, wanted := records * self.side.layout.copies):
            raise PeerError(f"read {seen} records of {wanted}")
        return float(seconds)

    def _prepare(self, side: Side, records: int, setting: str) -> Task:
        task = self.data.task(side.operation, side.layout, records)
        batch_size = side.batch_size or task.batch_size
        task = replace(task, threads=side.threads, setting=setting, batch_size=batch_size)
        if side.needs_index:
            self.data.save_index(task)
        if task != self._task:
            self.peer.call("prepare", task)
            self._task = task
        return task

    def _check(self, setting: str) -> None:
        """Compare every value of the smallest share with the workload's own."""
        if self.side.peer == "plain":
            return
        side = replace(self.side, layout=replace(self.side.layout, copies=1))
        task = self._prepare(side, self.data.shares(side.layout)[0], setting)
        if task.operation.startswith("write"):
            self.peer.call("time")
            found = written_fingerprints(task)
        else:
            found = self.peer.call("fingerprints")
        expected = self.data.expected(task)
        if task.operation in _IN_ANY_ORDER:
            found, expected = sorted(found), sorted(expected)
        if found != expected:
            raise PeerError("its values differ from the workload's")
