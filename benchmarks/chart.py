"""The README's chart: each main job's speed, as a multiple of TensorFlow's."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.jobs import TENSORFLOW
from benchmarks.results import Table

# Text stays text, and the same figures give the same file.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "tfrio", "font.size": 10}


def draw(tables: Iterable[Table], path: Path) -> bool:
    """Draw a bar for each row that ran beside TensorFlow, and tell whether any did."""
    speeds = {
        table.title + label.removeprefix("tfrio").removeprefix(".compat"): ratio
        for table in tables
        for label in table.baselines
        if (ratio := table.ratio(label, TENSORFLOW))
    }
    if not speeds:
        return False
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(9, 0.8 + 0.3 * len(speeds)), layout="constrained")
        axes = figure.subplots()
        # On a log scale a bar has no natural start, so each starts at TensorFlow's speed.
        bars = axes.barh(list(speeds), [n - 1 for n in speeds.values()], left=1, color="#1f6feb")
        axes.bar_label(bars, [f"{ratio:.1f}×" for ratio in speeds.values()], padding=3)
        axes.set_xscale("log")
        axes.set_xticks([1, 2, 5, 10, 20, 50], ["1", "2", "5", "10", "20", "50"])
        axes.minorticks_off()
        axes.set_xlim(min(1, *speeds.values()), 1.5 * max(1, *speeds.values()))
        axes.set_xlabel("Times as fast as TensorFlow (log scale)")
        axes.invert_yaxis()
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(path, metadata={"Date": None})
    return True
