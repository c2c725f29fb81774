"""Writing feature lists by the schema that reads them."""

import io

import numpy as np
import pytest

import tfrio
from tfrio import FixedLenSequenceFeature, Ragged, RaggedFeature, RawFeature, VarLenFeature

LENGTHS = [RaggedFeature.RowLengths("n")]
DENSE = np.arange(24).reshape(2, 3, 4)
# Each spec's steps in two records.
CASES = {
    "rows": (FixedLenSequenceFeature([2, 2], "int8"), DENSE.reshape(2, 3, 2, 2)),
    "scalars": (FixedLenSequenceFeature([], "float64"), DENSE[..., 0] / 4),
    "strings": (FixedLenSequenceFeature([], "string"), np.array([[b"a"], [b"\0"]], object)),
    "raw": (RawFeature([-1, 2], "float16"), DENSE.reshape(2, 3, 2, 2)),
    "ragged": (RaggedFeature("float32"), Ragged([1, 2, 3], [[0, 3, 3], [0, 1, 1, 3]])),
    "uniform": (RaggedFeature("int64"), DENSE),
    "nested": (
        RaggedFeature("int64", partitions=LENGTHS),
        Ragged([1, 2], [[0, 1, 2], [0, 2, 2], [0, 0, 2]]),
    ),
    "images": (tfrio.ImageFeature((2, 2, 1)), DENSE.reshape(2, 3, 2, 2, 1)),
}


def listed(value):
    return value.to_list() if isinstance(value, Ragged) else value.tolist()


def encoded(steps, spec):
    return tfrio.encode_sequence_example(None, {"a": steps}, sequence_features={"a": spec})


def batch_records(columns, lists):
    file = io.BytesIO()
    with tfrio.TFRecordWriter(file, sequence_features=lists) as writer:
        writer.write_sequence_batch(None, columns)
    return list(tfrio.read_records(io.BytesIO(file.getvalue())))


@pytest.mark.parametrize("name", CASES)
def test_what_a_schema_reads_it_writes(name):
    spec, column = CASES[name]
    records = [encoded(steps, spec) for steps in column]
    _, read, _ = tfrio.parse_sequence_example(records, None, {"a": spec})
    assert listed(read["a"]) == listed(column)
    for same in (column, read["a"], list(column), listed(column)):
        assert batch_records({"a": same}, {"a": spec}) == records
    assert [encoded(listed(steps), spec) for steps in column] == records


def test_a_sparse_of_steps():
    record = encoded([[1], None, [2, 3]], VarLenFeature("int64"))
    _, read = tfrio.parse_single_sequence_example(record, None, {"a": VarLenFeature("int64")})
    assert read["a"].to_dense().tolist() == [[1, 0], [0, 0], [2, 3]]
    assert encoded(read["a"], VarLenFeature("int64")) == record


@pytest.mark.parametrize(
    ("steps", "error", "message"),
    [
        ([[1, 2], [3]], ValueError, r"step 1: expected shape \[2\], found \[1\]"),
        ([[1, 2], None], ValueError, "step 1: the schema requires a value"),
        (np.ones((2, 2)), TypeError, "step 0: expected int8 values"),
        (np.full((1, 2), 300), ValueError, "step 0: 300 does not fit in int8"),
        (7, TypeError, "expected a feature list with a value for each step"),
    ],
)
def test_a_step_that_does_not_fit_is_named(steps, error, message):
    spec = FixedLenSequenceFeature([2], "int8")
    with pytest.raises(error, match=f"^feature 'a': {message}"):
        encoded(steps, spec)
    with pytest.raises(error, match=f"^record 1: feature 'a': {message}"):
        batch_records({"a": [[], steps]}, {"a": spec})


def test_a_required_feature_list_cannot_be_left_out():
    lists = {"a": FixedLenSequenceFeature([], "int64")}
    with tfrio.TFRecordWriter(io.BytesIO(), sequence_features=lists) as writer:
        for write in (
            writer.write_example,
            lambda values: writer.write_sequence_example(values, {}),
        ):
            with pytest.raises(ValueError, match="'a': the schema requires a value"):
                write({"id": 1})
        with pytest.raises(ValueError, match="'b' is not in the schema"):
            writer.write_sequence_example(None, {"a": [1], "b": [1]})


def test_feature_lists_that_share_a_key_must_agree_on_it():
    lists = dict.fromkeys("ab", RaggedFeature("int64", partitions=LENGTHS))
    column = Ragged([1, 2], [[0, 1], [0, 2], [0, 0, 2]])
    (record,) = batch_records({"a": column, "b": [[[[], [3, 4]]]]}, lists)
    assert tfrio.decode_sequence_example(record)[1]["n"][0].tolist() == [0, 2]
    with pytest.raises(ValueError, match="different values under 'n'"):
        batch_records({"a": column, "b": [[[[3], [4]]]]}, lists)
