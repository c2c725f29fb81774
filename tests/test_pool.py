"""The pool of threads, and how many it gets by default."""

import os
import threading

import pytest

from support import run_python
from tfrio import _arguments
from tfrio._arguments import cpu_quota, thread_count
from tfrio._pool import ordered_map


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_results_and_errors_come_in_order(threads):
    def items():
        yield from range(1, 40)
        raise KeyError("no more")

    for function, count, error in [
        (abs, 39, KeyError),
        (lambda n: 1 // (n - 9) * 0 + n, 8, ZeroDivisionError),
    ]:
        results = ordered_map(function, items(), threads)
        assert [next(results) for _ in range(count)] == list(range(1, count + 1))
        with pytest.raises(error):
            next(results)
    assert "tfrio-worker" not in {thread.name for thread in threading.enumerate()}


@pytest.mark.parametrize("threads", [1, 2])
def test_a_stop_iteration_from_a_job_is_not_the_end(threads):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(ordered_map(next, [iter("a"), iter("")], threads))


def test_jobs_run_side_by_side():
    barrier = threading.Barrier(3, timeout=60)
    assert sorted(ordered_map(lambda _: barrier.wait(), range(3), 3)) == [0, 1, 2]


@pytest.mark.parametrize(("size", "drawn"), [(0, 11), (5 << 20, 7), (1 << 30, 3)])
def test_items_are_drawn_no_further_than_their_number_and_bytes_allow(size, drawn):
    items = iter(range(100))
    results = ordered_map(abs, items, 2, ahead=10, size=lambda _: size)
    assert next(results) == 0
    assert next(items) == drawn


def test_an_interrupt_in_a_later_job_does_not_wait_for_an_earlier_one():
    is_running, may_end = threading.Event(), threading.Event()

    def items():
        yield from (0, 1)
        is_running.wait(60)

    def job(number):
        if number == 1:
            raise KeyboardInterrupt
        is_running.set()
        may_end.wait(60)

    with pytest.raises(KeyboardInterrupt):
        next(ordered_map(job, items(), 2))
    may_end.set()


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({}, float("inf")),
        ({"self": "0::/", "cpu.max": "max 100000"}, float("inf")),
        ({"self": "0::/", "cpu.max": "250000 100000"}, 3),
        ({"self": "0::/job/step", "job/cpu.max": "400000 100000", "job/step/cpu.max": "max 1"}, 4),
        (
            {
                "self": "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a",
                "cpu,cpuacct/cpu.cfs_quota_us": "200000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
            2,
        ),
        (
            {"self": "1:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1"},
            float("inf"),
        ),
    ],
)
def test_control_groups_limit_the_cores(tmp_path, files, quota):
    for name, text in files.items():
        path = tmp_path / ("proc/self/cgroup" if name == "self" else f"sys/fs/cgroup/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert cpu_quota(str(tmp_path)) == quota


def test_default_threads_are_a_share_of_the_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(_arguments, "cpu_quota", lambda: 24)
    monkeypatch.delenv("LOCAL_WORLD_SIZE", raising=False)
    assert [thread_count(None, ranks=ranks) for ranks in (1, 4, 100)] == [8, 6, 1]
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert thread_count(None, ranks=100, workers=3) == 4
    assert thread_count(50, ranks=100) == 50


def test_importing_leaves_the_allocator_as_it_was():
    source = """
        import sys
        import numpy as np
        if sys.argv[1] == "tfrio":
            import tfrio
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4096
        before = resident()
        arrays = [np.ones(1 << 20, np.uint8) for _ in range(120)]
        del arrays[:-1]
        print((resident() - before) >> 20)
    """
    assert int(run_python(source, "tfrio")) <= int(run_python(source, "none")) + 5
