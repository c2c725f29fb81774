"""`tfrio convert` on long and wide tables, each at two sizes whose rates should agree."""

from __future__ import annotations

import contextlib
import csv
import io
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.bench import Bench, Call
from benchmarks.results import Table

TITLE, UNIT = "Converting tables", "thousand cells a second"

Rows = Iterator[dict[str, object]]


def long_table(rows: int) -> Rows:
    text = "some words of a review " * 8
    return ({"id": n, "label": n % 5, "score": n % 997 / 8, "text": text} for n in range(rows))


def wide_table(keys: int) -> Rows:
    return ({f"c{i}": (n + i) / 2 if i % 2 else n + i for i in range(keys)} for n in range(20))


def sparse_table(keys: int) -> Rows:
    return ({"id": n, f"w{n}": 1, f"v{n}": 2} for n in range(keys // 2))


# The format, the table, and its smaller size.
_CASES: dict[str, tuple[str, Callable[[int], Rows], int]] = {
    "CSV rows": ("csv", long_table, 10_000),
    "CSV columns": ("csv", wide_table, 1000),
    "JSON Lines rows": ("jsonl", long_table, 4000),
    "JSON Lines keys": ("jsonl", wide_table, 1000),
    "JSON Lines sparse keys": ("jsonl", sparse_table, 5000),
}


def save(rows: list[dict[str, object]], path: Path) -> None:
    with path.open("w", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])


def converting(source: str, cells: int) -> Callable[[], float]:
    from tfrio._cli import main

    def thousand_cells() -> float:
        with contextlib.redirect_stdout(io.StringIO()):
            if main(["convert", source, f"{source}.tfrecord"]):
                raise RuntimeError(f"{source} was not converted")
        return cells / 1000

    return thousand_cells


def run(bench: Bench, table: Table) -> None:
    for column, (extension, make, size) in _CASES.items():
        sides = {}
        for label, times in [("tfrio", 10), ("tfrio, a tenth of the size", 1)]:
            rows = list(make(max(bench.scaled(size), 2) * times))
            save(rows, path := bench.scratch / f"{times}.{extension}")
            sides[label] = Call("tfrio", converting, str(path), sum(map(len, rows)))
        bench.race(table, column, sides)
    table.compare("tfrio", "tfrio, a tenth of the size")
