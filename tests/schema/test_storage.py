import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrio
from conformance import CASES, build_feature, call, describe_tensors
from tfrio import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    Ragged,
    RaggedFeature,
    RawFeature,
    ShapedFeature,
    Sparse,
    SparseFeature,
    VarLenFeature,
)
from wire import example, floats, ints, strings

GRID = np.arange(6).reshape(2, 3)
BY_LENGTHS = RaggedFeature("int64", partitions=[RaggedFeature.RowLengths("p")])
BY_IDS = RaggedFeature("int64", partitions=[RaggedFeature.ValueRowIds("p")])
IN_PAIRS = RaggedFeature("int64", partitions=[RaggedFeature.UniformRowLength(2)])
SPARSE = SparseFeature("i", "v", "float32", 5)


@pytest.fixture(scope="module")
def write_batch(tmp_path_factory):
    path = tmp_path_factory.mktemp("storage") / "data"

    def write(columns, features):
        with tfrio.TFRecordWriter(path, features=features) as writer:
            writer.write_batch(columns)
        return list(tfrio.read_records(path))

    return write


STORED = [
    (FixedLenFeature([], "float32"), 1, example(a=floats(1))),
    (FixedLenFeature([], "float64"), 2**70, example(a=floats(2.0**70))),
    (FixedLenFeature([2, 3], "uint8"), GRID, example(a=ints(*range(6)))),
    (FixedLenFeature([2, 3], "uint8"), np.arange(6), example(a=ints(*range(6)))),
    (
        FixedLenFeature([2], "string"),
        ["é", bytearray(b"\0")],
        example(a=strings("é".encode(), b"\0")),
    ),
    (VarLenFeature("int64"), [], example(a=ints())),
    (VarLenFeature("float32"), [], example(a=floats())),
    (VarLenFeature("string"), [], example(a=strings())),
    (VarLenFeature("int64"), Sparse([[0], [1]], [7, 8], [2]), example(a=ints(7, 8))),
    (FixedLenSequenceFeature([3], "int8", True), GRID, example(a=ints(*range(6)))),
    (RaggedFeature("float32", "v"), np.arange(2), example(v=floats(0, 1))),
    (BY_LENGTHS, [[1, 2], [], [3]], example(a=ints(1, 2, 3), p=ints(2, 0, 1))),
    (BY_IDS, GRID, example(a=ints(*range(6)), p=ints(0, 0, 0, 1, 1, 1))),
    (IN_PAIRS, GRID.T, example(a=ints(0, 3, 1, 4, 2, 5))),
    (SPARSE, Sparse([[1], [4]], [7, 8], [5]), example(i=ints(1, 4), v=floats(7, 8))),
    (RawFeature([3, -1], "uint8"), GRID.T, example(a=strings(b"\0\3\1\4\2\5"))),
    (RawFeature([1], "int16"), np.array([1], ">i2"), example(a=strings(b"\1\0"))),
    (RawFeature([-1], "int16"), b"\1\0", example(a=strings(b"\1\0"))),
    (RawFeature([2], "uint64"), [2**64 - 1, 0], example(a=strings(b"\xff" * 8 + bytes(8)))),
    (ShapedFeature("float32"), 1.5, example(a=floats(1.5), a_shape=ints())),
    (ShapedFeature("string"), [["x"]], example(a=strings(b"x"), a_shape=ints(1, 1))),
    (ShapedFeature("int8", True, "s"), GRID, example(a=strings(bytes(range(6))), s=ints(2, 3))),
    (ShapedFeature("int8", True), GRID[:0], example(a=strings(b""), a_shape=ints(0, 3))),
]


def contents(record):
    return {
        key: (array.dtype, array.tolist()) for key, array in tfrio.decode_example(record).items()
    }


@pytest.mark.parametrize(("spec", "value", "expected"), STORED, ids=range(len(STORED)))
def test_a_value_is_stored_as_its_spec_says(write_batch, spec, value, expected):
    record = tfrio.encode_example({"a": value}, {"a": spec})
    assert contents(record) == contents(expected)
    assert write_batch({"a": [value, value]}, {"a": spec}) == [record, record]
    if isinstance(value, np.ndarray):
        assert write_batch({"a": np.stack([value, value])}, {"a": spec}) == [record, record]


# A spec, a value that fits it, one that does not, and the error.
REFUSED = [
    (FixedLenFeature([], "int64"), 1, 1.5, TypeError, "expected int64 values, found float"),
    (FixedLenFeature([], "int64"), 1, "1", TypeError, "found str"),
    (FixedLenFeature([], "int64"), 1, 2**64, ValueError, "does not fit"),
    (FixedLenFeature([], "int64"), 1, None, ValueError, "requires a value"),
    (FixedLenFeature([], "string"), "a", 1, TypeError, "expected string values, found int"),
    (FixedLenFeature([], "uint8"), 1, -1, ValueError, "-1 does not fit in uint8"),
    (FixedLenFeature([], "bool"), 1, 2, ValueError, "2 does not fit in bool"),
    (FixedLenFeature([], "float16"), 1, 1e5, ValueError, "too large for float16"),
    (FixedLenFeature([2, 3], "int64"), GRID, GRID.T, ValueError, r"\[2, 3\], found \[3, 2\]"),
    (FixedLenFeature([3], "int64"), [1, 2, 3], [[1], [2, 3]], ValueError, "rectangular"),
    (FixedLenSequenceFeature([2], "int64", True), [], [1, 2, 3], ValueError, "expected shape"),
    (VarLenFeature("int64"), [], np.ma.masked_array([1], [True]), ValueError, "masked"),
    (VarLenFeature("int64"), [], Sparse([[1]], [7], [2]), ValueError, "use SparseFeature"),
    (FixedLenFeature([1], "int64"), [1], np.ma.masked_array([1], [True]), ValueError, "masked"),
    (RawFeature([2], "int16"), bytes(4), bytes(5), ValueError, "whole number"),
    (RawFeature([2], "int16"), bytes(4), bytes(6), ValueError, "expected shape"),
    (RawFeature([1], "uint8"), [1], np.ones(1), TypeError, "found float64"),
    (BY_LENGTHS, [[1]], [1], ValueError, "2 axes"),
    (BY_LENGTHS, [[1]], [[[1]]], ValueError, "2 axes"),
    (BY_IDS, [[], [1]], [[1], []], ValueError, "empty last row"),
    (IN_PAIRS, [[1, 2]], [[1], [2]], ValueError, "length 2, found 1"),
    (SPARSE, None, [1.0], TypeError, "expected a Sparse"),
    (SPARSE, None, Sparse([[5]], [1], [6]), ValueError, "dense shape"),
]


