"""Measurements that need a process of their own: `python -m benchmarks.fresh CALL ANSWER`."""

from __future__ import annotations

import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path


def status_megabytes(field: str) -> float:
    match = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert match
    return int(match[1]) * 1024 / 1e6


def peak_megabytes(run: Callable[[], object]) -> float:
    """Return how far the resident memory rises while `run` runs."""
    # This resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    before = status_megabytes("VmRSS")
    run()
    return max(status_megabytes("VmHWM") - before, 0.0)


if __name__ == "__main__":
    function = pickle.loads(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[2]).write_bytes(pickle.dumps(function()))
