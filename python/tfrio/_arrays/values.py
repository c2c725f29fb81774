"""Turning a caller's values into arrays, without changing what they mean."""

from __future__ import annotations

import functools
import numbers
import operator
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from tfrio._arrays.columns import Array, Shape
from tfrio._arrays.dtypes import INT64, STRING, DType, dtype_name
from tfrio._arrays.nulls import nulls_as_none

BytesLike: TypeAlias = bytes | bytearray | memoryview
BYTES_LIKE = (bytes, bytearray, memoryview)
MOST_AXES = 64  # NumPy's.

_Scalars: TypeAlias = tuple[list[Any], set[type], Shape]
_SCALARS = {bool, int, float, bytes, str, *(np.dtype(code).type for code in "?bhilqBHILQefdgFDG")}
_ROWS = {list, tuple}
# From this many of Python's numbers on, `struct` converts them more quickly than NumPy does.
_MANY = 64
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


def take_apart(
    value: Any, read_buffer: Callable[[Any], Any] = unwrap, most_axes: int = MOST_AXES
) -> Array | _Scalars:
    """Return the array of numbers that `value` is, or else its scalars, their types and its shape.

    NumPy is not trusted with this: it drops masks and trailing NULs, and makes one type of several.
    Going a whole axis at a time is also quicker than NumPy's way.
    """
    items, kinds = [value], {type(value)}
    if type(value) in _SCALARS:
        return items, kinds, ()
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    shape: Shape = ()
    first_seen: dict[int, tuple[Any, Shape]] = {}
    for _ in range(4 * MOST_AXES):  # An axis takes up to four turns, if its rows are wrapped.
        if len(shape) > most_axes:
            break
        if kinds <= _SCALARS:
            return items, kinds, shape
        # A list that holds itself would fill the memory long before it had too many axes.
        if first_seen.setdefault(id(items[0]), (items[0], shape))[1] != shape:
            break
        if kinds <= _ROWS:
            shape += (len(items[0]),)
            items = items[0] if len(items) == 1 else _chain(items)
        elif (
            np.ndarray in kinds
            and (joined := _join(items, shape, read_buffer, most_axes)) is not None
        ):
            return joined
        else:
            before, items = items, [_open(item, read_buffer) for item in items]
            if all(map(operator.is_, items, before)):
                if kinds & _ROWS:
                    raise ValueError(_UNEVEN)
                return items, kinds, shape
        kinds = _types_of(items)
    raise ValueError("its lists are nested too deeply")


def _types_of(items: Sequence[Any]) -> set[type]:
    types = list(map(type, items))
    # Counting is twice as quick as hashing.
    return {types[0]} if types and types.count(types[0]) == len(types) else set(types)


def _chain(rows: Sequence[Sequence[Any]]) -> list[Any]:
    if len(set(map(len, rows))) > 1:
        raise ValueError(_UNEVEN)
    return functools.reduce(operator.iadd, rows, [])


def _join(
    items: list[Any], shape: Shape, read_buffer: Callable[[Any], Any], most_axes: int
) -> Array | None:
    """Return arrays and the rows beside them as one array, if all are numbers or are empty.

    Its first axes are `shape`. No array is turned into Python's numbers, which lack its dtype.
    """
    first: Array = next(item for item in items if type(item) is np.ndarray)
    if first.dtype.kind not in ("biufc" if first.size else "biufcOSUT"):
        return None
    if not shape:
        return first
    rows = [
        item
        if type(item) is np.ndarray and item.dtype.kind in "biuf"
        else _as_row(take_apart(item, read_buffer, most_axes - len(shape)))
        for item in items
    ]
    kinds = {dtype.kind for dtype in {row.dtype for row in rows}}
    if len({row.shape for row in rows}) > 1:
        raise ValueError(_UNEVEN)
    if first.size and not kinds <= set("biufc"):
        return None
    joined = np.array(rows)
    # NumPy joins int64 with uint64 as floats.
    return joined.reshape(shape + first.shape) if joined.dtype.kind in {*kinds, "i"} else None


def _as_row(parts: Array | _Scalars) -> Array:
    if isinstance(parts, np.ndarray):
        return parts
    for wanted in (INT64, np.dtype(complex)):
        with suppress(TypeError):
            return _as_numbers(*parts, wanted)
    items, _, shape = parts
    return np.fromiter(items, object, len(items)).reshape(shape)


