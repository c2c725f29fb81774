"""Measurements, and the ratios between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean, median
from typing import Any


@dataclass(frozen=True)
class Measurement:
    """One figure a repeat, the best first."""

    samples: Sequence[float]
    # How many records each repeat covered, and the fastest of the peer's settings.
    records: int | None = None
    setting: str = ""

    @property
    def best(self) -> float:
        return self.samples[0]

    @property
    def spread(self) -> float:
        """How far the median repeat is from the best, as a share of the best."""
        return abs(median(self.samples) / self.best - 1) if self.best else 0.0


@dataclass
class Table:
    name: str
    title: str
    unit: str
    # By row label, then by column: mostly a workload.
    rows: dict[str, dict[str, Measurement]] = field(default_factory=dict)
    # The rows that the summary shows, each with the rows that it is compared with.
    baselines: dict[str, list[str]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return list({column: None for row in self.rows.values() for column in row})

    def add(self, label: str, column: str, measurement: Measurement) -> None:
        self.rows.setdefault(label, {})[column] = measurement

    def compare(self, label: str, *baselines: str) -> None:
        """Have the summary show a row, as a multiple of each of those baselines that ran."""
        self.baselines[label] = list(baselines)

    def ratio(self, label: str, baseline: str) -> float | None:
        """Return the geometric mean of one row over another, in the columns that both have."""
        ours, theirs = self.rows.get(label, {}), self.rows.get(baseline, {})
        ratios = [ours[name].best / theirs[name].best for name in ours if name in theirs]
        return geometric_mean(ratios) if ratios else None

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Table:
        """Undo `dataclasses.asdict`."""
        rows = {
            label: {column: Measurement(**cell) for column, cell in row.items()}
            for label, row in saved["rows"].items()
        }
        return cls(**saved | {"rows": rows})
