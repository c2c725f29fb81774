import gc
import io
import json
import os
import pickle
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfrio
from streams import COMPRESS, Trickle, flipped
from support import CORPUS, frame, needs_corpus, run_python, without_asan

FEATURES = {"id": tfrio.FixedLenFeature([], "int64")}
threaded = pytest.mark.parametrize("threads", [1, 2, 5])


def examples(ids, padding=100):
    return [tfrio.encode_example({"id": i, "pad": bytes(padding)}) for i in ids]


def ids_of(batches):
    return [batch["id"].tolist() for batch in batches]


def batched(ids, size):
    return [list(ids[start : start + size]) for start in range(0, len(ids), size)]


@pytest.fixture
def mixed(tmp_path):
    """A folder with the ids 0 to 9999, in empty, tiny and large files of every compression."""
    parts = np.split(np.arange(10_000), [0, 1, 4, 4, 6000, 9999])
    for number, ids in enumerate(parts):
        compress = list(COMPRESS.values())[(number + 2) % 3]
        (tmp_path / str(number)).write_bytes(compress(frame(*examples(ids))))
    return tmp_path


@pytest.mark.slow
@threaded
def test_batches_run_across_files(mixed, threads):
    for size in (1, 7, 5000, 2**40):
        batches = list(tfrio.read_batches(mixed, FEATURES, size, threads=threads))
        assert ids_of(batches) == batched(range(10_000), size)
    batches = tfrio.read_batches(mixed, FEATURES, 3000, drop_remainder=True, threads=threads)
    assert ids_of(batches) == batched(range(9000), 3000)


def test_the_other_readers_agree(mixed):
    assert list(tfrio.tf_record_iterator(mixed, "")) == examples(range(10_000))
    assert [example["id"] for example in tfrio.read_examples(mixed, FEATURES)] == [*range(10_000)]
    assert [example["id"][0] for example in tfrio.read_examples(mixed)] == [*range(10_000)]
    assert tfrio.count_records(mixed) == tfrio.count_records(mixed, check_crc=False) == 10_000


def test_sequence_features():
    data = frame(*(tfrio.encode_sequence_example({"id": n}, {"s": [n] * n}) for n in (1, 2)))
    steps = {"s": tfrio.FixedLenSequenceFeature([], "int64")}
    [(context, lists, lengths)] = tfrio.read_batches(
        io.BytesIO(data), FEATURES, 2, sequence_features=steps
    )
    assert (context["id"].tolist(), lists["s"].tolist()) == ([1, 2], [[1, 0], [2, 2]])
    assert lengths["s"].tolist() == [1, 2]
    singles = tfrio.read_examples(io.BytesIO(data), sequence_features=steps)
    assert [lists["s"].tolist() for _, lists in singles] == [[1], [2, 2]]


@threaded
def test_damage_comes_after_the_whole_batches_before_it(tmp_path, threads):
    offset = len(frame(*examples(range(25, 50))))
    (tmp_path / "a").write_bytes(frame(*examples(range(25))))
    (tmp_path / "b").write_bytes(flipped(frame(*examples(range(25, 99))), 8 * (offset + 20)))
    seen = []
    with pytest.raises(tfrio.DataLossError, match=f"record 25 at byte {offset}") as caught:
        seen.extend(tfrio.read_batches(tmp_path, FEATURES, 8, threads=threads))
    assert ids_of(seen) == batched(range(48), 8)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.path, error.record, error.offset) == (str(tmp_path / "b"), 25, offset)
    assert str(error) == str(caught.value)

    def note(damage):
        calls.append((damage.start, threading.current_thread(), len(seen)))

    calls, seen = [], []
    seen.extend(tfrio.read_batches(tmp_path, FEATURES, 8, threads=threads, on_damage=note))
    assert ids_of(seen) == batched([*range(50), *range(51, 99)], 8)
    assert calls == [(offset, threading.current_thread(), 6)]


@pytest.mark.parametrize(
    "read",
    [
        lambda paths: tfrio.read_examples(paths, FEATURES),
        lambda paths: tfrio.read_batches(paths, FEATURES, 4, threads=1),
        lambda paths: tfrio.read_batches(paths, FEATURES, 4, threads=3, on_damage=print),
    ],
)
def test_a_parse_error_names_the_file_record_and_feature(tmp_path, read):
    (tmp_path / "a").write_bytes(frame(*examples(range(9))))
    wrong = tfrio.encode_example({"ids": 1})
    (tmp_path / "b").write_bytes(frame(*examples([9]), wrong, *examples(range(9)), wrong))
    with pytest.raises(tfrio.ParseError, match="'ids'") as caught:
        list(read(tmp_path))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.path, error.record, error.feature) == (str(tmp_path / "b"), 1, "id")


def test_a_record_that_is_no_example_is_located(tmp_path):
    (tmp_path / "a").write_bytes(frame(*examples([0]), b"\xff"))
    with pytest.raises(tfrio.ParseError) as caught:
        list(tfrio.read_examples(tmp_path))
    assert (caught.value.path, caught.value.record) == (str(tmp_path / "a"), 1)


@pytest.mark.parametrize(("depth", "accepted"), [(100, True), (101, False), (100_000, False)])
def test_groups_nest_at_most_100_deep(depth, accepted):
    stream = io.BytesIO(frame(b"\x7b" * depth + b"\x7c" * depth + examples([7])[0]))
    if accepted:
        assert ids_of(tfrio.read_batches(stream, FEATURES, 1)) == [[7]]
    else:
        with pytest.raises(tfrio.ParseError, match="nest"):
            list(tfrio.read_batches(stream, FEATURES, 1))


