"""Checks on the arguments that several readers and writers share."""

from __future__ import annotations

import functools
import importlib
import math
import operator
import os
from pathlib import Path
from types import ModuleType

DEFAULT_MAX_RECORD_SIZE = 2**31
_INT64_MAX = 2**63 - 1


def int_at_least(minimum: int, name: str, value: int) -> int:
    """Return `value` as an int, held to the largest that the core counts to."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}")
    return min(operator.index(value), _INT64_MAX)


def positive_int(name: str, value: int) -> int:
    return int_at_least(1, name, value)


def thread_count(threads: int | None, *, ranks: int = 1, workers: int = 1, most: int = 8) -> int:
    """Return `threads`, or by default this process's share of the cores, up to `most`."""
    if threads is not None:
        return positive_int("threads", threads)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # torchrun says how many ranks share this machine. Without it, assume that all do.
    stated = os.environ.get("LOCAL_WORLD_SIZE", "")
    processes = max(int(stated) if stated.isdecimal() else ranks, 1) * workers
    return min(max(int(min(cores or 1, cpu_quota())) // processes, 1), most)


@functools.cache
def cpu_quota(root: str = "/") -> float:
    """Return the cores' worth of time that Linux's control groups allow this process."""
    groups = Path(root, "sys/fs/cgroup")
    quotas = [math.inf]
    for line in _words(Path(root, "proc/self/cgroup")):
        controllers, _, group = line.partition(":")[2].partition(":")
        own = Path(group.lstrip("/"))
        # A limit on any group above counts too, and a container sees its own group as the top.
        for folder in (groups / controllers / part for part in (own, *own.parents)):
            if not controllers:
                limit = _words(folder / "cpu.max")
            elif "cpu" in controllers.split(","):
                limit = _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
            else:
                break
            if len(limit) == 2 and all(map(str.isdecimal, limit)):
                quotas.append(math.ceil(int(limit[0]) / int(limit[1])))
    return min(quotas)


def _words(path: Path) -> list[str]:
    try:
        return os.fsdecode(path.read_bytes()).split()
    except OSError:
        return []


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        message = f"this needs {error.name}, which comes with the extra tfrio[{extra}]"
        raise ModuleNotFoundError(message, name=error.name) from error
