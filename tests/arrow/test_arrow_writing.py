import io
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrio
import tfrio.arrow


def records_of(data):
    buffer = io.BytesIO()
    tfrio.arrow.write(data, buffer)
    buffer.seek(0)
    return list(tfrio.read_records(buffer))


def examples(values):
    return [tfrio.encode_example({"a": value}) for value in values]


NUMBERS = [0, 1, None, 3]
WORDS = ["skipped", "é", None, "a string too long to lie inside a view"]
LISTS = [[0], [1, 2], None, [3]]


@pytest.mark.parametrize(
    "array",
    [
        *(pa.array(NUMBERS, name) for name in ["int8", "uint16", "int32", "uint64", "float64"]),
        pa.array(np.array([0, 0.5, 2], np.float16)),
        pa.array([True, False, None, True]),
        *(
            pa.array(WORDS, type())
            for type in [pa.string, pa.large_string, pa.string_view, pa.binary, pa.binary_view]
        ),
        pa.array([b"ab", b"cd", None], pa.binary(2)),
        pa.array(WORDS).dictionary_encode(),
        pa.array(WORDS).dictionary_encode(null_encoding="encode"),
        pa.RunEndEncodedArray.from_arrays([2, 3, 5], [7, None, 8]),
        pa.nulls(3),
        *(
            pa.array(LISTS, type(pa.int32()))
            for type in [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]
        ),
        pa.array([["a"], ["b", "c"], None], pa.list_(pa.dictionary(pa.int8(), pa.string()))),
        pa.array([[1, 2], [3, 4], None, [5, 6]], pa.list_(pa.float32(), 2)),
        pa.array([[[0], [0]], [[1], [2]], None], pa.list_(pa.list_(pa.int64(), 1), 2)),
        pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(12).reshape(3, 2, 2)),
    ],
    ids=lambda array: str(array.type),
)
def test_every_layout_is_written_as_its_values(array):
    for part in (array, array[1:], array[:2], array[2:3]):
        assert records_of(pa.table({"a": part})) == examples(part.to_pylist())


@pytest.mark.parametrize("type", [pa.list_, pa.large_list])
@pytest.mark.parametrize("rows", [[[1], [2], [3]], [[1], [], [2, 3]], [[1], [2, 3], [], [4]]])
def test_lists_with_as_many_values_as_rows_keep_their_lengths(type, rows):
    array = pa.array(rows, type(pa.int64()))
    for part in (array, array[1:], array[:2]):
        expected = examples(np.array(row, np.int64) for row in part.to_pylist())
        assert records_of(pa.table({"a": part})) == expected


def test_what_lies_under_a_null_is_not_written():
    mask = pa.array([False, True, False])
    lists = pa.ListArray.from_arrays([0, 1, 3, 4], [1, None, 3, 4], mask=mask)
    assert records_of(pa.table({"a": lists})) == examples([[1], None, [4]])
    huge = pa.array(np.array([1, 2**64 - 1, 2], np.uint64), mask=np.array([False, True, False]))
    assert records_of(pa.table({"a": huge})) == examples([1, None, 2])


def test_a_permuted_tensor_is_refused():
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(
        np.arange(12).reshape(2, 3, 2).transpose(0, 2, 1)
    )
    with pytest.raises(TypeError, match="column 'a'"):
        records_of(pa.table({"a": tensors}))


INTEGERS = st.integers(-(2**63), 2**63 - 1)
FLOATS = st.floats(width=32, allow_nan=False)
COLUMNS = {
    "int": (pa.int64(), INTEGERS),
    "float": (pa.float32(), FLOATS),
    "text": (pa.string(), st.text(max_size=4)),
    "floats": (pa.list_(pa.float32()), st.lists(FLOATS, max_size=3)),
    "blobs": (pa.large_list(pa.binary()), st.lists(st.binary(max_size=3), max_size=3)),
    "steps": (pa.list_(pa.list_(pa.int64())), st.lists(st.lists(INTEGERS, max_size=2), max_size=3)),
    "pairs": (
        pa.list_(pa.list_(pa.string(), 2)),
        st.lists(st.lists(st.text(max_size=2), min_size=2, max_size=2), max_size=2),
    ),
}
ROWS = st.fixed_dictionaries({name: st.none() | values for name, (_, values) in COLUMNS.items()})


