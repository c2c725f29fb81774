"""What ten times the columns, keys or bytes costs `tfrio convert`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import tfrio
from benchmarks.bench import Bench
from benchmarks.converting import TIMES, add_costs, judge_growth
from benchmarks.results import Table

TITLE, UNIT = "`tfrio convert` at two sizes", "processor seconds; MB above the start"

Rows = Iterator[dict[str, object]]


def long_table(rows: int) -> Rows:
    text = "some words of a review " * 8
    return ({"id": n, "label": n % 5, "score": n % 997 / 8, "text": text} for n in range(rows))


def wide_table(columns: int) -> Rows:
    return ({f"c{i}": (n + i) / 2 if i % 2 else n + i for i in range(columns)} for n in range(50))


def varying_keys(rows: int) -> Rows:
    return ({"id": n, f"w{n}": 1, f"v{n}": 2} for n in range(rows))


def save(rows: Rows, path: Path) -> None:
    if path.suffix == ".tfrecord":
        with tfrio.TFRecordWriter(path) as writer:
            for row in rows:
                writer.write_example(row)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        import pyarrow.csv
        import pyarrow.parquet

        write = pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table
        write(pyarrow.Table.from_pylist(list(rows)), path)


# The smaller size, the table, the formats of the input and the output, and the exit status.
CASES: dict[str, tuple[int, Callable[[int], Rows], str, str, int]] = {
    "CSV, 20,000 rows": (20_000, long_table, "csv", "tfrecord", 0),
    "CSV, 1,000 columns": (1000, wide_table, "csv", "tfrecord", 0),
    "JSON Lines, 20,000 rows": (20_000, long_table, "jsonl", "tfrecord", 0),
    "JSON Lines, 1,000 keys": (1000, wide_table, "jsonl", "tfrecord", 0),
    "JSON Lines, 4,000 keys that vary by row": (2000, varying_keys, "jsonl", "tfrecord", 0),
    "Parquet, 20,000 rows": (20_000, long_table, "parquet", "tfrecord", 0),
    "Parquet, 1,000 columns": (1000, wide_table, "parquet", "tfrecord", 0),
    "To Parquet, 20,000 rows": (20_000, long_table, "tfrecord", "parquet", 0),
    "To Parquet, 1,000 keys": (1000, wide_table, "tfrecord", "parquet", 0),
    "To JSON Lines, 4,000 sparse keys": (2000, varying_keys, "tfrecord", "jsonl", 0),
    "To Parquet, 4,000 sparse keys, refused": (2000, varying_keys, "tfrecord", "parquet", 1),
}


def run(bench: Bench, table: Table) -> None:
    if not (bench.has("pyarrow") and bench.has("pandas")):
        return
    for label, (size, rows, source, target, status) in CASES.items():
        sources = [bench.scratch / f"{times}.{source}" for times in TIMES]
        for times, path in zip(TIMES, sources, strict=True):
            # A refusal needs its full size.
            save(rows((size if status else bench.scaled(size)) * times), path)
        add_costs(bench, table, label, sources, bench.scratch / f"out.{target}", status=status)
    sources = [bench.scratch / f"{times}.csv" for times in TIMES]
    for times, path in zip(TIMES, sources, strict=True):
        path.write_text('a,b\n1,"x\n' + "2,y\n" * bench.scaled(2_000_000) * times)
    label = "CSV, 8 MB with an unclosed quote, refused"
    add_costs(bench, table, label, sources, bench.scratch / "out", status=1)
    judge_growth(table)
