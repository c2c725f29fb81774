"""Viewing Arrow arrays as the flat columns that the encoder takes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfrio import Ragged
from tfrio._arrays import Array, Lists, Offsets, Strings, row_of, splits_of
from tfrio._arrow.building import bits, list_array
from tfrio._arrow.types import Form, form_of, is_list, is_time, plain_type
from tfrio._schema import Rows

_OFFSET_DTYPES = {
    pa.string(): np.int32,
    pa.binary(): np.int32,
    pa.large_string(): np.int64,
    pa.large_binary(): np.int64,
}
_LIST_OFFSET_DTYPES = {pa.ListArray: "i4", pa.LargeListArray: "i8"}
_INDIRECT = (pa.ExtensionArray, pa.DictionaryArray, pa.RunEndEncodedArray)


def to_column(name: str, array: pa.Array, form: Form, first_row: int) -> Array | Lists:
    if not form.feature_list and (simple := _simple_lists(array, form)) is not None:
        return simple
    array, levels, present = _unnest(name, array, first_row)
    values = _flat_values(array, form.dtype)
    if not levels:
        if present is not None:
            return Lists(values, splits_of(present), present=present)
        return Lists(values, np.arange(len(array) + 1)) if isinstance(values, Strings) else values
    steps = levels.pop(0) if form.feature_list else None
    splits = levels[0] * math.prod(form.shape[1:]) if form.shape else levels[0]
    return Lists(values, splits, steps, present)


def to_rows(name: str, array: pa.Array, wanted: np.dtype[Any], first_row: int) -> Rows:
    """Return a column for a spec to store: an array, or a Ragged if its lists' lengths vary."""
    leaves, levels, present = _unnest(name, array, first_row)
    wants_integers = wanted.kind in "iu"
    if wants_integers and is_time(leaves.type):
        leaves = getattr(leaves, "storage", leaves)
        leaves = leaves.view(pa.int32() if leaves.type.bit_width == 32 else pa.int64())
    dtype = form_of(name, leaves.type).dtype
    values: Any = _flat_values(leaves, dtype)
    if isinstance(values, Strings):
        values = np.array(leaves.cast(pa.large_binary()).to_pylist(), object)
    elif wants_integers and dtype == np.float64 and _are_exact_integers(values):
        values = values.astype(np.int64)  # pandas makes floats of integers that have gaps.
    if present is None:
        present = np.ones(len(array), bool)
    elif levels:
        levels[0] = levels[0][np.append(present, True)]
    while levels and len(lengths := np.unique(np.diff(levels[-1]))) == 1:
        values = values.reshape(len(levels.pop()) - 1, *lengths, *values.shape[1:])
    if isinstance(array.type, pa.FixedShapeTensorType) and not levels:
        values = values.reshape(len(values), *array.type.shape)
    return Rows(Ragged(values, levels) if levels else values, present, first_row)


def struct_columns(array: pa.Array) -> list[pa.Array]:
    """Return a column for each of the `struct_fields` of an array."""
    array = plain_array(array)
    if not is_list(array.type):
        return list(array.flatten())
    offsets, validity = _list_offsets(array), bits(_flags(array.is_valid()))
    return [
        list_array(pa.large_list(items.type), len(array), offsets, items, validity)
        for items in struct_columns(array.flatten())
    ]


def _are_exact_integers(values: Array) -> bool:
    return bool(((np.abs(values) < 2**53) & (np.floor(values) == values)).all())


def _unnest(
    name: str, array: pa.Array, first_row: int
) -> tuple[pa.Array, list[Offsets], Array | None]:
    """Return a column's values, its lists' offsets, and if it has nulls, which rows are not."""
    array = plain_array(array)
    present = _flags(array.is_valid()) if array.null_count else None
    if present is not None and not is_list(array.type):
        return _widened(array).drop_null(), [], present
    levels: list[Offsets] = []
    while is_list(array.type):
        levels.append(_list_offsets(array))
        # This leaves out whatever lies under a null list.
        array = plain_array(array.flatten())
        if array.null_count:
            row = array.is_null().index(True).as_py()
            for offsets in reversed(levels):
                row = row_of(offsets, row)
            raise ValueError(
                f"column {name!r} has a null inside the list of row {first_row + row}, "
                "which has no TFRecord form; fill it in or leave it out"
            )
    return array, levels, present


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


def plain_array(array: pa.Array) -> pa.Array:
    """Return the values that a dictionary, runs or an extension stand for."""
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
    return splits_of(counts)
