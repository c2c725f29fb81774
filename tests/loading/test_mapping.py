"""Files that change while they are mapped, and the signal and the limits that mapping involves."""

import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import tfrio
from numbered import FEATURES, write_shards
from support import require, run_python, without_asan

COUNT = 3000
PRELUDE = f"""
import faulthandler, mmap, os, signal, sys, threading
import numpy as np
import tfrio
FEATURES = {{"id": tfrio.FixedLenFeature([], "int64")}}
path = sys.argv[1]
order = np.random.default_rng(0).permutation({COUNT})

def outcome(read):
    try:
        return "right" if read()["id"].tolist() == order.tolist() else "wrong"
    except tfrio.DataLossError:
        return "lost"
"""


def script(source):
    return PRELUDE + textwrap.dedent(source)


def write(path, ids, padding=0, **options):
    with tfrio.TFRecordWriter(path, **options) as writer:
        writer.write_batch({"id": ids + 1000, "padding": [bytes(padding)] * len(ids)})


def change_time(path):
    status = os.stat(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns + 10**9))


@pytest.fixture
def path(tmp_path):
    return write_shards(tmp_path, [COUNT])[0]


@pytest.mark.slow
@pytest.mark.parametrize("atomic", [False, True], ids=["rewritten", "replaced"])
@pytest.mark.parametrize("index", [False, True], ids=["scanned", "indexed"])
@pytest.mark.parametrize("padding", [0, 40_000])
def test_other_records_at_the_same_offsets_are_noticed(tmp_path, atomic, index, padding):
    path, ids = tmp_path / "data", np.arange(40)
    write(path, ids, padding, index=index)
    source = tfrio.Source(path, FEATURES)
    assert source.batch(ids[::-1])["id"].tolist() == (ids[::-1] + 1000).tolist()
    write(path, np.where(ids == 20, 99, ids), padding, atomic=atomic)
    change_time(path)
    for read in (lambda: source[20], lambda: source.batch(ids[::-1])):
        with pytest.raises(tfrio.DataLossError, match="after it was opened"):
            read()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("padding", [1000, 40_000])
def test_a_file_rewritten_during_a_read_in_order_is_noticed(tmp_path, threads, padding):
    path, ids = tmp_path / "data", np.arange(8_000_000 // padding)
    write(path, ids, padding)
    batches = tfrio.read_batches(path, FEATURES, 4, threads=threads)
    seen = next(batches)["id"].tolist()
    write(path, ids[::-1], padding, atomic=False)
    change_time(path)
    with pytest.raises(tfrio.DataLossError):
        for batch in batches:
            seen += batch["id"].tolist()
    assert seen == (ids[: len(seen)] + 1000).tolist()


@pytest.mark.parametrize("change", ["touch", "append", "remove"])
def test_what_leaves_the_records_alone_is_no_change(path, change):
    source, order = tfrio.Source(path, FEATURES), np.arange(COUNT)[::-1]
    source.batch(order)
    if change == "touch":
        change_time(path)
    elif change == "append":
        write(path, np.arange(5), append=True)
    else:
        path.unlink()
    assert source.batch(order)["id"].tolist() == order.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", ""),
        ("faulthandler.enable()", ""),
        ("", "faulthandler.enable()"),
        ("faulthandler.enable()", "faulthandler.disable()"),
        ("", "signal.signal(signal.SIGBUS, signal.SIG_DFL)"),
        ("", "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGBUS])"),
    ],
)
def test_a_file_that_shrinks_is_an_error_whoever_handles_the_signal(path, before, after):
    source = f"""
        {before}
        source = tfrio.Source(path, FEATURES)
        print(outcome(lambda: source.batch(order)), path in open("/proc/self/maps").read())
        {after}
        print(outcome(lambda: source.batch(order)))
        os.truncate(path, 100)
        print(outcome(lambda: source.batch(order)), outcome(lambda: source.batch(order)))
    """
    assert run_python(script(source), path).split() == ["right", "True", "right", "lost", "lost"]


@pytest.mark.slow
def test_threads_never_see_wrong_records_while_a_file_is_cut_and_restored(path):
    source = """
        content, source, outcomes = open(path, "rb").read(), tfrio.Source(path, FEATURES), set()
        outcomes.add(outcome(lambda: source.batch(order)))

        def read():
            for _ in range(150):
                outcomes.add(outcome(lambda: source.batch(order)))

        threads = [threading.Thread(target=read) for _ in range(3)]
        for thread in threads:
            thread.start()
        while any(thread.is_alive() for thread in threads):
            with open(path, "wb") as file:
                file.write(content)
        print(sorted(outcomes - {"lost"}))
    """
    assert run_python(script(source), path).strip() == "['right']"


@pytest.mark.peer
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_file_that_shrinks_is_an_error_in_a_data_loaders_workers(path, start):
    require("torch")
    source = f"""
        import torch
        source = tfrio.Source(path, FEATURES)
        source.batch(order)
        loader = torch.utils.data.DataLoader(
            source, batch_sampler=[order], num_workers=1, persistent_workers=True,
            multiprocessing_context="{start}",
        )
        print(outcome(lambda: list(loader)[0]))
        os.truncate(path, 100)
        print(outcome(lambda: list(loader)[0]))
    """
    assert run_python(script(source), path).split() == ["right", "lost"]


@pytest.mark.slow
@pytest.mark.parametrize("handler", ["", "faulthandler.enable()"])
@pytest.mark.parametrize("cause", ["other[-1]", "os.kill(os.getpid(), signal.SIGBUS)"])
def test_a_bus_error_that_is_not_ours_is_passed_on(path, handler, cause):
    source = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        {handler}
        tfrio.Source(path, FEATURES).batch(order)
        other = mmap.mmap(os.open(path, os.O_RDWR), 0)
        os.truncate(path, 0)
        {cause}
    """
    command = [sys.executable, "-c", script(source), path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == -signal.SIGBUS
    assert ("Bus error" in result.stderr) == bool(handler)


def test_all_sources_together_keep_an_eighth_of_the_descriptors(tmp_path):
    write_shards(tmp_path, [1] * 100)
    source = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        before = len(os.listdir("/dev/fd"))
        sources = [tfrio.Source(path, FEATURES) for _ in range(10)]
        print(sum(int(example["id"]) for source in sources for example in source))
        print(len(os.listdir("/dev/fd")) - before)
        del sources
        print(len(os.listdir("/dev/fd")) - before)
    """
    assert run_python(script(source), tmp_path).split() == ["49500", "32", "0"]


@without_asan
def test_nothing_is_mapped_under_a_limit_on_address_space(path):
    source = """
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (1 << 40, 1 << 40))
        source = tfrio.Source(path, FEATURES)
        print(outcome(lambda: source.batch(order)), path in open("/proc/self/maps").read())
    """
    assert run_python(script(source), path).split() == ["right", "False"]
