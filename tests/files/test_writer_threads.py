"""Threads and indexes change how a file is written, and never what it holds."""

import errno
import gc
import io
import itertools
import os
import threading
import time
from functools import partial

import numpy as np
import pytest

import tfrio
from streams import DECOMPRESS
from support import frame, run_python
from tfrio import FixedLenFeature
from tfrio._write import backlog, deflate

ROWS = np.random.default_rng(0).integers(0, 50, (9000, 400))
RECORDS = [tfrio.encode_example({"x": row}) for row in ROWS]


def quick(compression):
    return tfrio.TFRecordOptions(compression, compression_level=1)


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def write(path, records, options=None, **arguments):
    with tfrio.TFRecordWriter(path, options, **arguments) as writer:
        for record in records:
            writer.write(record)


@pytest.mark.slow
@pytest.mark.parametrize("compression", DECOMPRESS)
@pytest.mark.parametrize("layout", [None, {"shards": 3}, {"max_records": 2500}], ids=str)
def test_the_files_never_depend_on_the_threads(tmp_path, compression, layout):
    def files(threads):
        kind = tfrio.ShardedWriter if layout else tfrio.TFRecordWriter
        arguments = {"index": True, "threads": threads, **(layout or {})}
        with kind(tmp_path / "t", quick(compression), **arguments) as writer:
            rows = np.empty_like(ROWS[:500])
            for part in np.split(ROWS, 18):
                rows[:] = part
                writer.write_batch({"x": rows})
                rows[:] = -1
        return snapshot(tmp_path)

    assert files(1) == files(2) == files(5)
    assert sorted(tfrio.read_records(tmp_path)) == sorted(RECORDS)
    if not layout:
        assert DECOMPRESS[compression]((tmp_path / "t").read_bytes()) == frame(*RECORDS)


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_threads_start_only_for_large_files_and_end_with_the_writer(tmp_path, compression):
    before = threading.active_count()
    for threads, records, started in [(1, RECORDS, 0), (3, RECORDS[:100], 0), (3, RECORDS, 2)]:
        with tfrio.TFRecordWriter(tmp_path / "a", quick(compression), threads=threads) as writer:
            for record in records:
                writer.write(record)
            writer.flush()
            assert threading.active_count() == before + started
        assert threading.active_count() == before


@pytest.mark.parametrize("threads", [2, 5])
@pytest.mark.parametrize("layout", [None, {"max_bytes": 3 << 20}], ids=str)
def test_batches_that_threads_share_keep_their_order_whatever_their_sizes(
    tmp_path, threads, layout
):
    # The large rows come when small ones are expected, and overfill each thread's memory.
    rng = np.random.default_rng(0)
    sizes = [*rng.integers(0, 2000, 9000), *[0] * 60_000, *[400_000] * 30, *[9] * 9000]
    strings = [bytes([number % 256]) * size for number, size in enumerate(sizes)]
    cuts = [*range(0, 9000, 300), 9000, 60_000, len(sizes)]
    kind = partial(tfrio.ShardedWriter, **layout) if layout else tfrio.TFRecordWriter
    with kind(tmp_path / "t", threads=threads, index=True) as writer:
        for start, end in itertools.pairwise(cuts):
            writer.write_batch({"id": np.arange(start, end), "string": strings[start:end]})
            writer.write_example({"id": -1, "string": b""})
    features = {"id": FixedLenFeature([], "int64"), "string": FixedLenFeature([], "string")}
    found = tfrio.Source(tmp_path, features).batch(np.arange(writer.records_written))
    assert found["id"].tolist() == np.insert(np.arange(len(sizes)), cuts[1:], -1).tolist()
    assert found["string"][found["id"] >= 0].tolist() == strings


def test_many_writers_do_not_each_get_threads_by_default(tmp_path):
    before = threading.active_count()
    writers = [tfrio.TFRecordWriter(tmp_path / str(number)) for number in range(12)]
    for writer in writers * 2:
        writer.write(bytes(1 << 20))
    assert threading.active_count() <= before + 4
    for writer in writers:
        writer.close()
    assert tfrio.count_records(tmp_path) == 24


def test_a_file_object_is_used_only_by_the_calling_thread():
    class Watched(io.BytesIO):
        def write(self, data):
            users.add(threading.current_thread())
            return super().write(data)

    users = set()
    write(Watched(), RECORDS, quick("GZIP"), threads=3)
    assert users == {threading.current_thread()}


def test_an_error_on_another_thread_is_raised_by_a_later_call_or_by_close(tmp_path):
    script = """
        import resource, sys
        import tfrio
        resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, 3 << 20))
        for count in (3, 9):
            try:
                with tfrio.TFRecordWriter(sys.argv[1], threads=2) as writer:
                    for _ in range(count):
                        writer.write(bytes(1 << 20))
            except OSError as error:
                print(error.errno, error.filename == sys.argv[1], writer.records_written)
    """
    assert run_python(script, tmp_path / "a") == f"{errno.EFBIG} True 3\n{errno.EFBIG} True 4\n"


@pytest.mark.slow
def test_fork_and_exit_while_threads_are_at_work(tmp_path):
    script = """
        import os, sys, warnings
        import tfrio
        warnings.simplefilter("ignore", DeprecationWarning)
        os.chdir(sys.argv[1])
        writers = [tfrio.TFRecordWriter(name or "plain", name, threads=3) for name in ("", "GZIP")]
        for number in range(4):
            for writer in writers:
                writer.write(b"%d" % number * 1_100_000)
            if os.fork() == 0:
                sys.exit()
            assert os.wait()[1] == 0
        for writer in writers:
            writer.write(b"4" * 1_100_000)
    """
    run_python(script, tmp_path)
    assert list(tfrio.read_records(tmp_path)) == [b"%d" % n * 1_100_000 for n in range(5)] * 2


@pytest.mark.slow
def test_a_dropped_writer_may_be_collected_on_its_own_thread(tmp_path, monkeypatch):
    def collecting(piece):
        if threading.current_thread() is not threading.main_thread() and not collected.is_set():
            dropped.wait()
            gc.collect()
            collected.set()
        return deflate.deflate(piece)

    dropped, collected, before = threading.Event(), threading.Event(), set(threading.enumerate())
    monkeypatch.setattr(backlog, "deflate", collecting)
    writer = tfrio.TFRecordWriter(tmp_path / "a", quick("GZIP"), threads=2)
    writer.cycle = writer
    writer.write(bytes(1_100_000))
    del writer
    dropped.set()
    assert collected.wait(30)
    # The worker starts another thread, which cannot be joined while it is starting.
    while set(threading.enumerate()) - before:
        time.sleep(0.01)
    assert tfrio.verify(tmp_path / "a") == (1, [])


@pytest.mark.parametrize("threads", [0, 1.5])
def test_a_wrong_number_of_threads_leaves_the_folder_alone(tmp_path, threads):
    with pytest.raises((TypeError, ValueError), match="threads"):
        tfrio.TFRecordWriter(tmp_path / "a", threads=threads)
    with pytest.raises((TypeError, ValueError), match="threads"):
        tfrio.ShardedWriter(tmp_path / "a", shards=2, threads=threads)
    assert os.listdir(tmp_path) == []
