"""Calling one function with many tasks: in the caller, in processes, or on the user's executor."""

from __future__ import annotations

import functools
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, as_completed
from typing import Any, TypeVar

from tfrio._arguments import thread_count

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_SECONDS_BETWEEN_CHECKS = 0.2

# In a worker process, the function that it was started for.
_pickled_function = b""


def share_of_cores() -> int:
    return thread_count(None, most=os.cpu_count() or 1)


def on_processes(
    function: Callable[[_Task], _Result], tasks: Iterable[_Task], processes: int
) -> Generator[_Result, None, None]:
    """Yield the results as they come. Each process gets `function` once, and ends with this."""
    import cloudpickle
    import loky

    try:
        pickled = cloudpickle.dumps(function)
    except Exception as error:
        raise TypeError(
            f"make and items cannot be sent to other processes ({error}); "
            "open files and connections inside make, or pass processes=1"
        ) from error
    threads = str(max(share_of_cores() // processes, 1))
    executor = loky.ProcessPoolExecutor(
        processes,
        initializer=_start_worker,
        initargs=(pickled, os.getpid()),
        env={name: os.environ.get(name, threads) for name in _THREAD_LIMITS},
    )
    try:
        yield from _results([executor.submit(_call_in_worker, task) for task in tasks])
    except BaseException:
        executor.shutdown(kill_workers=True)
        raise
    executor.shutdown()


def on_executor(
    function: Callable[[_Task], _Result], tasks: Iterable[_Task], executor: Executor
) -> Generator[_Result, None, None]:
    """Yield the results as they come. Closing this cancels the tasks that have not started."""
    from loky import wrap_non_picklable_objects

    futures: list[Future[_Result]] = []
    try:
        for task in tasks:
            # This lets a closure through an executor that uses plain pickle.
            call = wrap_non_picklable_objects(functools.partial(_call, function, task), False)
            futures.append(executor.submit(call))
        yield from _results(futures)
    finally:
        for future in futures:
            future.cancel()


def _results(futures: list[Future[_Result]]) -> Iterator[_Result]:
    return (future.result() for future in as_completed(futures))


def _start_worker(pickled_function: bytes, parent: int) -> None:
    global _pickled_function
    _pickled_function = pickled_function
    # Ctrl-C reaches every process of a terminal, and the parent answers for all.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=[parent], daemon=True).start()


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_SECONDS_BETWEEN_CHECKS)
    os._exit(1)


@functools.cache
def _function() -> Any:
    """It is loaded by a task, so that a failure to load it reaches the caller."""
    return pickle.loads(_pickled_function)


def _call_in_worker(task: object) -> Any:
    return _call(_function(), task)


def _call(function: Callable[[_Task], _Result], task: _Task) -> _Result:
    """Raise only what can be unpickled, or the executor would report that failure instead."""
    import cloudpickle

    try:
        return function(task)
    except Exception as error:
        try:
            pickle.loads(cloudpickle.dumps(error))
        except Exception:
            lines = [f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())]
            raise RuntimeError("\n".join(lines)) from error
        raise
