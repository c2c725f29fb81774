"""Runs `tfrio convert` at two sizes, each in a fresh process."""

from __future__ import annotations

import contextlib
import io
import time
from pathlib import Path
from statistics import median

from benchmarks.bench import Bench, Call
from benchmarks.fresh import peak_megabytes
from benchmarks.results import Measurement, Table, at_most

TIMES = (1, 10)


def cost(arguments: list[str], status: int) -> tuple[float, float]:
    """Return the seconds of processor time, and the megabytes above those of the imports."""
    from tfrio._cli import main

    if any(argument.endswith(".parquet") for argument in arguments):
        import pandas  # noqa: F401 (pyarrow imports it on first use)
        import pyarrow.compute
        import pyarrow.parquet  # noqa: F401

    def convert() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            if main(["convert", *arguments]) != status:
                raise RuntimeError(f"convert {arguments} did not exit with {status}")

    start = time.process_time()
    peak = peak_megabytes(convert)
    return time.process_time() - start, peak


def add_costs(
    bench: Bench, table: Table, label: str, sources: list[Path], *rest: str | Path, status: int = 0
) -> None:
    """Convert a source for each of `TIMES`. They take turns, so that noise falls on both."""
    calls = [Call("tfrio", cost, list(map(str, (source, *rest))), status) for source in sources]
    rounds = [[bench.once(call) for call in calls] for _ in range(bench.repeats)]
    for times, costs in zip(TIMES, zip(*rounds, strict=True), strict=True):
        for figure, samples in zip(("seconds", "MB"), zip(*costs, strict=True), strict=True):
            table.add(label, f"{figure}, {times}x", Measurement(sorted(samples)))


def judge_growth(table: Table) -> None:
    """Compare medians: the best of some short runs is luckier than the best of long ones."""
    for figure, what in [("seconds", "time"), ("MB", "memory")]:
        # Memory grows in steps of about a megabyte.
        least = 1.0 if figure == "MB" else 1e-6
        growth = {
            label: median(row[f"{figure}, 10x"].samples)
            / max(median(row[f"{figure}, 1x"].samples), least)
            for label, row in table.rows.items()
        }
        worst = max(growth, key=growth.__getitem__)
        table.verdicts.append(at_most(12, f"most growth in {what} ({worst})", growth[worst], "x"))
