"""A reader holds on to a few of its strings, so that their heap is not given back each batch."""

import ctypes
import random
import tracemalloc

import pytest

import tfrio

FEATURES = {"text": tfrio.FixedLenFeature([], "string")}


def write_strings(path, sizes):
    strings = [
        random.Random(i).randbytes(size).replace(b"\0", b"0") for i, size in enumerate(sizes)
    ]
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_batch({"text": strings})
    return strings


@pytest.fixture
def traced_bytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("size", [800, 5000, 150_000])
def test_strings_that_the_caller_keeps_stay_as_they_were(tmp_path, size, threads):
    strings = write_strings(tmp_path / "a", [size + i for i in range(3_000_000 // size)])
    batches = tfrio.read_batches(tmp_path / "a", FEATURES, batch_size=4, threads=threads)
    kept = [batch["text"][0] for batch in batches]
    assert kept == strings[::4]
    assert set(kept) == set(strings[::4])
    # C code relies on the zero byte after the contents.
    assert [ctypes.c_char_p(string).value for string in kept] == kept


def test_a_reader_holds_few_of_the_strings_that_the_caller_dropped(tmp_path, traced_bytes):
    write_strings(tmp_path / "a", [1000] * 20_000)
    batches = iter(tfrio.read_batches(tmp_path / "a", FEATURES, batch_size=100, threads=1))
    first = next(batches)
    before = traced_bytes()
    for _ in range(190):
        next(batches)
    assert traced_bytes() - before < 150_000
    assert len(first["text"]) == 100


def test_no_string_is_left_to_hold_the_heap_of_a_caller_that_kept_them_all(tmp_path, traced_bytes):
    write_strings(tmp_path / "a", [100_000] * 40)
    batches = iter(tfrio.read_batches(tmp_path / "a", FEATURES, batch_size=20, threads=1))
    before = traced_bytes()
    assert len(list(batches)) == 2
    assert traced_bytes() - before < 100_000


def test_a_source_keeps_no_huge_string(tmp_path, traced_bytes):
    write_strings(tmp_path / "a", [9 << 20])
    source = tfrio.Source(tmp_path / "a", FEATURES)
    before = traced_bytes()
    assert len(source[0]["text"]) == 9 << 20
    assert traced_bytes() - before < 1 << 20
