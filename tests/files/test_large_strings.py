"""Records that are large enough to be read straight into `bytes` objects."""

import random
import sys
import tracemalloc

import pytest

import tfrio
from support import frame
from tfrio import FixedLenFeature, FixedLenSequenceFeature, RaggedFeature
from wire import example, feature_lists, field, ints, strings

pytestmark = pytest.mark.parametrize("threads", [1, 3])

STRING = FixedLenFeature([], "string")
SIZES = {
    "one large": [[90_000], [7, 200_000, 0, 1], [200_000, 9_000]],
    "several large": [[60_000, 60_000, 60_000], [0, 70_000, 70_000]],
    "mixed": [[150_000], [], [5], [60_000, 60_000], [1, 90_000, 40_000], [300_000, 2]],
}


def random_rows(sizes, count=60):
    rng = random.Random(0)
    return [[rng.randbytes(size) for size in rng.choice(sizes)] for _ in range(count)]


def file_of(tmp_path, records):
    path = tmp_path / "large.tfrecord"
    path.write_bytes(frame(*records))
    return path


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
def test_strings_come_whole_however_they_share_a_record(tmp_path, threads, sizes, batch_size):
    rows = random_rows(sizes)
    records = [
        example(before=strings(b"%d" % i), x=strings(*row), after=ints(i))
        for i, row in enumerate(rows)
    ]
    features = {
        "before": STRING,
        "x": RaggedFeature("string"),
        "again": RaggedFeature("string", value_key="x"),
        "absent": FixedLenFeature([], "string", b"default"),
        "after": FixedLenFeature([], "int64"),
    }
    path = file_of(tmp_path, records)
    batches = list(tfrio.read_batches(path, features, batch_size, threads=threads))
    for name in ("x", "again"):
        assert [row for batch in batches for row in batch[name].to_list()] == rows
    others = [
        row for b in batches for row in zip(b["before"], b["absent"], b["after"], strict=True)
    ]
    assert others == [(b"%d" % i, b"default", i) for i in range(len(rows))]


def test_a_string_that_was_cut_down_is_an_ordinary_object(tmp_path, threads):
    number = b"0" * 100_000 + b"1.5"
    path = file_of(tmp_path, [example(x=strings(number), y=strings(b"7" * 999))] * 9)
    (batch,) = tfrio.read_batches(path, {"x": STRING}, 9, threads=threads)
    for value in batch["x"]:
        assert (hash(value), sys.getsizeof(value)) == (hash(number), sys.getsizeof(number))
        assert float(value) == 1.5  # This reads up to the terminating NUL.


def test_steps_and_features_in_pieces(tmp_path, threads):
    rows = random_rows([[3, 150_000, 4]], 12)
    steps = {"x": FixedLenSequenceFeature([], "string")}
    path = file_of(tmp_path, [feature_lists(x=map(strings, row)) for row in rows])
    batches = tfrio.read_batches(path, {}, 4, sequence_features=steps, threads=threads)
    assert [row for _, lists, _ in batches for row in lists["x"].tolist()] == rows

    in_pieces = [b"".join(field(1, field(1, value)) for value in row) for row in rows]
    path = file_of(tmp_path, [example(x=feature) for feature in in_pieces])
    batches = tfrio.read_batches(path, {"x": FixedLenFeature([3], "string")}, 4, threads=threads)
    assert [row for batch in batches for row in batch["x"].tolist()] == rows


def test_the_batches_before_a_record_that_does_not_fit_are_whole(tmp_path, threads):
    rows = random_rows([[70_000]], 9)
    rows[7].append(b"one too many")
    path = file_of(tmp_path, [example(x=strings(*row)) for row in rows])
    batches = tfrio.read_batches(path, {"x": FixedLenFeature([1], "string")}, 2, threads=threads)
    assert [row for _ in range(3) for row in next(batches)["x"].tolist()] == rows[:6]
    with pytest.raises(tfrio.ParseError, match="expected 1 value, found 2"):
        next(batches)


@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
def test_objects_that_were_never_handed_out_are_freed(tmp_path, threads, sizes):
    path = file_of(tmp_path, [example(x=strings(*row)) for row in random_rows(sizes)])
    features = {"x": RaggedFeature("string")}
    next(tfrio.read_batches(path, features, 1))
    tracemalloc.start()
    try:
        for _ in range(10):
            next(tfrio.read_batches(path, features, 5, threads=threads))
        assert tracemalloc.get_traced_memory()[0] < 60_000
    finally:
        tracemalloc.stop()
