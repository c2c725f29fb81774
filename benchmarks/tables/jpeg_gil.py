"""The share of a one-thread pipeline that holds the GIL, which more threads cannot share out."""

from __future__ import annotations

import shutil
import sysconfig
import time
from collections.abc import Callable

from benchmarks import photographs
from benchmarks.bench import Bench, Call
from benchmarks.peers import jpeg_pipelines as pipelines
from benchmarks.results import Measurement, Table

TITLE, UNIT = "JPEGs: time that holds the GIL", "percent"

_LOADERS = {"tfrio, transform": pipelines.loader, "tfrio, fit": pipelines.fitting_loader}
# A share of a few percent takes thousands of samples to measure.
_SAMPLES_A_SECOND, _REPEATS_TO_WATCH = 1000, 25


def spin(set_up: Callable[[str, int], pipelines.Epoch], path: str, seconds: float) -> float:
    """Run epoch after epoch, for the profiler to watch, and return for how long."""
    epoch = set_up(path, 1)
    epoch()

    def watched() -> float:
        start = time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            epoch()
        return elapsed

    return watched()


def run(bench: Bench, table: Table) -> None:
    py_spy = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if not py_spy:
        bench.peers.missing.append("py-spy")
    if not (py_spy and photographs.are_installed(bench)):
        return
    profile = bench.scratch / "profile"
    options = f"record --gil --nonblocking --format raw --rate {_SAMPLES_A_SECOND} --output"
    profiler = [py_spy, *options.split(), str(profile), "--"]
    # These images take least time to decode, so their share is the largest.
    for column, path in photographs.each_file(bench, photographs.USUAL):
        for label, set_up in _LOADERS.items():
            call = Call("tfrio", spin, set_up, path, _REPEATS_TO_WATCH * bench.seconds)
            elapsed = bench.once(call, under=profiler)
            stacks = (line.rpartition(" ") for line in profile.read_text().splitlines())
            held = sum(int(count) for stack, _, count in stacks if "watched (" in stack)
            table.add(label, column, Measurement([100 * held / _SAMPLES_A_SECOND / elapsed]))
            if held:
                table.compare(label)
