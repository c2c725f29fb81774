"""Runs `tfrio convert` at two sizes, each in a fresh process."""

from __future__ import annotations

import contextlib
import io
import time
from pathlib import Path

from benchmarks.bench import Bench, Call
from benchmarks.fresh import peak_megabytes
from benchmarks.results import Measurement, Table, at_most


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


def add_cost(
    bench: Bench, table: Table, label: str, size: str, *arguments: str | Path, status: int = 0
) -> None:
    seconds, peak = bench.once(Call("tfrio", cost, list(map(str, arguments)), status))
    table.add(label, f"seconds, {size}", Measurement([seconds]))
    table.add(label, f"MB, {size}", Measurement([peak]))


def judge_growth(table: Table) -> None:
    for figure, what in [("seconds", "time"), ("MB", "memory")]:
        # Memory grows in steps of about a megabyte.
        least = 1.0 if figure == "MB" else 1e-6
        growth = {
            label: row[f"{figure}, 10x"].best / max(row[f"{figure}, 1x"].best, least)
            for label, row in table.rows.items()
        }
        worst = max(growth, key=growth.__getitem__)
        table.verdicts.append(at_most(12, f"most growth in {what} ({worst})", growth[worst], "x"))