def test_without_checksums_a_flip_passes_but_a_cut_does_not():
    data = flipped(frame(b"a", b"b"), 8 * 12 + 1)
    assert list(tfrio.read_records(io.BytesIO(data), check_crc=False)) == [b"c", b"b"]
    with pytest.raises(tfrio.DataLossError):
        tfrio.count_records(io.BytesIO(data))
    with pytest.raises(tfrio.DataLossError, match="truncated"):
        tfrio.count_records(io.BytesIO(data[:-1]), check_crc=False)


@pytest.mark.slow
@threaded
@pytest.mark.parametrize("keep", [0, 0.5, 0.50001])
def test_a_file_that_shrinks_while_it_is_read(tmp_path, threads, keep):
    record = frame(*examples([1], padding=10_000))
    (tmp_path / "a").write_bytes(record * 6000)
    batches = tfrio.read_batches(tmp_path, FEATURES, 10, threads=threads)
    next(batches)
    os.truncate(tmp_path / "a", int(keep * 6000 * len(record)))
    with pytest.raises(tfrio.DataLossError):
        list(batches)


@threaded
def test_a_source_that_fails_mid_read(threads):
    stream, seen = Trickle(frame(*examples(range(100))), 999, TimeoutError("silent")), []
    with pytest.raises(TimeoutError, match="silent"):
        seen.extend(tfrio.read_batches(stream, FEATURES, 8, threads=threads))
    assert ids_of(seen) == batched(range(96), 8)


@threaded
def test_a_file_that_vanishes_before_its_turn(tmp_path, threads):
    for name in "ab":
        (tmp_path / name).write_bytes(frame(*examples(range(4))))
    batches = tfrio.read_batches(tmp_path, FEATURES, 4, threads=threads)
    (tmp_path / "b").unlink()
    assert next(batches)["id"].tolist() == [0, 1, 2, 3]
    with pytest.raises(FileNotFoundError):
        next(batches)


@pytest.mark.slow
@threaded
def test_stopping_early_leaves_no_thread_or_file(mixed, threads):
    gc.collect()
    before = set(threading.enumerate()), len(os.listdir("/dev/fd"))
    for reader in (
        lambda: tfrio.read_batches(mixed, FEATURES, 8, threads=threads),
        lambda: tfrio.read_records(mixed),
    ):
        for _ in reader():
            assert threads > 1 or set(threading.enumerate()) == before[0]
            break
        assert (set(threading.enumerate()), len(os.listdir("/dev/fd"))) == before


def test_an_iterator_refuses_a_second_thread_and_loses_nothing():
    class Slow(Trickle):
        def read(self, size):
            with ThreadPoolExecutor(1) as pool:
                refusals.append(str(pool.submit(next, records).exception()))
            return super().read(size)

    refusals = []
    records = tfrio.read_records(Slow(frame(b"a", b"b"), 17))
    assert list(records) == [b"a", b"b"]
    assert set(refusals) == {"this iterator is already running"}


@pytest.mark.slow
@without_asan
def test_memory_does_not_grow_with_the_file(tmp_path):
    block = frame(*examples(range(1000), padding=1000))
    for name, data in [("plain", block), ("gzip", COMPRESS["GZIP"](block))]:
        for size in (15, 150):
            with (tmp_path / f"{name}-{size}").open("wb") as file:
                file.writelines([data] * size)
    script = """
        import re, sys
        import tfrio
        for size in (15, 150):
            paths = f"{sys.argv[1]}/*-{size}"
            sum(1 for _ in tfrio.read_batches(paths, {"id": tfrio.VarLenFeature("int64")}, 256))
            sum(1 for _ in tfrio.read_records(paths))
            print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """
    small, large = map(int, run_python(script, tmp_path).split())
    assert large - small < 16 << 10


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"batch_size": 0}, ValueError),
        ({"batch_size": 1.5}, TypeError),
        ({"threads": 0}, ValueError),
        ({"on_damage": "skip"}, TypeError),
        ({"max_record_size": -1}, ValueError),
    ],
)
def test_wrong_arguments_fail_at_the_call(arguments, error):
    with pytest.raises(error, match=next(iter(arguments))):
        tfrio.read_batches(io.BytesIO(), FEATURES, **{"batch_size": 1, **arguments})


@needs_corpus
def test_real_files_give_their_digests():
    digests = runpy.run_path(str(CORPUS / "digest.py"))
    decoders = {
        "example": tfrio.read_examples,
        "sequence_example": lambda path: map(
            tfrio.decode_sequence_example, tfrio.read_records(path)
        ),
    }
    entries = json.loads((CORPUS / "manifest.json").read_text())
    entries = [entry for entry in entries if "records_sha256" in entry]
    assert len(entries) > 20
    for entry in entries:
        path = CORPUS / entry["file"]
        assert tfrio.verify(path) == (entry["records"], []), path
        assert digests["records_digest"](tfrio.read_records(path)) == entry["records_sha256"], path
        if entry.get("values_sha256"):
            values = decoders[entry["payload"]](path)
            assert digests["values_digest"](values) == entry["values_sha256"], path
