"""Turning a caller's values into an array of a given dtype, without changing what they mean."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from tfrio._arrays.columns import Array
from tfrio._arrays.dtypes import STRING, DType, dtype_name

BYTES_LIKE = (bytes, bytearray, memoryview)

_UNEVEN = "expected a rectangular array, found rows of different lengths"
# For each kind of dtype, the kinds of array and the Python numbers that it takes.
_KINDS_TAKEN = {"b": "biu", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}
_NUMBERS_TAKEN = {"f": numbers.Real, "c": numbers.Complex}


def as_array(value: Any, dtype: DType) -> Array:
    """Return `value` as an array of `dtype`. Floats may be rounded; any other change raises."""
    if dtype == STRING:
        return _as_strings(value)
    if type(value) is np.ndarray and value.dtype == dtype:
        return value
    if isinstance(value, (str, *BYTES_LIKE)):
        raise _wrong_type(dtype, type(value).__name__)
    array = to_numpy(value)
    if array.size == 0:
        return np.empty(array.shape, dtype)
    if array.dtype.kind not in _KINDS_TAKEN[dtype.kind]:
        if hasattr(value, "dtype") and array.dtype != object:
            raise _wrong_type(dtype, array.dtype.name)
        # NumPy's guess may be at fault: it makes floats or objects of very large integers.
        array = _as_python_numbers(value, dtype)
    return _cast_floats(array, dtype) if dtype.kind in "fc" else _cast_integers(array, dtype)


def natural_array(value: Any) -> Array:
    """Return `value` as an array of its own dtype, with strings as `bytes` objects."""
    if type(value) is np.ndarray and value.dtype.kind not in "SUT":
        return value
    array = to_numpy(value)
    return _as_strings(value) if array.dtype.kind in "OSUT" else array


def padding(value: Any, dtype: DType) -> Array:
    """Return what fills the gaps of a dense array: `value`, or else zero or an empty string."""
    if value is None:
        return np.array(b"", object) if dtype == STRING else np.zeros((), dtype)
    return as_array(value, dtype)


def to_numpy(value: Any) -> Array:
    """`np.asarray`, except that it takes more tensors and drops no mask."""
    rows = value if isinstance(value, (list, tuple)) else [value]
    may_be_masked = any(hasattr(kind, "recordmask") for kind in set(map(type, rows)))
    if may_be_masked and any(map(np.ma.is_masked, rows)):
        raise ValueError("a masked value cannot be stored")
    if hasattr(value, "requires_grad"):  # PyTorch shows NumPy no tensor that tracks gradients.
        value = value.detach()
        if str(value.dtype) == "torch.bfloat16":
            value = value.float()
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(_UNEVEN) from None
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _as_python_numbers(value: Any, dtype: DType) -> Array:
    array = np.array(np.array(value, dtype=object).tolist(), dtype=object)
    taken = (_NUMBERS_TAKEN.get(dtype.kind, numbers.Integral), np.bool_)
    for item in array.reshape(-1):
        if isinstance(item, (list, tuple, np.ndarray)):
            raise ValueError(_UNEVEN)
        if not isinstance(item, taken):
            raise _wrong_type(dtype, type(item).__name__)
    return array


def _cast_integers(array: Array, dtype: DType) -> Array:
    if not np.can_cast(array.dtype, dtype):
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        for extreme in (int(array.min()), int(array.max())):
            if not low <= extreme <= high:
                raise ValueError(f"{extreme} does not fit in {dtype}")
    return array.astype(dtype, copy=False)


def _cast_floats(array: Array, dtype: DType) -> Array:
    try:
        if array.dtype == object:
            array = array.astype(complex if dtype.kind == "c" else float)
        with np.errstate(over="raise", under="ignore", invalid="ignore"):
            return array.astype(dtype, copy=False)
    except (FloatingPointError, OverflowError):
        raise ValueError(f"a finite value is too large for {dtype}") from None


def _as_strings(value: Any) -> Array:
    # NumPy is not trusted with the walk: it drops trailing NULs and takes a bytearray for a list.
    items = [value]
    shape: list[int] = []
    if hasattr(value, "__array__") and not isinstance(value, (bytes, str)):
        array = to_numpy(value)
        items, shape = array.reshape(-1).tolist(), list(array.shape)
    while items and all(map(_is_row, items)):
        if len(set(map(len, items))) > 1:
            raise ValueError(_UNEVEN)
        if len(shape) == 64:
            raise ValueError("the value is nested too deeply")
        shape.append(len(items[0]))
        items = [item for row in items for item in row]
    if set(map(type, items)) != {bytes}:
        items = [_as_bytes(item) for item in items]
    return np.fromiter(items, object, len(items)).reshape(shape)


def _is_row(item: Any) -> bool:
    return isinstance(item, (list, tuple)) or (isinstance(item, np.ndarray) and item.ndim > 0)


def _as_bytes(item: Any) -> bytes:
    if isinstance(item, np.ndarray) and item.ndim == 0:
        item = item.item()
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, BYTES_LIKE):
        return bytes(memoryview(item))
    raise ValueError(_UNEVEN) if _is_row(item) else _wrong_type(STRING, type(item).__name__)


def _wrong_type(dtype: DType, found: str) -> TypeError:
    return TypeError(f"expected {dtype_name(dtype)} values, found {found}")
