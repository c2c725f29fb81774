"""Building a set of shards from items, wherever the work runs and however it ends."""

import itertools
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tfrio
from s3_server import s3_options  # noqa: F401
from support import ROOT, require, run_python

ID = {"id": tfrio.FixedLenFeature([], "int64")}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def numbered():
    """Return a function that other processes get by value, as they cannot import this module."""
    return lambda number: {"id": number}


def write(items, make=None, **arguments):
    return tfrio.write_shards("data/t", items, make, **{"processes": 1, **arguments})


def ids(paths):
    return [[int(one["id"]) for one in tfrio.read_examples(path, ID)] for path in paths]


def snapshot(folder="data"):
    return {path.name: path.is_dir() or path.read_bytes() for path in Path(folder).iterdir()}


def logging_make(offset=0):
    """Return a `make` that notes its items in `log`, and fails at the item named in `fail`."""

    def make(number):
        if os.path.exists(f"fail-{number}"):
            raise KeyError("no such label")
        with open("log", "a") as log:
            log.write(f"{number} ")
        return {"id": number + offset}

    return make


def take_log():
    log = Path("log")
    log.touch()
    made = list(map(int, log.read_text().split()))
    log.unlink()
    return made


class Indexed:
    def __len__(self):
        return 10

    def __getitem__(self, number):
        return range(10)[number]


@pytest.mark.parametrize(
    "items", [range(10), list(range(10)), np.arange(10), Indexed()], ids=range(4)
)
def test_shard_k_holds_the_kth_run_of_items(items):
    paths = write(items, numbered(), shards=3)
    assert paths == [f"data/t-0000{number}-of-00003" for number in range(3)]
    assert ids(paths) == [[0, 1, 2], [3, 4, 5], [6, 7, 8, 9]]
    assert len(os.listdir("data")) == 3


@pytest.mark.parametrize(("items", "shards"), [(0, 1), (3, 1), (100, 8), (1100, 32)])
def test_the_default_number_of_shards_follows_the_items_alone(items, shards):
    assert len(write([b"x"] * items)) == shards
    assert tfrio.count_records("data") == items


def test_all_that_make_may_give():
    message = tfrio.proto.Example.FromString(tfrio.encode_example({"id": 5}))
    given = [
        {"id": 1},
        None,
        b"raw",
        ({"id": 2}, {"s": [[3]]}),
        iter([{"id": 4}, None, message]),
        [],
    ]
    write(range(6), given.__getitem__)
    assert list(tfrio.read_records("data")) == [
        tfrio.encode_example({"id": 1}),
        b"raw",
        tfrio.encode_sequence_example({"id": 2}, {"s": [[3]]}),
        tfrio.encode_example({"id": 4}),
        tfrio.encode_example({"id": 5}),
    ]


def test_a_source_is_copied_byte_for_byte_or_decoded_for_make():
    # No encoder would give this: the second entry of a key overrides the first.
    records = [tfrio.encode_example({"id": 9}) + tfrio.encode_example({"id": n}) for n in range(8)]
    source = tfrio.Source(tfrio.write_shards("source", records, processes=1), ID)
    write(source[::-2], shards=2)
    assert list(tfrio.read_records("data")) == records[::-2]
    assert ids(write(source, lambda one: one if one["id"] % 3 else None)) == [[1, 2], [4, 5, 7]]


def test_an_iterable_with_no_length_is_written_by_the_caller():
    assert ids(write(iter(range(5)), numbered(), processes=2)) == [[0, 1, 2, 3, 4]]
    assert ids(write(iter(range(5)), numbered(), shards=2)) == [[0, 2, 4], [1, 3]]
    assert len(os.listdir("data")) == 2


