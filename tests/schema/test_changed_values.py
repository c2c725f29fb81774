"""Values that would change on their way, and what is said about it."""

import io
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tfrio
import tfrio.arrow
from tfrio import FixedLenFeature, Ragged, RaggedFeature, RawFeature, ShapedFeature, VarLenFeature

IDS = [123456789.0, 123456790.0, np.nan]


def warnings_of(write):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        write()
    return [str(warning.message) for warning in caught]


def warnings_of_batches(column, spec=None):
    with tfrio.TFRecordWriter(io.BytesIO(), features=spec and {"a": spec}) as writer:
        return warnings_of(lambda: [writer.write_batch({"a": column}) for _ in range(2)])


@pytest.mark.parametrize(
    ("spec", "column"),
    [
        (FixedLenFeature([], "float64"), [0.5, 0.1]),
        (VarLenFeature("float64"), [None, [0.1]]),
        (RaggedFeature("float64"), Ragged([0.1], [[0, 1]])),
        (ShapedFeature("float64"), np.full((1, 2, 2), 2**24 + 1)),
    ],
)
def test_a_float64_spec_warns_once_of_rounding(spec, column):
    (message,) = warnings_of_batches(column, spec)
    assert message.startswith("feature 'a': a FloatList holds float32, which changes its float64")
    assert warnings_of(lambda: tfrio.encode_example({"a": column[-1]}, {"a": spec})) == [message]


@pytest.mark.parametrize("spec", [None, VarLenFeature("float32")])
@pytest.mark.parametrize(
    "column",
    [
        IDS,
        [None, 123456789, np.nan],
        np.array(IDS),
        np.array([IDS]),
        pd.Series(IDS),
        pa.array([*IDS, None]),
        Ragged(IDS, [[0, 3]]),
    ],
)
def test_a_column_of_whole_numbers_warns_once_of_rounding(spec, column):
    (message,) = warnings_of_batches(column, spec)
    assert "feature 'a'" in message
    assert "whole numbers" in message


@pytest.mark.parametrize("features", [None, {"a": FixedLenFeature([], "float64")}])
def test_a_frame_with_a_gap_warns_once(features):
    frame = pd.DataFrame({"a": [123456789, None] * 9000})
    assert len(warnings_of(lambda: tfrio.arrow.write(frame, io.BytesIO(), features=features))) == 1


@pytest.mark.parametrize(
    ("spec", "column"),
    [
        (None, np.array([1.0, 2.0, 3.0, 4.0, 0.1, 123456789.0])),
        (None, np.array([1.0, 2.0**40, np.nan, np.inf, 1e30])),
        (None, [123456789, None]),
        (FixedLenFeature([], "float32"), [0.1]),
        (FixedLenFeature([], "float64"), [0.5, np.nan, np.inf]),
        (RawFeature([], "float64"), np.array([0.1, *IDS])),
    ],
)
def test_nothing_is_said_of_rounding_that_is_expected_or_absent(spec, column):
    assert warnings_of_batches(column, spec) == []


@pytest.mark.parametrize("spec", [None, VarLenFeature("float32"), ShapedFeature("int64", raw=True)])
def test_a_mask_is_seen_at_any_depth(spec):
    masked = np.ma.masked_array([1, 2], [False, True])
    boxed = np.empty(1, object)
    boxed[0] = masked
    among_others = [[1, 2], masked], [masked.data, masked], [*range(99), np.ma.array(1, mask=True)]
    for value in ([[masked]], ([(masked,)],), [list(masked)], boxed, *among_others):
        with pytest.raises(ValueError, match="feature 'a': masked"):
            tfrio.encode_example({"a": value}, spec and {"a": spec})


@pytest.mark.parametrize("spec", [None, VarLenFeature("float32"), VarLenFeature("string")])
def test_a_value_that_holds_itself_is_refused(spec):
    rows, boxes = [], np.empty(2, object)
    rows += [rows] * 1000
    boxes[0] = boxes[1] = boxes
    for value in (rows, boxes, [[1, 2], boxes]):
        with pytest.raises(ValueError, match=r"nested too deeply|different lengths"):
            tfrio.encode_example({"a": value}, spec and {"a": spec})


@pytest.mark.parametrize("count", [1, 100])
def test_numbers_of_several_types_keep_their_values(count):
    features = {"a": RawFeature([-1], "uint64")}
    wanted = np.array([1, 2**64 - 1] * count, np.uint64)
    for pair in ([1, 2**64 - 1], [np.int8(1), wanted[1]], [np.array([1]), wanted[1:2]]):
        record = tfrio.encode_example({"a": pair * count}, features)
        assert record == tfrio.encode_example({"a": wanted.tobytes()})
    record = tfrio.encode_example({"a": [2**40, np.uint8(1)] * count}, features)
    assert tfrio.parse_single_example(record, features)["a"].tolist() == [2**40, 1] * count
    with pytest.raises(TypeError, match="found float"):
        tfrio.encode_example({"a": [1] * count + [1.0]}, features)


def test_a_large_integer_beside_numpys_boolean_is_named():
    with pytest.raises(ValueError, match=f"feature 'a': {2**63} does not fit in int64"):
        tfrio.encode_example({"a": [2**63, np.True_]}, {"a": VarLenFeature("int64")})


@pytest.mark.parametrize("odd", [[7] * 1000, np.full(1000, 7), pd.Series([7] * 1000)])
def test_one_odd_row_does_not_turn_arrays_into_pythons_numbers(odd):
    rows = np.full((1000, 1000), 0.5, np.float32)
    tracemalloc.start()
    record = tfrio.encode_example({"a": [odd, *rows[1:]]}, {"a": RawFeature([-1, 1000], "float32")})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    rows[0] = 7
    assert record == tfrio.encode_example({"a": rows.tobytes()})
    # A Python float and the pointer to it take eight times as much as a float32.
    assert peak < 6 * rows.nbytes


def test_a_list_that_holds_itself_beside_an_array_is_refused():
    rows = [np.zeros(3)]
    rows += [rows, rows]
    with pytest.raises(ValueError, match="nested too deeply"):
        tfrio.encode_example({"a": rows}, {"a": VarLenFeature("float32")})


def test_each_call_of_encode_example_warns_for_itself():
    features = {"a": FixedLenFeature([], "float64")}
    for _ in range(2):
        assert len(warnings_of(lambda: tfrio.encode_example({"a": 0.1}, features))) == 1


@pytest.mark.parametrize(
    "spec",
    [RawFeature([-1], "float32"), RawFeature([-1, 2], "uint8"), ShapedFeature("uint8", True)],
)
def test_a_serialized_tensor_is_not_taken_for_raw_values(spec):
    tensor = tfrio.serialize_tensor(np.ones((1, 200), np.float32))
    assert len(tensor) % 4 == 0
    record = tfrio.encode_example({"a": tensor, "a_shape": [800]})
    with pytest.raises(tfrio.ParseError, match=r"feature 'a'.*call parse_tensor"):
        tfrio.parse_example([record], {"a": spec})
    as_bytes = tfrio.parse_single_example(record, {"a": RawFeature([-1], "uint8")})
    assert as_bytes["a"].tobytes() == tensor


def test_any_buffer_is_its_bytes_under_a_string_spec():
    record = tfrio.encode_example({"a": [np.int16([1]).data]}, {"a": VarLenFeature("string")})
    assert record == tfrio.encode_example({"a": b"\1\0"})
