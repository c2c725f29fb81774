import contextlib
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tfrio
import tfrio.compat as tf
from support import require

CODES = {
    "float32": 1, "float64": 2, "int32": 3, "uint8": 4, "int16": 5, "int8": 6, "string": 7,
    "complex64": 8, "int64": 9, "bool": 10, "uint16": 17, "complex128": 18, "float16": 19,
    "uint32": 22, "uint64": 23,
}  # fmt: skip
NUMBERS = [name for name in CODES if name != "string"]


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def number(field, value):
    return varint(field << 3) + varint(value)


def delimited(field, body):
    return varint(field << 3 | 2) + varint(len(body)) + body


def message(dtype, shape, values=b""):
    dims = b"".join(delimited(2, number(1, size)) for size in shape)
    return number(1, CODES[dtype]) + delimited(2, dims) + values


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.int32(1), "0803 1200 2204 01000000"),
        (np.array([[1, 2]], ">i2"), "0805 1208 12020801 12020802 2204 01000200"),
        (np.zeros((0, 3), bool), "080a 1206 1200 12020803"),
        ([b"a\0", ""], "0807 1204 12020802 42026100 4200"),
        (np.array(["é"]), "0807 1204 12020801 4202c3a9"),
    ],
)
def test_known_bytes(array, expected):
    assert tfrio.serialize_tensor(array) == bytes.fromhex(expected)


@given(arrays.arrays(st.sampled_from(NUMBERS), arrays.array_shapes(min_dims=0, min_side=0)))
def test_numbers_round_trip_bit_for_bit(array):
    found = tfrio.parse_tensor(tfrio.serialize_tensor(array.T), array.dtype)
    assert (found.dtype, found.shape) == (array.dtype, array.T.shape)
    assert found.tobytes() == array.T.tobytes()
    assert found.flags.writeable and found.flags.aligned and found.flags.c_contiguous


@pytest.mark.parametrize("value", [b"", b"a\0\0", [[b"a", b"\0"], [b"", b"x" * 300]]])
def test_strings_round_trip(value):
    assert tfrio.parse_tensor(memoryview(tfrio.serialize_tensor(value)), bytes).tolist() == value


@pytest.mark.parametrize("value", [[1, b"a"], ["a", 1], None, np.zeros(1, "M8[s]"), [2**70]])
def test_what_is_no_tensor_is_refused(value):
    with pytest.raises(TypeError):
        tfrio.serialize_tensor(value)


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("int32", b"", [0, 0, 0]),
        ("int32", number(7, -1) + delimited(7, varint(2)), [-1, 2, 2]),
        ("uint8", delimited(7, bytes([1, 2, 3, 4])), [1, 2, 3]),
        ("int64", number(7, 5) + number(10, -(2**63)), [-(2**63)] * 3),
        ("uint64", number(17, 2**64 - 1), [2**64 - 1] * 3),
        ("bool", delimited(11, varint(0) + varint(256)), [False, True, True]),
        ("float16", number(13, 0x3C00), [1, 1, 1]),
        ("float32", b"\x2d" + struct.pack("<f", 1.5), [1.5] * 3),
        ("float64", delimited(6, struct.pack("<2d", 1, 2)), [1, 2, 2]),
        ("complex64", delimited(9, struct.pack("<3f", 1, 2, 3)), [1 + 2j] * 3),
        ("string", b"", [b""] * 3),
        ("string", delimited(8, b"a") + delimited(8, b"b"), [b"a", b"b", b"b"]),
        ("string", delimited(4, b"\1\0\2abc"), [b"a", b"", b"bc"]),
    ],
)
def test_other_encodings_of_values(dtype, values, expected):
    assert tfrio.parse_tensor(message(dtype, [3], values), dtype).tolist() == expected


