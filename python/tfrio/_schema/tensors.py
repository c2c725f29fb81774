"""Tensors stored in a string: as a TensorProto, or as their bare bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arguments import positive_int
from tfrio._arrays import STRING, Array, BytesLike, as_array, as_dtype, natural_array, raw_dtype
from tfrio._errors import parse_error


def serialize_tensor(array: Any) -> bytes:
    """Return `array` as a TensorProto, in the very bytes that TensorFlow gives.

    bfloat16 is stored as float32.

    Raises:
        TypeError: `array` holds something other than numbers or strings.
    """
    array = natural_array(array)
    if array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    return _core.serialize_tensor(np.asarray(array, array.dtype.newbyteorder("="), order="C"))


def parse_tensor(serialized: BytesLike | Array, out_type: Any) -> Array:
    """Return the array that the TensorProto `serialized` holds.

    Raises:
        ParseError: It is malformed, or its dtype is not `out_type`.
    """
    strings = as_array(serialized, STRING)
    if strings.ndim:
        raise ValueError(f"serialized must be one string, not strings of shape {strings.shape}")
    return _core.parse_tensor(strings.item(), as_dtype(out_type))


def decode_raw(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: int | None = None
) -> Array:
    """Read strings as numbers.

    Args:
        input_bytes: One string, or an array of them.
        out_type: The numbers' dtype.
        little_endian: Whether their least significant bytes come first.
        fixed_length: A size in bytes that each string is cut to, or padded to with zeros.

    Returns:
        An array of the strings' shape, with each one's numbers along a new last axis.

    Raises:
        ParseError: The strings differ in length, or do not hold a whole number of values.
    """
    dtype = raw_dtype(out_type)
    strings = as_array(input_bytes, STRING)
    rows: list[bytes] = strings.ravel().tolist()
    if fixed_length is None:
        length = _common_length(rows, dtype)
    else:
        length = positive_int("fixed_length", fixed_length)
        if length % dtype.itemsize:
            raise ValueError(f"fixed_length must be a multiple of {dtype.itemsize}, not {length}")
        rows = [row[:length].ljust(length, b"\0") for row in rows]
    numbers = np.frombuffer(bytearray().join(rows), dtype)
    if not little_endian:
        numbers.byteswap(inplace=True)
    return numbers.reshape(*strings.shape, length // dtype.itemsize)


def _common_length(rows: list[bytes], dtype: np.dtype[Any]) -> int:
    length = len(rows[0]) if rows else 0
    for number, row in enumerate(rows):
        if len(row) != length:
            raise parse_error(
                f"expected {length} bytes as in the first string, found {len(row)}; "
                "fixed_length= pads or cuts strings to one length",
                record=number,
            )
    if length % dtype.itemsize:
        raise parse_error(
            f"expected a multiple of {dtype.itemsize} bytes for {dtype}, found {length}"
        )
    return length
