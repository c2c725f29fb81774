"""Whenever a writer is interrupted or refused, it keeps its records or says that it did not."""

import contextlib
import errno
import fcntl
import gc
import io
import itertools
import os
import pickle
import random
import re
import signal
import sys
import tempfile
import time
import traceback
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import tfrio
from s3_server import s3_options  # noqa: F401
from streams import DECOMPRESS
from support import frame
from tfrio._storage.clients import filesystem
from tfrio._storage.output import Transaction
from tfrio._storage.paths import as_file
from web_server import proxy

# Each is over half of a writer's block.
RECORDS = [b"%07d " % number * 70_000 for number in range(5)]
PADDING = np.random.default_rng(0).random((100, 64), np.float32)
TRIES = int(os.environ.get("TFRIO_INTERRUPTS", "5"))
WRITING_CODE = tuple(
    str(Path(tfrio.__file__).parent / name) for name in ("_write", "_storage/output")
)

compressions = pytest.mark.parametrize("compression", ["", "GZIP"])
any_threads = pytest.mark.parametrize("threads", [1, 2])


def quick(compression):
    return tfrio.TFRecordOptions(compression, compression_level=1)


def snapshot(folder):
    return {path.name: path.is_dir() or path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def folder():
    """It is in memory where possible, for tests that write and delete files a thousand times."""
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=memory) as name:
        yield Path(name)


@contextlib.contextmanager
def handling(number, handler):
    earlier = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, earlier)


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def exception():
    raise KeyboardInterrupt


def is_finalizer(frame):
    """Python ignores an exception in one."""
    names = {caller.f_code.co_name for caller, _ in traceback.walk_stack(frame)}
    return bool(names & {"__del__", "_drop_if_alive"})


def at_every_line(fault, job):
    """Run `job` again and again, with `fault` at another line of the writer; yield its error."""
    done = set()
    while True:
        visits, has_struck = {}, False

        def trace(frame, event, argument):
            nonlocal has_struck
            if not frame.f_code.co_filename.startswith(WRITING_CODE):
                return None
            line = frame.f_code, frame.f_lineno
            # The first and later passes of a loop differ.
            visits[line] = min(visits.get(line, 0) + 1, 2)  # noqa: B023
            step = line, visits[line]  # noqa: B023
            if event == "line" and not has_struck and step not in done and not is_finalizer(frame):
                done.add(step)
                has_struck = True
                fault()
            return trace

        error, earlier = None, sys.gettrace()
        with handling(signal.SIGINT, signal.default_int_handler):
            sys.settrace(trace)
            try:
                job()
            except (KeyboardInterrupt, OSError) as caught:
                error = caught
            finally:
                sys.settrace(earlier)
        if not has_struck:
            assert error is None and len(done) > 30
            return
        assert error is not None, "the interrupt was swallowed"
        yield error


@pytest.mark.slow
@pytest.mark.parametrize(("compression", "threads"), [("", 2), ("GZIP", 1)])
@pytest.mark.parametrize("fault", [ctrl_c, exception])
def test_an_interrupt_at_any_line_keeps_the_records_or_is_a_failure(
    folder, compression, threads, fault
):
    path, completed = folder / "data", []

    def job():
        completed.clear()
        arguments = {"index": True, "threads": threads, "atomic": False}
        with tfrio.TFRecordWriter(path, quick(compression), **arguments) as writer:
            for record in RECORDS:
                writer.write(record)
                completed.append(record)
                if len(completed) == 3:
                    writer.flush()

    for error in at_every_line(fault, job):
        if isinstance(error, OSError):
            # Only an exception that is no signal's cannot be held back.
            assert fault is exception and "output is incomplete" in str(error)
        elif completed:
            assert DECOMPRESS[compression](path.read_bytes()).startswith(frame(*completed))
            assert tfrio.verify(path).damage == []
        assert not [name for name in os.listdir(folder) if name.endswith((".tmp", ".writing"))]


def test_an_interrupt_at_any_line_leaves_the_old_file_or_the_new(folder):
    def job():
        with tfrio.TFRecordWriter(path) as writer:
            writer.write(b"new")

    path, outcomes = folder / "data", set()
    path.write_bytes(frame(b"old"))
    for _ in at_every_line(exception, job):
        outcomes.add(path.read_bytes())
        assert [name for name in os.listdir(folder) if not name.endswith(".partial")] == ["data"]
        path.write_bytes(frame(b"old"))
    assert outcomes == {frame(b"old"), frame(b"new")}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compression", "layout"), [("", {"shards": 3}), ("GZIP", {"max_records": 2})], ids=str
)
def test_an_interrupt_at_any_line_leaves_the_old_shards_or_the_new(folder, compression, layout):
    def job(records=RECORDS[:3], layout=layout):
        options = quick(compression)
        with tfrio.ShardedWriter(folder / "t", options, index=True, threads=2, **layout) as writer:
            for record in records:
                writer.write(record)

    def write_old():
        job([b"a", b"b"], {"shards": 2})
        return snapshot(folder)

    job()
    new, old, outcomes = snapshot(folder), write_old(), set()
    for _ in at_every_line(exception, job):
        found = snapshot(folder)
        assert found in (old, new), sorted(found)
        outcomes.add(found == new)
        if found == new:
            write_old()
    assert outcomes == {False, True}