@pytest.mark.parametrize(
    ("dtype", "shape", "values", "reason"),
    [
        ("float32", [2**40], b"", "64 MiB at most"),
        ("int32", [2**15, 2**15], number(7, 1), "64 MiB at most"),
        ("string", [2**30], delimited(8, b"a"), "64 MiB at most"),
        ("string", [2**40], delimited(4, b"\0"), "found 1"),
        ("uint8", [2**40], delimited(4, b"\0"), "found 1"),
        ("uint8", [2**32, 2**32], b"", "no tensor can have"),
        ("int64", [0, 2**62], b"", "no tensor can have"),
        ("int32", [-1], b"", "no tensor can have"),
        ("int32", [1] * 33, b"", "axes"),
        ("int32", [1] * 999, b"", "axes"),
        ("int32", [], delimited(2, number(3, 1)), "rank is unknown"),
        ("int32", [1], delimited(4, b"12345"), "expected 4 bytes"),
        ("int32", [1], delimited(7, b"\x80"), "not a serialized tensor"),
        ("float32", [1], delimited(5, b"12345"), "not a serialized tensor"),
        ("bool", [1], delimited(4, b"\2"), "neither 0 nor 1"),
        ("string", [1], delimited(4, b"\5a"), "do not add up"),
    ],
)
def test_bad_messages_are_refused(dtype, shape, values, reason):
    with pytest.raises(tfrio.ParseError, match=reason):
        tfrio.parse_tensor(message(dtype, shape, values), dtype)


def test_another_dtype_names_both():
    with pytest.raises(tfrio.ParseError, match="expected a tensor of float32, found int16"):
        tfrio.parse_tensor(tfrio.serialize_tensor(np.int16(1)), np.float32)


@pytest.mark.parametrize("dtype", CODES)
def test_a_damaged_message_is_read_or_refused(dtype):
    random = np.random.default_rng(0)
    values = b"".join(delimited(field, bytes(range(16))) for field in range(5, 18))
    sound = message(dtype, [2, 3], values)
    read = 0
    for _ in range(300):
        damaged = bytearray(sound)
        damaged[random.integers(len(sound))] = random.integers(256)
        with contextlib.suppress(tfrio.ParseError):
            read += tfrio.parse_tensor(damaged, dtype).shape == (2, 3)
    assert 0 < read < 300


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("order", "<>")
def test_decode_raw_adds_an_axis(dtype, order):
    array = (np.arange(12) % 5).astype(dtype).reshape(2, 2, 3)
    stored = array.astype(array.dtype.newbyteorder(order))
    found = tfrio.decode_raw(
        [[row.tobytes() for row in rows] for rows in stored], dtype, order == "<"
    )
    np.testing.assert_array_equal(found, array, strict=True)
    assert found.flags.writeable and found.flags.aligned


def test_decode_raw_takes_every_kind_of_string():
    assert tfrio.decode_raw(memoryview(b"a\0"), "uint8").tolist() == [97, 0]
    assert tfrio.decode_raw([bytearray(b"a"), "b"], "uint8").tolist() == [[97], [98]]
    assert tfrio.decode_raw([b"", b""], "int32").shape == (2, 0)
    assert tfrio.decode_raw([], "int32", fixed_length=8).shape == (0, 2)


def test_decode_raw_cuts_and_pads_before_swapping():
    found = tfrio.decode_raw([b"\1", b"\0\2\3"], "uint16", little_endian=False, fixed_length=2)
    assert found.tolist() == [[256], [2]]


@pytest.mark.parametrize(
    ("arguments", "error", "reason"),
    [
        (([b"ab", b"a", b"abc"], "uint8"), tfrio.ParseError, "record 1: expected 2 bytes"),
        ((b"abc", "int16"), tfrio.ParseError, "multiple of 2"),
        ((b"abc", "int16", True, 3), ValueError, "fixed_length"),
        ((b"abc", "int16", True, 0), ValueError, "fixed_length"),
        ((b"abc", "string"), ValueError, "not strings"),
        (([1, 2], "uint8"), TypeError, "expected string values"),
    ],
)
def test_decode_raw_refuses(arguments, error, reason):
    with pytest.raises(error, match=reason):
        tfrio.decode_raw(*arguments)


@pytest.mark.peer
def test_bfloat16_is_stored_as_float32():
    require("ml_dtypes")
    from ml_dtypes import bfloat16

    array = np.array([[0.5, -3]], bfloat16)
    expected = tfrio.serialize_tensor(np.float32([[0.5, -3]]))
    assert tfrio.serialize_tensor(array) == tf.io.serialize_tensor(array).numpy() == expected
