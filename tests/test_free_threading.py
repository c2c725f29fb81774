"""Threads share sources, writers and schemas. These tests bite hardest where there is no GIL."""

import sysconfig
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfrio
from numbered import FEATURES, flat, ids, payload, write_shards
from support import run_python
from tfrio import proto

THREADS = 4


def on_all_threads(work):
    """Start `work(number)` on every thread at once, and return the results."""
    barrier = threading.Barrier(THREADS)

    def start(number):
        barrier.wait()
        return work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(start, range(THREADS)))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_the_gil_stays_off(tmp_path):
    script = """
        import sys, tfrio, tfrio.proto
        with tfrio.TFRecordWriter(sys.argv[1], "GZIP") as writer:
            writer.write(tfrio.proto.Example())
        print(tfrio.count_records(sys.argv[1]), sys._is_gil_enabled())
    """
    assert run_python(script, tmp_path / "a") == "1 False\n"


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("features", [None, FEATURES])
def test_a_source_is_shared_from_its_first_use(tmp_path, compressed, features):
    paths = write_shards(tmp_path, [40, 0, 60], compressed)
    orders = [np.random.default_rng(seed).permutation(100).tolist() for seed in range(THREADS)]

    def read_by_all(source):
        return on_all_threads(lambda thread: [source[i]["id"].item() for i in orders[thread]])

    for _ in range(5):
        assert read_by_all(tfrio.Source(paths, features)) == orders


def test_loaders_share_a_source(tmp_path):
    source = tfrio.Source(write_shards(tmp_path, [300, 200]), FEATURES)

    def epoch(seed):
        return flat(ids(tfrio.Loader(source, batch_size=7, shuffle=True, seed=seed, threads=2)))

    assert on_all_threads(epoch) == [epoch(seed) for seed in range(THREADS)]


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_a_shared_writer_keeps_every_record_in_its_threads_order(tmp_path, compression):
    def write(thread):
        for first in range(1000 * thread, 1000 * (thread + 1), 4):
            writer.write(payload(first))
            writer.write_example({"id": first + 1, "text": bytes(5000)})
            writer.write_batch({"id": [first + 2, first + 3]})

    with tfrio.TFRecordWriter(tmp_path / "a", compression, index=True) as writer:
        on_all_threads(write)
    found = flat(ids(tfrio.Loader(tmp_path / "a", FEATURES, 100)))
    assert sorted(found, key=lambda number: number // 1000) == list(range(1000 * THREADS))
    assert writer.records_written == len(found)


def test_schemas_and_keys_are_not_mixed_up_by_their_caches():
    def parse(thread):
        for number in range(300):
            key = f"key {(number * (thread + 1)) % 200}"
            features = {key: tfrio.FixedLenFeature([], "int64")}
            record = tfrio.encode_example({key: number})
            assert tfrio.parse_single_example(record, features) == {key: number}
            assert list(tfrio.decode_example(record)) == [key]
            with pytest.raises(tfrio.ParseError, match=key):
                tfrio.parse_example([b""], features)

    on_all_threads(parse)


def test_lists_and_dicts_may_change_while_they_are_used():
    words, records = [b"0" * 100] * 50, [payload(0)] * 50
    values = {"words": words}

    def change_or_use(thread):
        for turn in range(1500):
            if thread % 2:
                # Each change frees objects that only the container held.
                words[:] = [b"%d" % (turn % 10) * 100 for _ in range(1 + turn % 50)]
                records[:] = [payload(turn)] * (1 + turn % 50)
                values[f"other {thread}"] = [turn]
                del values[f"other {thread}"]
            else:
                (word,) = set(tfrio.decode_example(tfrio.encode_example(values))["words"])
                assert word == word[:1] * 100
                assert len(set(tfrio.parse_example(records, FEATURES)["id"])) == 1

    on_all_threads(change_or_use)


@pytest.mark.parametrize("shuffle", [False, True])
def test_strings_that_workers_made_are_freed_as_the_caller_drops_them(tmp_path, shuffle):
    with tfrio.TFRecordWriter(tmp_path / "a") as writer:
        writer.write_batch({"image": [bytes(100_000)] * 1500})
    features = {"image": tfrio.FixedLenFeature([], "string")}
    loader = tfrio.Loader(tmp_path / "a", features, 8, shuffle=shuffle, threads=THREADS)
    tracemalloc.start()
    try:
        assert sum(len(batch["image"]) for batch in loader) == 1500
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


def test_messages_are_shared_while_their_arguments_change():
    messages = [proto.Int64List(value=[number]) for number in range(300)]
    steps, entries = [], {}

    def change_or_use(thread):
        for number, message in enumerate(messages):
            feature = proto.Feature(int64_list=message)
            steps[:] = [feature] * (1 + number % 5)
            entries[str(thread)] = proto.FeatureList(feature=steps)
            proto.FeatureLists(feature_list=entries).SerializeToString()
            del entries[str(thread)]
        return [message.value for message in messages]

    for seen in on_all_threads(change_or_use):
        assert list(map(list, seen)) == [[number] for number in range(300)]
