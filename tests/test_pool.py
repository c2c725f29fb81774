"""The pool of threads, and how many it gets by default."""

import contextlib
import threading

import numpy as np
import pytest

import tfrio
from support import require, run_python
from tfrio._arguments import thread_count
from tfrio._pool import JobQueue, ordered_map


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


@pytest.mark.slow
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


@pytest.fixture
def started(monkeypatch):
    """The threads that the test starts."""
    threads, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda new: start(threads.append(new) or new))
    return threads


def test_jobs_that_nest_share_the_threads(started):
    def total(depth):
        return sum(ordered_map(total, [depth - 1] * 6, 4)) if depth else 1

    assert total(3) == 6**3
    assert 3 <= len(started) <= 4
    assert not any(thread.is_alive() for thread in started)


@pytest.mark.parametrize("transform", [None, lambda example, rng: example])
def test_an_epoch_of_images_starts_no_thread_after_its_first_batch(tmp_path, started, transform):
    require("PIL")
    features = {"image": tfrio.ImageFeature((64, 64, 3), format="jpeg")}
    pixels = np.random.default_rng(0).integers(0, 256, (320, 64, 64, 3), np.uint8)
    with tfrio.TFRecordWriter(tmp_path / "data", features=features, threads=1) as writer:
        writer.write_batch({"image": pixels})
    loader = tfrio.Loader(
        tmp_path / "data", features, 16, shuffle=True, threads=4, transform=transform
    )
    started.clear()
    counts = [len(started) for _ in loader]
    assert counts == [counts[0]] * 20 and counts[0] in (3, 4)


def test_many_queues_share_the_threads_unless_their_jobs_wait(started):
    with contextlib.ExitStack() as queues:
        for _ in range(100):
            queues.enter_context(JobQueue(3))
        assert len(started) == 3
        queues.enter_context(JobQueue(6, waits=True))
        assert len(started) == 3 + 5
    assert not any(thread.is_alive() for thread in started)


def test_jobs_get_done_while_all_the_threads_are_blocked():
    are_blocked, may_end = threading.Barrier(3, timeout=60), threading.Event()
    with JobQueue(2) as first, JobQueue(2) as second:
        for queue in (first, second):
            queue.submit(lambda _: (are_blocked.wait(), may_end.wait(60)), None)
        are_blocked.wait()
        assert list(ordered_map(abs, range(50), 2)) == list(range(50))
        may_end.set()


def test_a_forked_child_gets_a_pool_of_its_own():
    source = """
        import gc, os, sys, threading, warnings
        from tfrio._pool import ordered_map
        warnings.simplefilter("ignore", DeprecationWarning)
        running = ordered_map(abs, range(100), 3)
        next(running)
        if os.fork() == 0:
            del running
            gc.collect()
            barrier = threading.Barrier(3, timeout=30)
            print(sorted(ordered_map(lambda _: barrier.wait(), range(3), 3)))
            sys.exit()
        print(os.wait()[1], sum(running))
    """
    assert run_python(source, timeout=60) == "[0, 1, 2]\n0 4950\n"


SRUN = {"SLURM_STEP_NUM_TASKS": "64", "SLURM_STEP_TASKS_PER_NODE": "8(x8)"}


@pytest.mark.parametrize(
    ("variables", "cores", "arguments", "threads"),
    [
        ({}, 24, {}, 8),
        ({}, 24, {"ranks": 4}, 6),
        ({}, 24, {"ranks": 100}, 1),
        ({"LOCAL_WORLD_SIZE": "2"}, 24, {"ranks": 100, "workers": 3}, 4),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "8"}, 24, {"ranks": 64}, 3),
        ({"MPI_LOCALNRANKS": "4"}, 24, {"ranks": 64}, 6),
        (SRUN, 24, {"ranks": 64}, 3),
        (SRUN | {"SLURM_CPUS_PER_TASK": "6"}, 6, {"ranks": 64}, 6),
        (SRUN | {"SLURM_CPUS_PER_TASK": "6"}, 48, {"ranks": 64}, 6),
        (SRUN | {"SLURM_STEP_TASKS_PER_NODE": "1(x64)"}, 6, {"ranks": 64}, 6),
        (SRUN | {"SLURM_CPUS_PER_TASK": "24", "LOCAL_WORLD_SIZE": "8"}, 24, {"ranks": 512}, 3),
        ({"SLURM_STEP_NUM_TASKS": "1", "SLURM_STEP_TASKS_PER_NODE": "1"}, 24, {"ranks": 8}, 3),
    ],
)
def test_default_threads_are_a_share_of_the_cores(
    monkeypatch, variables, cores, arguments, threads
):
    monkeypatch.setattr("loky.cpu_count", lambda: cores)
    monkeypatch.setattr("os.environ", variables)
    assert thread_count(None, **arguments) == threads
    assert thread_count(50, **arguments) == 50


@pytest.mark.slow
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
