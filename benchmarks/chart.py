"""The headline chart: reading and writing, as multiples of TensorFlow's speed."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.jobs import IN_ORDER, LIMIT, TENSORFLOW
from benchmarks.results import Table

_PANELS = {"read": "Reading in order", "shuffle": "Reading shuffled", "write": "Writing"}
_OURS, _THEIRS = "#1f6feb", "#9aa4af"
# Text stays text, and the same figures give the same file.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "tfrio", "font.size": 10}


def draw(tables: Mapping[str, Table], path: Path) -> bool:
    """Draw a panel for each main job that ran beside TensorFlow, and tell whether any did."""
    panels = [tables[job] for job in _PANELS if job in tables and TENSORFLOW in tables[job].rows]
    if not panels:
        return False
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(3.6 * len(panels), 3), layout="constrained")
        for table, axes in zip(
            panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True
        ):
            speeds = _speeds(table)
            colors = [_OURS if label.startswith("tfrio") else _THEIRS for label in speeds]
            bars = axes.barh(list(speeds), list(speeds.values()), color=colors)
            axes.bar_label(bars, fmt="%.1f×", padding=3)
            axes.set_title(_PANELS[table.name], loc="left", fontweight="bold")
            axes.set_xticks([])
            axes.margins(x=0.2)
            axes.tick_params(length=0)
            axes.spines[["top", "right", "bottom"]].set_visible(False)
        figure.supxlabel(
            "Speed as a multiple of TensorFlow's: geometric mean over the workloads each can do",
            fontsize=9,
        )
        figure.savefig(path, metadata={"Date": None})
    return True


def _speeds(table: Table) -> dict[str, float]:
    labels = [row for row in table.rows if not row.startswith(("release", LIMIT, IN_ORDER))]
    ratios = {label: table.ratios(label, TENSORFLOW) for label in labels}
    speeds = {label: geometric_mean(row.values()) for label, row in ratios.items() if row}
    return dict(sorted(speeds.items(), key=lambda item: item[1]))