class Stopped(BaseException):
    pass


def interrupt(job, seconds):
    """Stand for Ctrl-C, or for a SIGTERM handler that exits, during `job` or after it."""

    def stop(number, frame):
        raise Stopped

    # Python ignores an exception in a finalizer, and the collector runs those at any time.
    gc.disable()
    try:
        with handling(signal.SIGALRM, stop), pytest.raises(Stopped):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            job()
            time.sleep(seconds + 1)
    finally:
        gc.enable()


def numbered_batches(writer, completed):
    for start in range(0, 10**6, 100):
        writer.write_batch({"id": np.arange(start, start + 100), "pad": PADDING})
        completed[0] = start + 100


def ids_in(paths):
    features = {"id": tfrio.FixedLenFeature([], "int64")}
    batches = tfrio.read_batches(paths, features, 1 << 20)
    return sorted(number for batch in batches for number in batch["id"].tolist())


@pytest.mark.slow
@compressions
@any_threads
@pytest.mark.parametrize("kind", ["file", "file object", "shards"])
def test_random_interrupts_lose_no_completed_call(tmp_path, compression, threads, kind):
    def job(writer, completed):
        # An exception that left the block would discard the shards.
        with contextlib.nullcontext() if kind == "shards" else writer:
            numbered_batches(writer, completed)

    rng = random.Random(0)
    for _ in range(TRIES):
        completed, stream = [0], io.BytesIO()
        target = stream if kind == "file object" else tmp_path / "t"
        if kind == "shards":
            writer = tfrio.ShardedWriter(target, quick(compression), shards=3, threads=threads)
        else:
            writer = tfrio.TFRecordWriter(target, quick(compression), atomic=False, threads=threads)
        interrupt(partial(job, writer, completed), rng.uniform(0.002, 0.02))
        writer.close()
        stream.seek(0)
        assert writer.records_written >= completed[0]
        found = ids_in(stream if kind == "file object" else tmp_path)
        assert found == list(range(writer.records_written))


# An interrupt inside `shutil.rmtree` can leave it a folder's listing to close.
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:the writer of .* was never closed")
@compressions
def test_random_interrupts_leave_no_mixed_set(tmp_path, compression):
    def job(ids, shards):
        with tfrio.ShardedWriter(tmp_path / "t", compression, shards=shards, index=True) as writer:
            writers.append(writer)  # Python would ignore an interrupt in its finalizer.
            writer.write_batch({"id": ids})

    writers = []
    rng, old, new = random.Random(0), list(range(100)), list(range(100, 300))
    for _ in range(TRIES):
        start = time.perf_counter()
        job(old, 20)
        interrupt(partial(job, new, 30), rng.uniform(0.01, 1.5) * (time.perf_counter() - start))
        found = ids_in(tmp_path), len(os.listdir(tmp_path))
        assert found in [(old, 40), (new, 60)]


def test_a_signal_handler_may_close_the_writer(tmp_path):
    def close_and_exit(number, frame):
        writer.close()
        sys.exit()

    with handling(signal.SIGALRM, close_and_exit), pytest.raises(SystemExit):
        writer = tfrio.TFRecordWriter(tmp_path / "a", quick("GZIP"), threads=1)
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        while True:
            writer.write_batch({"id": np.zeros(500_000, int)})
    assert tfrio.verify(tmp_path / "a") == (writer.records_written, [])


@pytest.mark.slow
def test_a_signal_handler_waits_for_the_threads_that_encode_a_batch(tmp_path):
    def close_and_exit(number, frame):
        writer.close()
        sys.exit()

    short, slow = np.zeros(2000, int), np.full(10_000_000, -1, np.int8)
    writer = tfrio.TFRecordWriter(tmp_path / "a", threads=8)
    writer.write_batch({"values": [short] * 10})
    with handling(signal.SIGALRM, close_and_exit), pytest.raises(SystemExit):
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        while True:
            writer.write_batch({"values": [slow] + [short] * 40})
    assert tfrio.verify(tmp_path / "a") == (writer.records_written, [])


