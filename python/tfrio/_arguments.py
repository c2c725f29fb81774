"""Checks on the arguments that several readers and writers share."""

from __future__ import annotations

import functools
import importlib
import operator
import os
import re
from collections.abc import Callable
from types import ModuleType

DEFAULT_MAX_RECORD_SIZE = 2**31
_INT64_MAX = 2**63 - 1
# How many ranks share this machine, as torchrun, Open MPI and MPICH say it.
_LOCAL_RANKS = ("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS")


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
    from loky import cpu_count

    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    cores = _count_once(cpu_count, affinity, os.environ.get("LOKY_MAX_CPU_COUNT"))
    return min(max(_share_of(cores, ranks) // workers, 1), most)


@functools.cache
def _count_once(count: Callable[[], int], *_limits: object) -> int:
    """Counting reads cgroup files, so it is repeated only if the process changes its own limits."""
    return count()


def _share_of(cores: int, ranks: int) -> int:
    """Return one rank's part of the cores that this process may use."""
    for name in _LOCAL_RANKS:
        if local_ranks := _number_in(name):
            return cores // local_ranks
    # srun lists the tasks of every node, as in "8(x3),4". A lone task may start the ranks itself.
    tasks = _number_in("SLURM_STEP_TASKS_PER_NODE")
    if tasks > 1 or _number_in("SLURM_STEP_NUM_TASKS") >= ranks > 1:
        # It may have bound this task to cores of its own, which must not be divided again.
        return min(_number_in("SLURM_CPUS_PER_TASK"), cores) or cores // max(tasks, 1)
    # Where no launcher says otherwise, assume that all ranks are on this machine.
    return cores // ranks


def _number_in(variable: str) -> int:
    """Return the number that an environment variable starts with, or 0."""
    found = re.match(r"\d+", os.environ.get(variable, ""))
    return int(found[0]) if found else 0


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        message = f"this needs {error.name}, which comes with the extra tfrio[{extra}]"
        raise ModuleNotFoundError(message, name=error.name) from error