def _open(item: Any, read_buffer: Callable[[Any], Any]) -> Any:
    """Take an item a step toward lists and scalars, or return it if it goes no further."""
    if type(item) is np.ndarray:
        if item.dtype.kind not in "mMV":
            return item.tolist()
        if item.dtype.name != "bfloat16":
            raise TypeError(f"cannot store values of dtype {item.dtype}")
        return item.astype(np.float32)
    if type(item) in _ROWS or type(item) in _SCALARS or isinstance(item, (bytes, str)):
        return item
    opened = read_buffer(item) if isinstance(item, (bytearray, memoryview)) else unwrap(item)
    if opened is not item:
        return opened
    try:  # NumPy knows further kinds of array and of sequence, such as Pillow's images.
        array = np.asarray(item, None if hasattr(item, "__array_interface__") else object)
    except ValueError:
        raise ValueError(_UNEVEN) from None
    return array if array.ndim else item


def as_array(value: Any, dtype: DType) -> Array:
    """Return `value` as an array of `dtype`. Floats may be rounded; any other change raises."""
    if (
        type(value) is np.ndarray
        and value.dtype == dtype
        and (not dtype.hasobject or _types_of(value.ravel().tolist()) == {bytes})
    ):
        return value
    if dtype.hasobject:
        if type(value) is bytes:
            return np.array(value, object)
        return _as_strings(take_apart(value, read_buffer=bytes))
    # A buffer inside a list is a row of numbers, as it is to NumPy. On its own it is a string.
    array = take_apart(value, np.asarray if type(value) in _ROWS else unwrap)
    if isinstance(array, tuple):
        array = _as_numbers(*array, dtype)
    elif array.size and array.dtype.kind not in _KINDS_TAKEN[dtype.kind]:
        raise _wrong_type(dtype, array.dtype.name)
    if array.size == 0:
        return np.empty(array.shape, dtype)
    if array.dtype == dtype:
        return array
    return cast_floats(array, dtype) if dtype.kind in "fc" else _cast_integers(array, dtype)


def natural_array(value: Any) -> Array:
    """Return `value` as an array of its own dtype, with strings as `bytes` objects."""
    if type(value) is np.ndarray and value.dtype.kind not in "SUT":
        return value
    array = parts = take_apart(value)
    if isinstance(array, tuple):
        items, kinds, shape = array
        if any(issubclass(kind, (bytes, str)) for kind in kinds):
            return _as_strings(parts)
        array = np.array(items).reshape(shape)
    return _as_strings(parts) if array.dtype.kind in "OSUT" else array


def padding(value: Any, dtype: DType) -> Array:
    """Return what fills the gaps of a dense array: `value`, or else zero or an empty string."""
    if value is None:
        return np.array(b"", object) if dtype == STRING else np.zeros((), dtype)
    return as_array(value, dtype)


def _as_numbers(items: list[Any], kinds: set[type], shape: Shape, wanted: DType) -> Array:
    """Return scalars that `wanted` takes, as objects unless a dtype holds them all."""
    common = _common_dtype(frozenset(kinds), wanted)
    try:
        if not shape:
            return np.array(items[0], common)
        if len(items) < _MANY or not kinds <= {int, float}:
            return np.fromiter(items, common, len(items)).reshape(shape)
        packed = struct.Struct(f"{len(items)}{common.char}").pack(*items)
        return np.frombuffer(packed, common).reshape(shape).copy()
    except (OverflowError, struct.error):
        return np.fromiter(items, object, len(items)).reshape(shape)


@functools.lru_cache
def _common_dtype(kinds: frozenset[type], wanted: DType) -> DType:
    for kind in kinds:
        if not issubclass(kind, (_NUMBERS_TAKEN.get(wanted.kind, numbers.Integral), np.bool_)):
            raise _wrong_type(wanted, kind.__name__)
    common = np.result_type(bool, *kinds)
    return common if common.kind in _KINDS_TAKEN[wanted.kind] else np.dtype(object)


def _cast_integers(array: Array, dtype: DType) -> Array:
    if not np.can_cast(array.dtype, dtype):
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        # NumPy's booleans cannot be compared with very large integers.
        exact = np.array(list(map(int, array.flat)), object) if array.dtype == object else array
        for extreme in (int(exact.min()), int(exact.max())):
            if not low <= extreme <= high:
                raise ValueError(f"{extreme} does not fit in {dtype}")
    return array.astype(dtype, copy=False)


def cast_floats(array: Array, dtype: DType) -> Array:
    try:
        if array.dtype == object:
            array = array.astype(complex if dtype.kind == "c" else float)
        with np.errstate(over="raise", under="ignore", invalid="ignore"):
            return array.astype(dtype, copy=False)
    except (FloatingPointError, OverflowError):
        raise ValueError(f"a finite value is too large for {dtype}") from None


def _as_strings(parts: Array | _Scalars) -> Array:
    if isinstance(parts, np.ndarray):
        if parts.size:
            raise _wrong_type(STRING, type(parts.item(0)).__name__)
        return np.empty(parts.shape, object)
    items, kinds, shape = parts
    strings = items if kinds == {bytes} else map(str.encode if kinds == {str} else _as_bytes, items)
    return np.fromiter(strings, object, len(items)).reshape(shape)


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