def test_a_second_ctrl_c_ends_a_write_that_hangs():
    class Hanging:
        def write(self, data):
            ctrl_c()
            signals.append("held")
            ctrl_c()
            signals.append("held")

    signals = []
    with handling(signal.SIGINT, signal.default_int_handler):
        writer = tfrio.TFRecordWriter(Hanging())
        with pytest.raises(OSError, match="incomplete") as caught, writer:
            writer.write(bytes(1 << 20))
        assert isinstance(caught.value.__context__, KeyboardInterrupt)
        assert signals == ["held"]
        with pytest.raises(KeyboardInterrupt):
            ctrl_c()


@pytest.mark.peer
def test_any_refused_change_on_s3_leaves_the_old_shards_or_the_new(s3_options):  # noqa: F811
    def job(records, options):
        with tfrio.ShardedWriter(
            f"{url}/t", shards=len(records), storage_options=options
        ) as writer:
            for record in records:
                writer.write(record)

    def changes():
        return [request for request in server.requests if request.method in ("PUT", "DELETE")]

    def refuse(number, request):
        return 403 if len(changes()) == number and changes()[-1] is request else None

    def objects():
        fs.invalidate_cache()
        return {name: fs.cat_file(name) for name in fs.find("bucket", prefix="run[")}

    url, fs = "s3://bucket/run[1]", filesystem("s3://bucket", s3_options)[0]
    job([b"c", b"d"], s3_options)
    new = objects()
    job([b"a"], s3_options)
    old, outcomes = objects(), set()
    assert list(old) == ["bucket/run[1]/t-00000-of-00001"]
    with proxy(s3_options["endpoint_url"]) as server:
        for refused in itertools.count(1):
            server.clear_log()
            server.fault = partial(refuse, refused)
            with contextlib.suppress(PermissionError):
                job([b"c", b"d"], s3_options | {"endpoint_url": server.url})
                assert objects() == new
            found = objects()
            assert found in (old, new), (changes()[refused - 1 :], list(found))
            outcomes.add(found == new)
            if len(changes()) < refused:
                break
            if found == new:
                job([b"a"], s3_options)
    assert outcomes == {False, True}


def test_an_earlier_set_that_cannot_be_put_back_is_kept_and_named(tmp_path, monkeypatch):
    def replace_once(source, destination):
        monkeypatch.setattr(os, "replace", refuse)
        os.rename(source, destination)

    def refuse(source, destination):
        raise OSError(errno.EROFS, "read-only")

    (tmp_path / "a").write_bytes(b"precious")
    output = Transaction(as_file(tmp_path / "a"))
    elsewhere = pickle.loads(pickle.dumps(output))
    output.start()
    Path(output.staged("new").name).touch()
    monkeypatch.setattr(os, "replace", replace_once)
    with pytest.raises(OSError, match=re.escape(output.folder.name)):
        output.commit(
            {output.staged("new"): as_file(tmp_path / "a")}, lambda: [as_file(tmp_path / "a")]
        )
    elsewhere.abort()
    assert [path.read_bytes() for path in tmp_path.glob(".*/.*.old-*")] == [b"precious"]


def test_a_failed_job_keeps_shards_that_are_links(tmp_path):
    (tmp_path / "real").write_bytes(frame(b"old"))
    (tmp_path / "t-00000-of-00001").symlink_to("real")
    (tmp_path / "t-00001-of-00002").mkdir()
    before = snapshot(tmp_path)
    with pytest.raises(IsADirectoryError):
        tfrio.ShardedWriter(tmp_path / "t", shards=2).close()
    assert snapshot(tmp_path) == before


def test_macos_is_asked_to_empty_the_drives_cache(tmp_path, monkeypatch):
    requests = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, request: requests.append(request))
    tfrio.TFRecordWriter(tmp_path / "a", atomic=True).close()
    assert requests == [51, 51]


@pytest.mark.parametrize("allocation", range(6))
def test_a_block_that_is_lost_for_want_of_memory_is_reported(tmp_path, allocation):
    hooks = pytest.importorskip("_testcapi")
    writer = tfrio.TFRecordWriter(tmp_path / "a", threads=1)
    writer.write(b"record")
    flush = writer.flush
    hooks.set_nomemory(allocation, allocation + 1)
    try:
        flush()
    except Exception:
        pass
    finally:
        hooks.remove_mem_hooks()
    try:
        writer.close()
    except OSError as error:
        assert "incomplete" in str(error)
    else:
        assert list(tfrio.read_records(tmp_path / "a")) == [b"record"]


def test_methods_refuse_what_is_no_open_writer():
    unmade = tfrio.TFRecordWriter.__new__(tfrio.TFRecordWriter)
    for use in (unmade.flush, unmade.close, lambda: unmade.records_written):
        with pytest.raises(TypeError, match="__init__ has not been called"):
            use()
    with pytest.raises(TypeError, match="expected a writer"):
        tfrio.TFRecordWriter.__exit__(object(), None, None, None)
