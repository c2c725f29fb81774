"""Viewing Arrow arrays as the flat columns that the encoder takes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfrio._arrays.columns import Array, Lists, Offsets, Strings
from tfrio.arrow._types import Form, is_list, plain_type

_OFFSET_DTYPES = {
    pa.string(): np.int32,
    pa.binary(): np.int32,
    pa.large_string(): np.int64,
    pa.large_binary(): np.int64,
}
_LIST_OFFSET_DTYPES = {pa.ListArray: "i4", pa.LargeListArray: "i8"}
_INDIRECT = (pa.ExtensionArray, pa.DictionaryArray, pa.RunEndEncodedArray)


class NullInsideList(Exception):
    """A list holds a null, in the row that is the argument."""


def to_column(array: pa.Array, form: Form) -> Array | Lists:
    if not form.feature_list and (simple := _simple_lists(array, form)) is not None:
        return simple
    array = _plain(array)
    rows = len(array)
    present = _flags(array.is_valid()) if array.null_count else None

    if not is_list(array.type):
        if present is not None:
            values = _flat_values(_widened(array).drop_null(), form.dtype)
            return Lists(values, _offsets_of(present), present=present)
        values = _flat_values(array, form.dtype)
        return Lists(values, np.arange(rows + 1)) if isinstance(values, Strings) else values

    levels: list[Offsets] = []
    while is_list(array.type):
        levels.append(_list_offsets(array))
        # This leaves out whatever lies under a null list.
        array = _plain(array.flatten())
        if array.null_count:
            raise NullInsideList(_row_of_first_null(array, levels))
    steps = levels.pop(0) if form.feature_list else None
    splits = levels[0] * math.prod(form.shape[1:]) if form.shape else levels[0]
    return Lists(_flat_values(array, form.dtype), splits, steps, present)


def _simple_lists(array: pa.Array, form: Form) -> Array | Lists | None:
    """View the usual list column, one level with no nulls, without running an Arrow kernel."""
    offset_dtype = _LIST_OFFSET_DTYPES.get(type(array))
    if offset_dtype is None or array.null_count:
        return None
    rows, items = len(array), array.values
    if items.null_count or isinstance(items, _INDIRECT):
        return None
    splits = _view(array, np.dtype(offset_dtype), rows + 1).astype(np.int64, copy=False)
    start, end = splits.item(0), splits.item(rows)
    # The items of a slice are those of the whole, which the encoder would check all over again.
    if end - start != len(items):
        items, splits = items.slice(start, end - start), splits - start
    values = _flat_values(items, form.dtype)
    # The encoder is quickest on a value a record.
    if end - start == rows and not isinstance(values, Strings) and _ascends(splits):
        return values
    return Lists(values, splits)


def _ascends(splits: Offsets) -> bool:
    return not np.count_nonzero(splits[1:] <= splits[:-1])


def _plain(array: pa.Array) -> pa.Array:
    while isinstance(array, _INDIRECT) and plain_type(array.type) != array.type:
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        elif isinstance(array, pa.DictionaryArray):
            array = _widened(array.dictionary).take(array.indices)
        else:
            array = pc.run_end_decode(array)
    return array


def _widened(array: pa.Array) -> pa.Array:
    """Return strings in the layout that every kernel takes and no size overflows."""
    type = array.type
    if pa.types.is_string_view(type) or pa.types.is_string(type):
        return array.cast(pa.large_string())
    if pa.types.is_binary_view(type) or pa.types.is_binary(type):
        return array.cast(pa.large_binary())
    return array


def _flags(booleans: pa.Array) -> Array:
    return _view(booleans.cast(pa.uint8()), np.dtype(bool), len(booleans))


def _flat_values(array: pa.Array, dtype: np.dtype[Any]) -> Array | Strings:
    """Return the values of an array that has neither lists nor nulls."""
    count = len(array)
    if dtype.kind == "b":
        return _flags(array)
    if dtype.kind != "O":
        return _view(array, dtype, count)
    if not count:
        return Strings(np.empty(0, np.uint8), np.zeros(1, np.int64))
    if array.type not in _OFFSET_DTYPES:
        array = array.cast(pa.large_binary())
    offsets = _view(array, np.dtype(_OFFSET_DTYPES[array.type]), count + 1)
    data = np.frombuffer(array.buffers()[2] or b"", np.uint8)
    return Strings(data, offsets.astype(np.int64, copy=False))


def _view(array: pa.Array, dtype: np.dtype[Any], count: int) -> Array:
    """View an array's own buffer of values or of offsets. `to_numpy` would import pandas."""
    if not count:
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, count, array.offset * dtype.itemsize)


def _list_offsets(array: pa.Array) -> Offsets:
    """Return where each list starts in `array.flatten()`, and where the last one ends."""
    lengths = array.value_lengths()
    counts = _view(lengths, np.dtype(f"i{lengths.type.byte_width}"), len(lengths))
    if array.null_count:
        counts = counts * _flags(array.is_valid())
    return _offsets_of(counts)


def _offsets_of(counts: Array) -> Offsets:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, dtype=np.int64, out=offsets[1:])
    return offsets


def _row_of_first_null(values: pa.Array, levels: list[Offsets]) -> int:
    position = values.is_null().index(True).as_py()
    for offsets in reversed(levels):
        position = np.searchsorted(offsets, position, side="right") - 1
    return int(position)