@pytest.mark.slow
@given(st.lists(ROWS, max_size=12), st.integers(0, 3), st.integers(1, 5))
def test_round_trip(rows, start, batch_size):
    schema = pa.schema({name: type for name, (type, _) in COLUMNS.items()})
    buffer = io.BytesIO()
    count = tfrio.arrow.write(pa.Table.from_pylist(rows, schema)[start:], buffer)
    buffer.seek(0)
    table = tfrio.arrow.read(buffer, schema, batch_size=batch_size).read_all()
    table.validate(full=True)
    assert (count, table.to_pylist()) == (len(rows[start:]), rows[start:])


def test_a_list_of_lists_makes_sequence_examples():
    table = pa.table({"id": [1], "steps": [[[1.0, 2.0], [3.0]]]})
    expected = tfrio.encode_sequence_example({"id": 1}, {"steps": [[1.0, 2.0], [3.0]]})
    assert records_of(table) == [expected]


@pytest.mark.parametrize(
    "type",
    [
        pa.timestamp("us"),
        pa.date32(),
        pa.decimal128(5, 2),
        pa.struct({"x": pa.int64()}),
        pa.map_(pa.string(), pa.int64()),
        pa.list_(pa.duration("s")),
        pa.list_(pa.list_(pa.list_(pa.int64()))),
    ],
    ids=str,
)
def test_a_type_with_no_form_is_refused_by_name(tmp_path, type):
    with pytest.raises(TypeError, match="column 'odd' has type"):
        tfrio.arrow.write(pa.table({"id": [1], "odd": pa.nulls(1, type)}), tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array([[1]] * 9000 + [[1, None]]), "column 'a' has a null inside the list of row 9000"),
        (pa.array([[[1], [2]], None, [[3], None]]), "row 2"),
        (pa.array([0] * 9000 + [2**63], pa.uint64()), "'a'"),
        (pa.array([1e300]), "'a'"),
    ],
    ids=["null value", "null step", "beyond int64", "beyond float32"],
)
def test_a_bad_value_leaves_the_earlier_file(tmp_path, column, message):
    path = tmp_path / "out"
    path.write_bytes(b"earlier")
    with pytest.raises(ValueError, match=message):
        tfrio.arrow.write(pa.table({"a": column}), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_rows_with_no_columns_are_empty_records():
    assert records_of(pa.table({"a": [1, 2]}).select([])) == examples([None, None])


def test_other_refusals():
    with pytest.raises(ValueError, match="2 columns are named 'a'"):
        records_of(pa.table([[1], [2]], names=["a", "a"]))
    with pytest.raises(TypeError, match="not dict"):
        records_of({"a": [1]})


def test_shards_and_compression(tmp_path):
    table = pa.table({"id": range(10)})
    assert tfrio.arrow.write(table.to_batches()[0], tmp_path / "a", "GZIP", shards=3) == 10
    assert tfrio.arrow.read(tmp_path / "a@3").read_all().sort_by("id") == table
    assert (tmp_path / "a-00000-of-00003").read_bytes().startswith(b"\x1f\x8b")
    tfrio.arrow.write(table.to_reader(3), tmp_path / "b", max_records=6, index=True)
    assert tfrio.arrow.read(tmp_path / "b@2").read_all() == table
    assert (tmp_path / "b-00001-of-00002.index").exists()


def test_a_failing_reader_keeps_its_error_and_leaves_no_shard(tmp_path):
    batch = pa.record_batch({"id": [1]})

    def batches():
        yield batch
        raise KeyError("the source failed")

    reader = pa.RecordBatchReader.from_batches(batch.schema, batches())
    with pytest.raises(KeyError, match="the source failed"):
        tfrio.arrow.write(reader, tmp_path / "out", shards=2)
    assert not list(tmp_path.iterdir())


def test_strings_take_no_python_objects(tmp_path):
    words = [f"word {i}" for i in range(50_000)]
    table = pa.table({"words": [words]})
    schema = pa.schema({"words": pa.large_list(pa.large_string())})

    def round_trip():
        tfrio.arrow.write(table, tmp_path / "out")
        return tfrio.arrow.read(tmp_path / "out", schema).read_all()

    assert round_trip()["words"].to_pylist() == [words]
    tracemalloc.start()
    try:
        round_trip()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # A list of `bytes` would take over 50 bytes a word.
    assert peak < 40 * len(words)
