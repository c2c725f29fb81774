"""Turning a caller's values into arrays, without changing what they mean."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfrio._arrays.columns import Array
from tfrio._arrays.dtypes import STRING, DType, dtype_name
from tfrio._arrays.nulls import nulls_as_none

BytesLike: TypeAlias = bytes | bytearray | memoryview
BYTES_LIKE = (bytes, bytearray, memoryview)
MOST_AXES = 64  # NumPy's.

_SCALARS = {bool, int, float, bytes, str, *(np.dtype(code).type for code in "?bhilBHILfd")}
_UNEVEN = "expected a rectangular array, found rows of different lengths"
# For each kind of dtype, the kinds of array and the Python numbers that it takes.
_KINDS_TAKEN = {"b": "biu", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}
_NUMBERS_TAKEN = {"f": numbers.Real, "c": numbers.Complex}


def unwrap(value: Any) -> Any:
    """Return a tensor or a sequence as an array or a list, and a buffer as bytes.

    What NumPy would hide comes out: a masked value raises, and a null becomes None.
    """
    if type(value) in (np.ndarray, list) or isinstance(value, (bytes, str)):
        return value
    if isinstance(value, BYTES_LIKE):
        return bytes(value) if memoryview(value).format in ("B", "c") else np.asarray(value)
    if hasattr(value, "recordmask") and np.ma.is_masked(value):
        raise ValueError("masked values cannot be stored; fill or drop them")
    if hasattr(value, "requires_grad"):  # PyTorch shows NumPy no gradients, and no bfloat16.
        value = value.detach()
        if str(value.dtype).startswith(("torch.bfloat16", "torch.float8")):
            value = value.float()
    value = nulls_as_none(value)
    if hasattr(value, "__array__"):
        return np.asarray(value)
    return list(value) if isinstance(value, Sequence) else value


def plain(
    value: Any, read_buffer: Callable[[Any], Any] = unwrap, axes_left: int = MOST_AXES
) -> Any:
    """`unwrap` at every depth, after which NumPy can be trusted with the value."""
    kind = type(value)
    if kind in _SCALARS or (kind is np.ndarray and value.ndim and value.dtype.kind in "biuf"):
        return value
    if axes_left < 0:
        raise ValueError("its lists are nested too deeply")
    value = read_buffer(value) if kind in (bytearray, memoryview) else unwrap(value)
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "mMV":
            if value.dtype.name != "bfloat16":
                raise TypeError(f"cannot store values of dtype {value.dtype}")
            value = value.astype(np.float32)
        if value.dtype != object or are_scalars(value.reshape(-1).tolist()):
            return value if value.ndim else value[()]
        return plain(value.tolist(), read_buffer, axes_left - 1)
    if not isinstance(value, list) or _are_rows_of_numbers(value) or are_scalars(value):
        return value
    return [plain(item, read_buffer, axes_left - 1) for item in value]


def are_scalars(items: list[Any]) -> bool:
    """Tell whether `items` are all numbers or strings, with nothing to unwrap."""
    if _begins_with_number(items) and _are_numbers(items):
        return True
    return _SCALARS.issuperset(map(type, items))


def _are_rows_of_numbers(rows: list[Any]) -> bool:
    """A shortcut for the usual column, which spares it a call for each row."""
    first = type(rows[0]) if rows else None
    if first not in (list, np.ndarray) or set(map(type, rows)) != {first}:
        return False
    if first is np.ndarray:
        return rows[0].ndim > 0 and all(d.kind in "biuf" for d in {row.dtype for row in rows})
    return _begins_with_number(rows[0]) and _are_numbers(sum(row, 0.0) for row in rows)


def _begins_with_number(items: list[Any]) -> bool:
    return bool(items) and type(items[0]) in (int, float)


def _are_numbers(items: Iterable[Any]) -> bool:
    """A sum is several times quicker than a look at each type, and anything else changes it."""
    try:
        return type(sum(items, 0.0)) is float
    except Exception:  # Any class may be among them.
        return False


def as_objects(value: Any) -> Array:
    """Return a `plain` value as an array of its scalars, each of which keeps its own type."""
    array = _to_numpy(value, object)
    items = array.reshape(-1).tolist()
    # NumPy stops at the first axis on which rows disagree, and keeps those as objects.
    if not are_scalars(items) and {list, np.ndarray} & set(map(type, items)):
        raise ValueError(_UNEVEN)
    return array


def as_array(value: Any, dtype: DType) -> Array:
    """Return `value` as an array of `dtype`. Floats may be rounded; any other change raises."""
    if dtype == STRING:
        if type(value) is bytes:
            return np.array(value, object)
        return _as_strings(plain(value, read_buffer=bytes))
    if type(value) is np.ndarray and value.dtype == dtype:
        return value
    # A buffer inside a list is a row of numbers, as it is to NumPy. On its own it is a string.
    array = _to_numpy(value := plain(value, np.asarray if type(value) in (list, tuple) else unwrap))
    if array.size == 0:
        return np.empty(array.shape, dtype)
    if array.dtype.kind not in _KINDS_TAKEN[dtype.kind]:
        if array is value and array.dtype != object:
            raise _wrong_type(dtype, array.dtype.name)
        # NumPy's guess may be at fault: it makes floats or objects of very large integers.
        array = as_objects(value)
        for kind in set(map(type, array.reshape(-1))):
            if not issubclass(kind, (_NUMBERS_TAKEN.get(dtype.kind, numbers.Integral), np.bool_)):
                raise _wrong_type(dtype, kind.__name__)
    return _cast_floats(array, dtype) if dtype.kind in "fc" else _cast_integers(array, dtype)


def natural_array(value: Any) -> Array:
    """Return `value` as an array of its own dtype, with strings as `bytes` objects."""
    if type(value) is np.ndarray and value.dtype.kind not in "SUT":
        return value
    if isinstance(value := plain(value), (bytes, str)):
        return _as_strings(value)
    array = _to_numpy(value)
    return _as_strings(value) if array.dtype.kind in "OSUT" else array


def padding(value: Any, dtype: DType) -> Array:
    """Return what fills the gaps of a dense array: `value`, or else zero or an empty string."""
    if value is None:
        return np.array(b"", object) if dtype == STRING else np.zeros((), dtype)
    return as_array(value, dtype)


def _to_numpy(value: Any, dtype: type | None = None) -> Array:
    try:
        return np.asarray(value, dtype)
    except ValueError:
        raise ValueError(_UNEVEN) from None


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
    array = as_objects(value)
    items = array.reshape(-1).tolist()
    if set(map(type, items)) == {bytes}:
        return array
    return np.fromiter(map(_as_bytes, items), object, len(items)).reshape(array.shape)


def _as_bytes(item: Any) -> bytes:
    if not isinstance(item, (bytes, str)):
        raise _wrong_type(STRING, type(item).__name__)
    return item.encode() if isinstance(item, str) else bytes(memoryview(item))


def _wrong_type(dtype: DType, found: str) -> TypeError:
    return TypeError(f"expected {dtype_name(dtype)} values, found {found}")


def located(error: Exception, name: str, record: int | None = None) -> Exception:
    """Return a TypeError or a ValueError like `error` that says which value it is about."""
    where = "" if record is None else f"record {record}: "
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(f"{where}feature {name!r}: {error}")
