"""Measurements, and how they stand against the targets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean, median
from typing import Any, NamedTuple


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


class Verdict(NamedTuple):
    what: str
    figure: float
    unit: str
    target: str = ""
    met: bool | None = None


@dataclass
class Table:
    name: str
    title: str
    unit: str
    # By row label, then by column: mostly a workload.
    rows: dict[str, dict[str, Measurement]] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return list({column: None for row in self.rows.values() for column in row})

    def add(self, label: str, column: str, measurement: Measurement) -> None:
        self.rows.setdefault(label, {})[column] = measurement

    def ratios(self, label: str, baseline: str, other: Table | None = None) -> dict[str, float]:
        """Divide a row by a row of this table or the `other`, in the columns that both have."""
        ours, theirs = self.rows.get(label, {}), (other or self).rows.get(baseline, {})
        return {name: ours[name].best / theirs[name].best for name in ours if name in theirs}

    def judge(self, *comparisons: Comparison) -> None:
        for comparison in comparisons:
            self.verdicts += comparison.verdicts(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Table:
        """Undo `dataclasses.asdict`."""
        rows = {
            label: {column: Measurement(**cell) for column, cell in row.items()}
            for label, row in saved["rows"].items()
        }
        verdicts = [Verdict(*verdict) for verdict in saved["verdicts"]]
        return cls(saved["name"], saved["title"], saved["unit"], rows, verdicts)


class Comparison(NamedTuple):
    """The geometric mean of one row over another, or with `everywhere`, their lowest ratio."""

    label: str
    baseline: str
    at_least: float | None = None
    everywhere: bool = False
    column: str | None = None

    def verdicts(self, table: Table) -> list[Verdict]:
        ratios = table.ratios(self.label, self.baseline)
        ratios = {name: ratio for name, ratio in ratios.items() if self.column in (None, name)}
        if not ratios:
            return []
        if self.everywhere or len(ratios) == 1:
            column = min(ratios, key=ratios.__getitem__)
            figure, scope = ratios[column], column if len(ratios) == 1 else f"lowest, {column}"
        else:
            figure, scope = geometric_mean(ratios.values()), f"mean of {len(ratios)}"
        what = f"{self.label} / {self.baseline} ({scope})"
        if self.at_least is None:
            return [Verdict(what, figure, "x")]
        return [Verdict(what, figure, "x", f"{self.at_least:g}x", figure >= self.at_least)]


def at_most(limit: float, what: str, figure: float, unit: str) -> Verdict:
    return Verdict(what, figure, f" {unit}", f"at most {limit:g} {unit}", figure <= limit)
