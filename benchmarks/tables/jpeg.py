"""The usual training pipeline for photographs, on two cores, beside `tf.data`."""

from __future__ import annotations

from benchmarks import photographs
from benchmarks.bench import Bench, Call
from benchmarks.peers import jpeg_pipelines as pipelines
from benchmarks.results import Table

TITLE, UNIT = "JPEGs: shuffle, random crop and resize", "images a second"

# The calls that TensorFlow's `map` makes at once. The better one counts.
_PARALLELISM = {"2 calls": 2, "AUTOTUNE": -1}


def run(bench: Bench, table: Table) -> None:
    if not photographs.are_installed(bench):
        return
    for column, path in photographs.each_file(bench):
        theirs = {
            name: Call("tensorflow", pipelines.tensorflow, path, calls)
            for name, calls in _PARALLELISM.items()
        }
        bench.race(table, column, {"tfrio": Call("tfrio", pipelines.loader, path), **theirs})
        if rates := [table.rows.pop(name)[column] for name in theirs if name in table.rows]:
            table.add("TensorFlow", column, max(rates, key=lambda rate: rate.best))
    table.compare("tfrio", "TensorFlow")
