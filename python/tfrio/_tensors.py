"""Tensors stored in a string: as a TensorProto, or as their bare bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tfrio import _core
from tfrio._arguments import positive_int
from tfrio._columns import Array
from tfrio._errors import parse_error
from tfrio._schema.dtypes import as_dtype

if TYPE_CHECKING:
    from typing_extensions import Buffer

_STRINGS = (bytes, str, bytearray, memoryview)


def serialize_tensor(array: Any) -> bytes:
    """Return `array` as a TensorProto, in the very bytes that TensorFlow gives."""
    array = as_array(array)
    if array.dtype != object:
        array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    return _core.serialize_tensor(array)


def parse_tensor(serialized: Buffer | Array, out_type: Any) -> Array:
    """Return the array that a TensorProto of `out_type` holds."""
    strings = _string_array(serialized, "serialized")
    if strings.ndim:
        raise ValueError(f"serialized must be one string, not strings of shape {strings.shape}")
    return _core.parse_tensor(strings[()], as_dtype(out_type))


def decode_raw(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: int | None = None
) -> Array:
    """Read each string of `input_bytes` as numbers of `out_type`, along a new last axis.

    The strings must be equally long, unless each is cut or padded with zeros to `fixed_length`.
    """
    dtype = as_dtype(out_type)
    if dtype.kind not in "biufc":
        raise TypeError(f"out_type must be a numeric type, not {out_type!r}")
    strings = _string_array(input_bytes, "input_bytes")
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


def as_array(value: Any) -> Array:
    """As `np.asarray`, but strings become `bytes` in an object array and keep trailing zeros."""
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, _STRINGS):
        return _string_array(value, "a tensor of strings")
    array = np.asarray(value.detach() if hasattr(value, "detach") else value)
    return _string_array(value, "a tensor of objects") if array.dtype.kind in "OSUT" else array


def _string_array(value: Any, name: str) -> Array:
    if isinstance(value, _STRINGS):
        return np.array(_as_bytes(value, name), object)
    # NumPy would take a bytearray or a memoryview in a list for one more axis.
    if isinstance(value, list | tuple):
        value = [_as_bytes(item, name) if isinstance(item, _STRINGS) else item for item in value]
    strings = np.array(value, object, order="C")
    flat = strings.reshape(-1)
    flat[:] = [_as_bytes(item, name) for item in flat.tolist()]
    return strings


def _as_bytes(item: Any, name: str) -> bytes:
    if isinstance(item, np.ndarray) and item.ndim == 0:
        item = item.item()
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes | bytearray | memoryview):
        return bytes(item)
    raise TypeError(f"{name} must hold only bytes or str, not {type(item).__name__}")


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
