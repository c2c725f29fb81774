"""What is not records a second: checksums, the import, memory and the GIL."""

from __future__ import annotations

import pickle
import random
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.data import Data, Layout
from benchmarks.processes import ROOT, PeerError, Peers
from benchmarks.results import Comparison, Measurement, Table, Verdict, at_most

_CHECKSUM_SIZES = {
    "64 B": 64,
    "512 B": 512,
    "4 KiB": 4 << 10,
    "64 KiB": 64 << 10,
    "512 KiB": 512 << 10,
}
_CHECKSUM_PEERS = ("crc32c", "google-crc32c")
_SAMPLES_A_SECOND = 500

_IMPORT_SCRIPT = """
import time
start = time.perf_counter()
{}
seconds = time.perf_counter() - start
with open("/proc/self/status") as status:
    kibibytes = next(int(line.split()[1]) for line in status if line.startswith("VmRSS"))
print(seconds * 1e3, kibibytes * 1024 / 1e6)
"""


def checksums(table: Table, peers: Peers, seconds: float, repeats: int) -> None:
    for column, size in _CHECKSUM_SIZES.items():
        data, values = random.Random(size).randbytes(size), set()
        for name in ("tfrio", *_CHECKSUM_PEERS):
            if peer := peers.get(name):
                trial, value = peer.call("time_checksum", data, 100)
                calls = max(int(100 * seconds / 20 / trial), 1)
                times = [peer.call("time_checksum", data, calls)[0] for _ in range(3 * repeats)]
                values.add(value)
                rates = [size * calls / time / 1e9 for time in sorted(times)]
                table.add(name, column, Measurement(rates))
        if len(values) > 1:
            raise PeerError(f"the checksums of {column} differ")
    for name in _CHECKSUM_PEERS:
        table.verdicts += Comparison("tfrio", name, 1, everywhere=True).verdicts(table)
        table.verdicts += Comparison("tfrio", name, 1.3, column="64 KiB").verdicts(table)


def imports(table: Table, repeats: int) -> None:
    statements = ["import numpy", "import tfrio", "from tfrio import read_batches"]
    runs: dict[str, list[list[float]]] = {statement: [] for statement in statements}
    for _ in range(3 * repeats):
        for statement in statements:
            printed = _output([sys.executable, "-c", _IMPORT_SCRIPT.format(statement)])
            runs[statement].append([float(word) for word in printed.split()])
    for position, (unit, limit) in enumerate([("ms", 20), ("MB", 5)]):
        for statement in statements:
            table.add(
                statement, unit, Measurement(sorted(run[position] for run in runs[statement]))
            )
        extra = table.rows["import tfrio"][unit].best - table.rows["import numpy"][unit].best
        table.verdicts.append(at_most(limit, "import tfrio, beyond import numpy", extra, unit))


def memory(table: Table, workload: str, data: Data, scratch: Path) -> None:
    for copies, suffix in [(1, ""), (10, ", ten times the data")]:
        read = data.task("read_batches", Layout(copies=copies), data.records)
        tasks = {
            "read, 1 thread": read,
            "read, 2 threads": replace(read, threads=2),
            "write": data.task("write_batches", Layout(), data.records),
        }
        for label, task in tasks.items():
            peak = _in_fresh_process(scratch, ("peak_memory", task, copies))
            table.add(label + suffix, workload, Measurement([peak]))


def memory_verdicts(table: Table) -> list[Verdict]:
    peaks = [cell.best for row in table.rows.values() for cell in row.values()]
    growths = [
        cell.best - table.rows[label.partition(", ten times")[0]][workload].best
        for label, row in table.rows.items()
        for workload, cell in row.items()
    ]
    if not peaks:
        return []
    return [
        at_most(64, "highest peak, batches in flight included", max(peaks), "MB"),
        Verdict("most growth at ten times the data", max(growths), " MB"),
    ]


def find_py_spy() -> str | None:
    return shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")


def gil(
    table: Table, workload: str, data: Data, scratch: Path, py_spy: str, seconds: float
) -> None:
    """Sample a one-thread read. What it does under the GIL, more threads cannot share out."""
    profile = scratch / "profile"
    options = f"record --gil --nonblocking --format raw --rate {_SAMPLES_A_SECOND} --output"
    task = data.task("read_batches", Layout(), data.records)
    profiler = [py_spy, *options.split(), str(profile), "--"]
    elapsed = _in_fresh_process(scratch, ("spin", task, seconds), profiler)
    stacks = (line.rpartition(" ") for line in profile.read_text().splitlines())
    # Reading is `Reading.__call__`; the rest of `spin` is imports and set-up.
    held = sum(
        int(count) for stack, _, count in stacks if "spin (" in stack and "__call__" in stack
    )
    table.add("read, 1 thread", workload, Measurement([100 * held / _SAMPLES_A_SECOND / elapsed]))


def _in_fresh_process(scratch: Path, call: tuple[object, ...], prefix: Sequence[str] = ()) -> float:
    request, answer = scratch / "call.pickle", scratch / "answer"
    request.write_bytes(pickle.dumps(call))
    answer.unlink(missing_ok=True)
    try:
        _output([*prefix, sys.executable, "-m", "benchmarks.fresh", str(request), str(answer)])
    except PeerError:
        # py-spy can fail after its work is done, when it finds that its child has ended.
        if not (prefix and answer.exists()):
            raise
    return float(answer.read_text())


def _output(command: Sequence[str]) -> str:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        raise PeerError(done.stderr.strip()[-300:])
    return done.stdout
