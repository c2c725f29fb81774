"""Readers and writers that are dropped, interrupted or still busy when Python exits."""

import gc
import os
import subprocess
import sys
import textwrap
import threading
import weakref

import numpy as np
import pytest

import tfrio
from support import frame, run_python
from tfrio._pool import JobQueue

FEATURES = {"x": tfrio.FixedLenFeature([], "int64")}
PRELUDE = """
import os, signal, sys, threading, time
import tfrio
FEATURES = {"x": tfrio.FixedLenFeature([], "int64")}
"""


def script(source):
    return PRELUDE + textwrap.dedent(source)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("stopping") / "numbers.tfrecord"
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_batch({"x": np.arange(300_000)})
    return path


@pytest.mark.slow
def test_exit_is_clean_while_a_worker_waits_for_standard_input():
    source = """
        for batch in tfrio.read_batches(sys.stdin.buffer, FEATURES, 10, threads=2):
            time.sleep(0.3)  # For the worker to empty the pipe.
            break
    """
    command = [sys.executable, "-c", script(source)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as child:
        child.stdin.write(frame(*[tfrio.encode_example({"x": 1})] * 20))
        assert child.wait(30) == 0


@pytest.mark.parametrize("buffering", [0, -1])
def test_a_thread_at_a_silent_pipe_can_be_dismissed(buffering):
    read_end, write_end = os.pipe()
    outcome = []
    is_reading = threading.Event()

    def read(pipe):
        is_reading.set()
        try:
            next(tfrio.read_records(pipe))
        except SystemExit:
            outcome.append("dismissed")

    with open(read_end, "rb", buffering) as pipe, open(write_end, "wb"):
        queue = JobQueue(2)
        queue.submit(read, pipe)
        queue.start()
        is_reading.wait(30)
        queue.close()
        queue.next()
        assert outcome == ["dismissed"]
        assert os.get_blocking(read_end)


def test_records_that_a_pipe_has_buffered_are_not_held_back():
    read_end, write_end = os.pipe()
    with open(read_end, "rb") as pipe, open(write_end, "wb", 0) as producer:
        producer.write(b"title\n" + frame(b"first"))
        assert pipe.readline() == b"title\n"
        records = tfrio.read_records(pipe)
        assert next(records) == b"first"
        producer.write(frame(b"second"))
        producer.close()
        assert list(records) == [b"second"]


def test_a_loop_stopped_at_exit_does_not_seem_to_have_finished(path):
    source = """
        import atexit, sys, threading

        started, stopped = threading.Event(), threading.Event()
        # Registered before tfrio's own, so it runs after.
        atexit.register(lambda: (stopped.set(), thread.join(30)))
        import tfrio

        def read():
            features = {"x": tfrio.FixedLenFeature([], "int64")}
            try:
                for _ in tfrio.read_batches(sys.argv[1], features, 100, threads=2):
                    started.set()
                    stopped.wait()
                print("finished")
            except SystemExit:
                print("SystemExit")

        thread = threading.Thread(target=read, daemon=True)
        thread.start()
        started.wait()
    """
    assert run_python(source, path) == "SystemExit\n"


@pytest.mark.slow
def test_an_interrupt_ends_the_wait_for_a_silent_pipe(path):
    source = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        read_end, write_end = os.pipe()
        batches = tfrio.read_batches([sys.argv[1], open(read_end, "rb")], FEATURES, 1000, threads=4)
        try:
            next(batches)
            threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
            for _ in batches:
                pass
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(script(source), path, timeout=30) == "interrupted\n"


def test_exit_is_clean_while_a_daemon_thread_serializes_a_message():
    source = """
        class Message:
            def SerializeToString(self, deterministic=False):
                inside.set()
                while True:
                    pass

        class SlowToGo:
            # Lets the other thread ask for the GIL once the interpreter is finalizing.
            def __del__(self, sleep=time.sleep, write=os.write):
                sleep(0.2)
                write(1, b"finalized")

        sys.slow_to_go = SlowToGo()
        inside = threading.Event()
        writer = tfrio.TFRecordWriter(os.devnull)
        threading.Thread(target=writer.write, args=[Message()], daemon=True).start()
        inside.wait()
    """
    assert run_python(script(source), timeout=30) == "finalized"


READERS = {
    "records": lambda path, **options: tfrio.read_records(path, **options),
    "examples": lambda path, **options: tfrio.read_examples(path, FEATURES, **options),
    "batches": lambda path, **options: tfrio.read_batches(path, FEATURES, 8, threads=3, **options),
}


@pytest.mark.slow
@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_a_reader_that_reports_damage_to_its_owner_is_collected(path, read):
    class Owner:
        def __init__(self):
            self.reader = read(path, on_damage=self.note)
            next(self.reader)

        def note(self, damage):
            pass

    gc.collect()
    descriptors, threads = set(os.listdir("/dev/fd")), set(threading.enumerate())
    owner = weakref.ref(Owner())
    gc.collect()
    assert owner() is None
    assert set(threading.enumerate()) <= threads
    assert set(os.listdir("/dev/fd")) <= descriptors


@pytest.mark.parametrize("threads", [1, 2])
def test_a_silent_pipe_gives_its_whole_batches_and_can_be_left(threads):
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as sink:
        sink.write(frame(*(tfrio.encode_example({"x": x}) for x in range(25))))
        batches = tfrio.read_batches(source, FEATURES, 10, threads=threads)
        assert [next(batches)["x"][0] for _ in range(2)] == [0, 10]
        batches.close()
        assert "tfrio-worker" not in {thread.name for thread in threading.enumerate()}
