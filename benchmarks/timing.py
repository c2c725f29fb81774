"""Timing one side on one workload, and checking what it read or wrote."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from benchmarks.data import Data, written_fingerprints
from benchmarks.jobs import Side
from benchmarks.processes import Peer, PeerError
from benchmarks.results import Measurement
from benchmarks.task import Task

_IN_ANY_ORDER = ("read_shuffled", "read_later_epoch", "read_from_source", "read_in_dataloader")


@dataclass
class Timing:
    side: Side
    peer: Peer
    data: Data
    # The least that a repeat takes, and about the longest that a pass should.
    seconds: float
    _records: int = 0
    _setting: str = ""
    _rates: list[float] = field(default_factory=list)

    def calibrate(self) -> None:
        """Choose how many records a pass covers, and the side's fastest setting."""
        self._records = self._share()
        self._setting = self.side.settings[0]
        if len(self.side.settings) > 1:
            self._setting = min(
                self.side.settings,
                key=lambda setting: min(self._pass(self._records, setting) for _ in range(2)),
            )
        self._check(self._setting)

    def repeat(self) -> None:
        """Run passes until the time box is full, so that quick sides meet the same noise."""
        times: list[float] = []
        while sum(times) < self.seconds:
            times.append(self._pass(self._records, self._setting))
        self._rates.append(self._records * len(times) / sum(times) / 1000)

    def measurement(self) -> Measurement:
        """Return thousands of records a second."""
        return Measurement(sorted(self._rates, reverse=True), self._records, self._setting)

    def _share(self) -> int:
        """Find the most records that fit the time box in the first setting."""
        shares, setting = self.data.shares(), self.side.settings[0]
        box = self.seconds * self.side.patience
        records = shares[-1] if box == math.inf else shares[0]
        while True:
            seconds = self._pass(records, setting)
            more = max((share for share in shares if share * seconds <= records * box), default=0)
            if more <= records:
                return records
            records = more

    def _pass(self, records: int, setting: str) -> float:
        task = self._task(records, setting)
        seconds, seen = self.peer.call("time", task)
        if seen not in (None, records):
            raise PeerError(f"read {seen} records of {records}")
        return float(seconds)

    def _task(self, records: int, setting: str) -> Task:
        task = self.data.task(self.side.operation, self.side.storage, records)
        task = replace(task, threads=self.side.threads, setting=setting)
        if self.side.needs_index:
            self.data.save_index(task)
        return task

    def _check(self, setting: str) -> None:
        """Compare every value of the smallest share with the workload's own."""
        if self.side.peer == "plain":
            return
        task = self._task(self.data.shares()[0], setting)
        if task.operation.startswith("write"):
            self.peer.call("time", task)
            found = written_fingerprints(task)
        else:
            found = self.peer.call("fingerprints", task)
        expected = self.data.expected(task)
        if task.operation in _IN_ANY_ORDER:
            found, expected = sorted(found), sorted(expected)
        if found != expected:
            raise PeerError("its values differ from the workload's")
