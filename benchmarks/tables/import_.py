"""What importing tfrio costs beyond NumPy, each time in a fresh process."""

from __future__ import annotations

import sys

from benchmarks.bench import Bench
from benchmarks.processes import output_of
from benchmarks.results import Measurement, Table, at_most

TITLE, UNIT = "Importing", "time and resident memory"

_STATEMENTS = ("import numpy", "import tfrio", "from tfrio import read_batches")
_SCRIPT = """
import time
start = time.perf_counter()
{}
seconds = time.perf_counter() - start
with open("/proc/self/status") as status:
    kibibytes = next(int(line.split()[1]) for line in status if line.startswith("VmRSS"))
print(seconds * 1e3, kibibytes * 1024 / 1e6)
"""


def run(bench: Bench, table: Table) -> None:
    runs: dict[str, list[list[float]]] = {statement: [] for statement in _STATEMENTS}
    for _ in range(3 * bench.repeats):
        for statement in _STATEMENTS:
            printed = output_of([sys.executable, "-c", _SCRIPT.format(statement)])
            runs[statement].append([float(word) for word in printed.split()])
    for position, (unit, limit) in enumerate([("ms", 20), ("MB", 5)]):
        for statement in _STATEMENTS:
            samples = sorted(figures[position] for figures in runs[statement])
            table.add(statement, unit, Measurement(samples))
        extra = table.rows["import tfrio"][unit].best - table.rows["import numpy"][unit].best
        table.verdicts.append(at_most(limit, "import tfrio, beyond import numpy", extra, unit))