def test_a_pandas_series_gives_its_items_by_position():
    pd = pytest.importorskip("pandas")
    assert ids(write(pd.Series([7, 8, 9], index=[2, 1, 0]), numbered())) == [[7, 8, 9]]
    with pytest.raises(TypeError, match="to_dict"):
        write(pd.DataFrame({0: [1]}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"items": "photos/"}, "not a str"),
        ({"items": {"a", "b"}}, "not a set"),
        ({"items": {0: b""}}, "not a dict"),
        ({"items": Path("photos")}, "not a PosixPath"),
        ({"items": [np.zeros(3)]}, "not ndarray.*item 0"),
        ({"make": ID}, "make must be a function"),
        ({"features": {"id": int}}, "id"),
        ({"shards": 0}, "shards"),
        ({"processes": 0}, "processes"),
        ({"executor": "dask"}, "get_executor"),
        ({"executor": ThreadPoolExecutor()}, "either processes or executor"),
        ({"make": threading.Lock().acquire, "processes": 2}, "processes=1"),
    ],
)
def test_wrong_arguments_leave_the_earlier_set(arguments, message):
    write([b"old"])
    before = snapshot()
    with pytest.raises((TypeError, ValueError), match=message):
        write(**{"items": [b"new"], **arguments})
    assert snapshot() == before


@pytest.mark.slow
def test_the_bytes_do_not_depend_on_where_the_work_runs():
    def make(number):
        return {"id": number, "noise": np.random.default_rng(number).integers(0, 99, size)}

    def files(**where):
        tfrio.write_shards("data/t@3.gz", range(40), make, index=True, **where)
        return snapshot()

    size = 30_000
    with ThreadPoolExecutor(2) as threads:
        assert files(processes=1) == files(processes=2) == files(executor=threads)
    assert len(snapshot()) == 6
    assert Path("data/t-00002-of-00003.gz").read_bytes()[:2] == b"\x1f\x8b"
    assert tfrio.Source("data", ID)[39]["id"] == 39


def test_a_failure_names_the_item_publishes_nothing_and_can_be_resumed():
    write([b"old"])
    Path("fail-17").touch()
    with pytest.raises(KeyError) as caught:
        write(range(10, 22), logging_make(), shards=4, index=True)
    assert caught.value.__notes__ == ["item 7: 17"]
    assert list(tfrio.read_records("data")) == [b"old"]
    assert take_log() == list(range(10, 17))
    os.remove("fail-17")
    paths = write(range(10, 22), logging_make(), shards=4, index=True, resume=True)
    assert take_log() == list(range(16, 22))
    assert list(itertools.chain(*ids(paths))) == list(range(10, 22))
    assert len(os.listdir("data")) == 8


@pytest.mark.parametrize(
    ("change", "made_again"),
    [
        ({}, [4, 5]),
        ({"resume": False}, [0, 1, 2, 3, 4, 5]),
        ({"items": [0, 1, 2, 9, 4, 5]}, [2, 9, 4, 5]),
        ({"make": logging_make(offset=1)}, [0, 1, 2, 3, 4, 5]),
        ({"options": "GZIP"}, [0, 1, 2, 3, 4, 5]),
        ({"features": ID}, [0, 1, 2, 3, 4, 5]),
        ({"index": True}, [0, 1, 2, 3, 4, 5]),
        ({"shards": 2}, [0, 1, 2, 3, 4, 5]),
    ],
    ids=range(8),
)
def test_only_shards_whose_arguments_agree_are_reused(change, made_again):
    arguments = {"items": list(range(6)), "make": logging_make(), "shards": 3, "resume": True}
    Path("fail-5").touch()
    with pytest.raises(KeyError):
        write(**arguments)
    os.remove("fail-5")
    take_log()
    write(**arguments | change)
    assert take_log() == made_again
    assert not list(Path("data").glob(".*.tmp"))


