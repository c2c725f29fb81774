"""The core's hooks for what its encoder does not take as it is: tensors, nested lists, `Ragged`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arrays.columns import Array, Lists
from tfrio._arrays.ragged import Ragged
from tfrio._arrays.values import as_array, located, take_apart, unwrap

_FLOAT64 = np.dtype(np.float64)


def as_values(value: Any) -> Any:
    """Return a list of plain scalars, or a C-ordered array of native numbers."""
    parts = take_apart(value)
    if isinstance(parts, tuple):
        items, kinds, _ = parts
        return items if kinds <= {int, float, bytes, str} else list(map(_as_scalar, items))
    # An empty list has no kind, even if it holds empty arrays.
    if parts.dtype.kind not in "biuf" or (parts.size == 0 and isinstance(value, (list, tuple))):
        return list(map(_as_scalar, parts.ravel().tolist()))
    array = as_array(parts, _FLOAT64) if parts.dtype.char in "eg" else parts
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def as_steps(value: Any) -> Any:
    """Return a list or an array with an item a step."""
    return items_of(value, "a feature list with a value for each step")


def as_column(column: Any) -> Any:
    if not isinstance(column, Ragged):
        return items_of(column, "a column with a value for each record")
    if len(column.nested_row_splits) > 1:
        raise ValueError(
            "a Ragged with several ragged axes would lose its inner rows; "
            "write it as a feature list, or by a RaggedFeature with partitions"
        )
    return Lists(column.flat_values, value_splits(column))


def as_sequence_column(column: Any) -> Any:
    if not isinstance(column, Ragged):
        rows = items_of(column, "a column with a feature list for each record")
        return list(rows) if isinstance(rows, np.ndarray) and rows.ndim == 1 else rows
    if len(column.nested_row_splits) > 2:
        raise ValueError("a feature list has at most two ragged axes")
    values = column.flat_values
    if len(column.nested_row_splits) == 2:
        return Lists(values, value_splits(column), column.row_splits)
    splits = np.arange(len(values) + 1) * math.prod(values.shape[1:])
    return Lists(values, splits, column.row_splits)


def value_splits(ragged: Ragged) -> Array:
    """Return the innermost splits, counted in single values."""
    return ragged.nested_row_splits[-1].astype(np.int64) * math.prod(ragged.flat_values.shape[1:])


def items_of(value: Any, wanted: str) -> Any:
    """Return `value` as a list, or as an array with an axis."""
    items = list(value) if isinstance(value, Ragged) else unwrap(value)
    if not (isinstance(items, list) or (isinstance(items, np.ndarray) and items.ndim > 0)):
        raise TypeError(f"expected {wanted}, found {type(value).__name__}")
    return items


def _as_scalar(item: Any) -> Any:
    if isinstance(item, (int, float, bytes, str, np.bool_, np.integer)):
        return item
    if isinstance(item, np.floating):
        return as_array(item, _FLOAT64).item()
    raise TypeError(f"cannot store a value of type {type(item).__name__}")


def _hook(coerce: Callable[[Any], Any], key: str, value: Any) -> Any:
    try:
        return coerce(value)
    except (TypeError, ValueError) as error:
        raise located(error, key) from None


_core.set_coercion_hooks(
    *(functools.partial(_hook, f) for f in (as_values, as_steps, as_column, as_sequence_column))
)
