"""Values that would change on their way."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import tfrio
from tfrio import RawFeature, ShapedFeature, VarLenFeature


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