def test_a_kept_shard_that_was_cut_is_made_again():
    Path("fail-3").touch()
    with pytest.raises(KeyError):
        write(range(4), logging_make(), shards=2)
    [kept] = Path("data").glob(".*/.*-0")
    os.truncate(kept, kept.stat().st_size // 2)
    os.remove("fail-3")
    assert ids(write(range(4), logging_make(), shards=2, resume=True)) == [[0, 1], [2, 3]]


@pytest.mark.slow
def test_a_script_resumes_in_a_new_process_unless_its_code_or_constants_change():
    script = """
        import contextlib, tfrio
        NAMES, SCALE = {"cat", "dog", "eel", "fox"}, %d
        def scaled(number):
            return number * SCALE + %d
        def make(number):
            print(number)
            return {"id": scaled(number) // (3 - number), "is_known": "cat" in NAMES}
        with contextlib.suppress(ZeroDivisionError):
            tfrio.write_shards("t", range(4), make, shards=2, processes=1, resume=True)
    """
    runs = enumerate([(1, 0), (1, 0), (2, 0), (1, 1)])
    made = [
        run_python(script % values, env={"PYTHONHASHSEED": str(n)}).split() for n, values in runs
    ]
    assert ["".join(numbers) for numbers in made] == ["0123", "23", "0123", "0123"]


def test_memory_does_not_grow_with_the_items():
    tracemalloc.start()
    try:
        write(range(3000), lambda number: bytes(10_000), shards=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 << 20


@pytest.mark.slow
def test_an_error_that_cannot_be_unpickled_still_names_its_item():
    class AwkwardError(Exception):
        def __init__(self, *, code):
            super().__init__(f"code {code}")

    def make(name):
        raise AwkwardError(code=7)

    with pytest.raises(RuntimeError, match=r"AwkwardError: code 7 \(item 0: 'a.jpg'\)"):
        write(["a.jpg"], make, processes=2)
    assert os.listdir("data") == []


def test_the_running_tasks_of_an_executor_stop_when_the_run_fails(monkeypatch):
    def make(number):
        if number == 0:
            has_begun.wait()
            raise KeyError
        has_begun.set()
        time.sleep(0.001)

    has_begun = threading.Event()
    monkeypatch.setattr("tfrio._write.recipe._SECONDS_BETWEEN_CHECKS", 0)
    with ThreadPoolExecutor(2) as executor, pytest.raises(KeyError):
        tfrio.write_shards("data/t", range(10**12), make, shards=4, executor=executor)
    assert os.listdir("data") == []


def is_alive(process):
    """A process whose parent is gone may stay a zombie for good, in a container."""
    status = subprocess.run(["ps", "-o", "stat=", "-p", str(process)], capture_output=True).stdout
    return bool(status.strip()) and not status.strip().startswith(b"Z")


@pytest.mark.slow
@pytest.mark.parametrize("end", ["a worker is killed", "Ctrl-C", "the caller is killed"])
def test_a_run_that_is_ended_publishes_nothing_and_leaves_no_worker(end):
    script = """
        import os, signal, time, tfrio
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def make(number):
            os.write(1, b"%d\\n" % os.getpid())
            time.sleep(1000)
        tfrio.write_shards("data/t", range(4), make, shards=4, processes=2)
    """
    write([b"old"])
    command = [sys.executable, "-c", textwrap.dedent(script)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as caller:
        workers = [int(caller.stdout.readline()) for _ in range(2)]
        if end == "Ctrl-C":
            os.killpg(caller.pid, signal.SIGINT)
        else:
            os.kill(workers[0] if "worker" in end else caller.pid, signal.SIGKILL)
        errors = caller.communicate(timeout=60)[1]
    assert caller.returncode != 0
    assert errors.count("Traceback") == ("caller" not in end)
    assert not any(map(is_alive, workers))
    assert list(tfrio.read_records("data")) == [b"old"]
    write([b"new"])
    assert os.listdir("data") == ["t-00000-of-00001"]


RANDOM_KILLS = """
    import concurrent.futures as futures, multiprocessing, os, random, signal, sys, threading, time
    import contextlib, loky, tfrio

    def make(number):
        time.sleep(0.001)
        return {"id": number, "noise": random.Random(number).randbytes(20_000)}

    def run(folder, **where):
        arguments = {"shards": 100, "index": True, "resume": True, **where}
        tfrio.write_shards(f"{folder}/t", range(400), make, **arguments)

    def kill_a_worker(seconds):
        with futures.ProcessPoolExecutor(2, fork) as executor:
            victim = executor.submit(os.getpid).result()
            (timer := threading.Timer(seconds, os.kill, [victim, signal.SIGKILL])).start()
            try:
                run("broken", executor=executor)
            except futures.BrokenExecutor:
                print("killed")
            timer.join()
            # The executor would hang if it were shut down before it has noticed the death.
            with contextlib.suppress(futures.BrokenExecutor):
                executor.submit(time.sleep, 60).result()

    def kill_the_caller(seconds):
        (caller := fork.Process(target=run, args=["broken"], kwargs={"processes": 1})).start()
        caller.join(seconds)
        caller.kill()
        caller.join()
        print({0: "", -signal.SIGKILL: "killed"}[caller.exitcode])

    os.fsync = lambda descriptor: None
    fork, rng = multiprocessing.get_context("fork"), random.Random(0)
    run("whole", processes=1)
    for _ in range(50):
        globals()[sys.argv[1]](rng.uniform(0.005, 0.05))
    run("broken", processes=1)
"""


@pytest.mark.slow
@pytest.mark.parametrize("way", ["kill_a_worker", "kill_the_caller"])
def test_fifty_random_kills_end_in_the_bytes_of_an_unbroken_run(way):
    assert run_python(RANDOM_KILLS, way).count("killed") >= 25
    assert snapshot("broken") == snapshot("whole")


@pytest.mark.peer
@pytest.mark.slow
def test_dask_writes_to_a_folder_and_to_s3(s3_options, tmp_path):  # noqa: F811
    require("distributed")
    from distributed import Client, LocalCluster

    def make(number):
        if number == 29 and os.path.exists(tmp_path / "fail"):
            raise ValueError("unreadable")
        return {"id": number}

    def run(prefix, **arguments):
        options = {"executor": client.get_executor(), "storage_options": s3_options, **arguments}
        return tfrio.write_shards(f"{prefix}@3.gz", range(30), make, index=True, **options)

    fs = pytest.importorskip("s3fs").S3FileSystem(**s3_options)
    private = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    cluster = LocalCluster(n_workers=1, threads_per_worker=2, local_directory=tmp_path, **private)
    with cluster, Client(cluster) as client:
        run("alone/t", executor=None, processes=1)
        run("folder/t")
        Path("fail").touch()
        with pytest.raises(ValueError, match=r"unreadable \(item 29"):
            run("s3://bucket/dask/t")
        assert not fs.glob("bucket/dask/t-*")
        os.remove("fail")
        run("s3://bucket/dask/t", resume=True)
    fs.invalidate_cache()
    on_s3 = {name.removeprefix("bucket/dask/"): fs.cat(name) for name in fs.find("bucket/dask")}
    assert snapshot("alone") == snapshot("folder") == on_s3


@pytest.mark.parametrize("place", ["terminal", "notebook", "log file"])
def test_a_bar_shows_on_a_terminal_and_in_a_notebook(place, monkeypatch, capsys):
    monkeypatch.setattr("tfrio._write.build._SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", None)
    write(range(10), numbered())
    assert ("10/10" in capsys.readouterr().err) == (place != "log file")


def test_no_records_do_not_replace_an_earlier_set():
    write([b"old"])
    with pytest.raises(ValueError, match="no records"):
        write(sorted(Path("misspelt").glob("*.jpg")))
    assert list(tfrio.read_records("data")) == [b"old"]


@pytest.mark.slow
def test_the_detection_example():
    require("PIL")
    first, second = [0.25, 0.0, 0.5, 0.125], [0.25, 0.25, 0.5, 0.375]
    assert run_python((ROOT / "examples/detection.py").read_text()).splitlines() == [
        "16 images in 4 shards",
        "labels: [[], [1], [1, 1]]",
        f"boxes: {[[], [first], [first, second]]}",
    ]


@pytest.mark.parametrize(("options", "is_gzip"), [(None, True), ("", False)])
def test_a_prefix_names_its_compression(options, is_gzip):
    [built] = tfrio.write_shards("built.gz", [b"a"], options=options, processes=1)
    with tfrio.ShardedWriter("written.gz", options, shards=1) as writer:
        writer.write(b"a")
    assert [built, *writer.paths] == ["built.gz-00000-of-00001", "written.gz-00000-of-00001"]
    for path in built, *writer.paths:
        assert Path(path).read_bytes().startswith(b"\x1f\x8b") == is_gzip
        assert list(tfrio.read_records(path)) == [b"a"]
