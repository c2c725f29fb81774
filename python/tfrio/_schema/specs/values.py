"""What several specs share in taking values to store."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfrio._arrays import (
    Array,
    DType,
    Lists,
    Offsets,
    Ragged,
    Shape,
    Sparse,
    as_array,
    positions,
    splits_of,
    value_splits,
)


def check_shape(found: Shape, wanted: Shape) -> None:
    """Accept the shape itself, or one that differs from it only by being flat or by axes of 1."""
    if found == wanted:
        return
    size, exact = math.prod(found), wanted
    if -1 in wanted:
        exact = tuple(size // max(-math.prod(wanted), 1) if n == -1 else n for n in wanted)
    if size == math.prod(exact):
        if len(found) <= 1 or len(wanted) <= 1:
            return
        if [n for n in found if n != 1] == [n for n in exact if n != 1]:
            return
    raise ValueError(f"expected shape {list(wanted)}, found {list(found)}")


def dense_column(column: Any, dtype: DType) -> Array:
    # The records in a list may differ in shape, and finding that out costs as much as storing them.
    if not isinstance(column, np.ndarray) or column.dtype == object:
        raise TypeError(f"expected an array, found {type(column).__name__}")
    return as_array(column, dtype)


def plain_list(value: Any, dtype: DType) -> Array:
    """Return one record's values, of which there may be any number."""
    if isinstance(value, Sparse):
        value = _left_aligned(batch_of_one(value)).flat_values
    return as_array(value, dtype)


def plain_lists(column: Any, dtype: DType) -> Array | Lists:
    """As `plain_list`, for a batch."""
    if isinstance(column, Sparse):
        column = _left_aligned(column)
    if isinstance(column, Ragged) and len(column.nested_row_splits) == 1:
        return Lists(as_array(column.flat_values, dtype).reshape(-1), value_splits(column))
    return dense_column(column, dtype)


def batch_of_one(value: Sparse) -> Sparse:
    indices = np.insert(value.indices, 0, 0, axis=1)
    return Sparse._unchecked(indices, value.values, np.insert(value.dense_shape, 0, 1))


def by_record(column: Sparse) -> tuple[Array, Array, Offsets]:
    """Group a batch's entries by record; return their other indices, values and splits."""
    order = np.lexsort(column.indices.T[::-1])
    counts = np.bincount(column.indices[:, 0], minlength=column.dense_shape[0])
    return column.indices[order, 1:], column.values[order], splits_of(counts)


def _left_aligned(column: Sparse) -> Ragged:
    """Return the lists that a VarLenFeature reads as `column`."""
    indices, values, splits = by_record(column)
    if not np.array_equal(indices, positions(splits)[:, None]):
        raise ValueError("a plain list cannot keep the indices of this Sparse; use SparseFeature")
    return Ragged._unchecked(values, (splits,))