@pytest.mark.parametrize(
    ("spec", "good", "bad", "error", "reason"), REFUSED, ids=range(len(REFUSED))
)
def test_a_value_that_does_not_fit_is_refused(write_batch, spec, good, bad, error, reason):
    with pytest.raises(error, match=f"^feature 'a': .*{reason}"):
        tfrio.encode_example({"a": bad}, {"a": spec})
    with pytest.raises(error, match=f"^record 1: feature 'a': .*{reason}"):
        write_batch({"a": [good, bad]}, {"a": spec})


@pytest.mark.parametrize("column", [1, "ab", b"ab", np.array(1), {"x": 1}, {1}])
def test_a_column_has_a_value_for_each_record(write_batch, column):
    with pytest.raises(TypeError, match="expected a column"):
        write_batch({"a": column}, {"a": VarLenFeature("int64")})


@pytest.mark.parametrize("features", [None, {"a": VarLenFeature("int64")}])
def test_columns_from_pandas_and_arrow(write_batch, features):
    rows = [[5, 6], [7, 8]]
    for column in (pd.DataFrame(rows), pd.Series(rows, index=[1, 0]), pa.array(rows)):
        assert write_batch({"a": column}, features) == [example(a=ints(*row)) for row in rows]
    for column in (pd.Series([2**60 + 1, None], dtype="Int64"), pa.array([2**60 + 1, None])):
        assert write_batch({"a": column}, features) == [example(a=ints(2**60 + 1)), example()]


def test_a_name_outside_the_schema_is_refused():
    with pytest.raises(ValueError, match="'lable' is not in the schema, which has 'label'"):
        tfrio.encode_example({"lable": 1}, {"label": FixedLenFeature([], "int64")})


def test_an_optional_feature_may_be_left_out(write_batch):
    features = {"a": FixedLenFeature([], "int64", 9), "b": BY_LENGTHS, "c": VarLenFeature("int64")}
    records = write_batch({"a": [None, 1], "b": [[[2]], None]}, features)
    assert [sorted(tfrio.decode_example(record)) for record in records] == [["b", "p"], ["a"]]


def test_features_that_share_a_key_must_agree_on_it(write_batch):
    features = {"a": BY_LENGTHS, "b": BY_LENGTHS}
    (record,) = write_batch({"a": [[[1], []]], "b": [[[2], []]]}, features)
    assert tfrio.parse_single_example(record, features)["b"].to_list() == [[2], []]
    with pytest.raises(ValueError, match="different values under 'p'"):
        write_batch({"a": [[[1], []]], "b": [[[], [2]]]}, features)
    shaped = ShapedFeature("int64", shape_key="size")
    with pytest.raises(ValueError, match="different values under 'size'"):
        tfrio.encode_example({"a": GRID, "b": GRID.T}, {"a": shaped, "b": shaped})


KEYED = ["RowSplits", "RowLengths", "RowStarts", "RowLimits"]


@pytest.mark.slow
@given(
    st.lists(st.lists(st.lists(st.lists(st.integers(0, 9), max_size=2), max_size=2), max_size=2)),
    st.sampled_from(KEYED),
    st.sampled_from(KEYED),
)
def test_nested_lists_come_back_through_any_partitions(write_batch, rows, outer, inner):
    partitions = [getattr(RaggedFeature, outer)("o"), getattr(RaggedFeature, inner)("i")]
    features = {"a": RaggedFeature("int8", partitions=partitions)}
    assert tfrio.parse_example(write_batch({"a": rows}, features), features)["a"].to_list() == rows


def test_a_ragged_column_with_rows_of_one_length_fits_a_fixed_shape(write_batch):
    features = {"a": FixedLenFeature([2], "int64")}
    assert write_batch({"a": Ragged([1, 2], [[0, 2]])}, features) == [example(a=ints(1, 2))]
    with pytest.raises(ValueError, match="record 1"):
        write_batch({"a": Ragged([1, 2, 3], [[0, 2, 3]])}, features)


READABLE = [
    name
    for name, case in CASES.items()
    if name.startswith("random/") and "features" in case and not case.get("error")
]


@pytest.mark.slow
@pytest.mark.parametrize("name", READABLE)
def test_what_a_schema_reads_it_can_write(write_batch, name):
    features = {key: build_feature(spec) for key, spec in CASES[name]["features"].items()}
    parsed = call(CASES[name])
    if CASES[name]["op"] == "parse_example":
        serialized = write_batch(parsed, features)
    else:
        serialized = tfrio.encode_example(parsed, features)
    assert describe_tensors(tfrio.parse_example(serialized, features)) == CASES[name]["expect"]
