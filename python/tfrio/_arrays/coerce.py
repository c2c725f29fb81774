"""Converts what the encoder does not take as it is: tensors, nested lists, unusual arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arrays.columns import Array, Lists
from tfrio._arrays.ragged import Ragged

_MOST_AXES = 64
_SCALARS = (int, float, bytes, str, np.bool_, np.integer, np.float32)


def as_values(key: str, value: Any) -> Any:
    """Return a list of plain scalars, or a C-ordered array of native numbers."""
    value = _unwrap(key, value)
    if isinstance(value, np.ndarray) and value.dtype.kind not in "OSUT":
        return _native_numbers(key, value)
    return _flatten(key, value, _MOST_AXES)[0]


def as_steps(key: str, value: Any) -> Any:
    """Return a list or an array with an item a step."""
    return _items(key, value, "a feature list must hold a value a step")


def as_column(key: str, column: Any) -> Any:
    if not isinstance(column, Ragged):
        return _items(key, column, "a column must hold a value a record")
    if len(column.nested_row_splits) > 1:
        raise ValueError(
            f"feature {key!r}: a Ragged with several ragged axes would lose its inner rows; "
            "write it as a feature list, or by a RaggedFeature with partitions"
        )
    return Lists(column.flat_values, _value_splits(column))


def as_sequence_column(key: str, column: Any) -> Any:
    if not isinstance(column, Ragged):
        rows = _items(key, column, "a column must hold a feature list a record")
        return list(rows) if isinstance(rows, np.ndarray) and rows.ndim == 1 else rows
    if len(column.nested_row_splits) > 2:
        raise ValueError(f"feature {key!r}: a feature list has at most two ragged axes")
    values = column.flat_values
    if len(column.nested_row_splits) == 2:
        return Lists(values, _value_splits(column), column.row_splits)
    return Lists(values, np.arange(len(values) + 1) * _item_size(values), column.row_splits)


def nulls_as_none(column: Any) -> Any:
    """Spell the nulls of an Arrow, Polars or pandas column as None. NumPy would make them NaN."""
    if hasattr(column, "to_pylist") and hasattr(column, "null_count"):
        return column.to_pylist() if _arrow_has_nulls(column) else column
    if hasattr(column, "has_nulls"):
        return column.to_list() if _polars_has_nulls(column) else column
    if hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):
        arrow = getattr(column, "array", column).__arrow_array__()
        return arrow.to_pylist() if _arrow_has_nulls(arrow) else column
    if getattr(column, "hasnans", False) and not isinstance(column.dtype, np.dtype):
        return column.to_numpy(object, na_value=None)
    return column


def _arrow_has_nulls(array: Any) -> bool:
    """Look at every depth: `null_count` counts only the outermost."""
    import pyarrow as pa

    if array.null_count:
        return True
    if isinstance(array, pa.ChunkedArray):
        return any(map(_arrow_has_nulls, array.chunks))
    if isinstance(array, pa.ExtensionArray):
        return _arrow_has_nulls(array.storage)
    if isinstance(array, pa.DictionaryArray):
        return _arrow_has_nulls(array.dictionary)
    if isinstance(array, pa.RunEndEncodedArray | pa.MapArray):
        return _arrow_has_nulls(array.values)
    return hasattr(array, "value_lengths") and _arrow_has_nulls(array.flatten())


def _polars_has_nulls(series: Any) -> bool:
    if series.has_nulls():
        return True
    if not hasattr(series.dtype, "inner"):
        return False
    lists = series.arr.to_list() if hasattr(series.dtype, "size") else series
    # An empty list would explode into a null.
    filled = lists.filter(lists.list.len() > 0)
    return len(filled) > 0 and _polars_has_nulls(filled.explode())


def _item_size(values: Array) -> int:
    return values.size // max(len(values), 1)


def _value_splits(ragged: Ragged) -> Array:
    """The innermost splits, counted in single values."""
    return ragged.nested_row_splits[-1].astype(np.int64) * _item_size(ragged.flat_values)


def _items(key: str, value: Any, requirement: str) -> Any:
    items = list(value) if isinstance(value, Ragged) else _unwrap(key, value)
    if not (isinstance(items, list) or (isinstance(items, np.ndarray) and items.ndim > 0)):
        raise TypeError(f"feature {key!r}: {requirement}, not a single {type(value).__name__}")
    return items


def _unwrap(key: str, value: Any) -> Any:
    """Return a plain scalar, a list or an array."""
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, memoryview) and value.format not in ("B", "c"):
        return np.asarray(value)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"feature {key!r}: masked values cannot be stored; fill or drop them")
    if hasattr(value, "requires_grad"):  # PyTorch's, which may track gradients or be bfloat16.
        value = value.detach()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()
    value = nulls_as_none(value)
    if hasattr(value, "__array__") and not isinstance(value, Ragged):
        return np.asarray(value)
    if isinstance(value, Sequence):
        return list(value)
    raise TypeError(f"feature {key!r}: cannot store a value of type {type(value).__name__}")


def _flatten(key: str, value: Any, axes_left: int) -> tuple[list[Any], tuple[int, ...]]:
    """Return the scalars in `value` and its shape. NumPy would turn mixed types into one."""
    value = _unwrap(key, value)
    if isinstance(value, _SCALARS):
        return [value], ()
    if axes_left == 0:
        raise ValueError(f"feature {key!r}: its lists are nested too deeply")
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "OSUT":
            return list(_native_numbers(key, value).ravel()), value.shape
        return _flatten(key, value.tolist(), axes_left - 1)
    if all(isinstance(item, _SCALARS) for item in value):
        return value, (len(value),)
    parts = [_flatten(key, item, axes_left - 1) for item in value]
    if len({shape for _, shape in parts}) > 1:
        raise ValueError(
            f"feature {key!r}: its rows differ in length, which flattening would lose; "
            "write it as a feature list"
        )
    return [scalar for scalars, _ in parts for scalar in scalars], (len(parts), *parts[0][1])


def _native_numbers(key: str, array: Array) -> Array:
    dtype = array.dtype
    if dtype.name in ("float16", "bfloat16"):
        return array.astype(np.float32, order="C")
    if dtype.kind not in "biuf":
        raise TypeError(f"feature {key!r}: cannot store values of dtype {dtype}")
    if dtype.itemsize <= 8:
        return array.astype(dtype.newbyteorder("="), order="C", copy=False)
    with np.errstate(over="ignore"):
        rounded = array.astype(np.float32, order="C")
    if (np.isinf(rounded) & np.isfinite(array)).any():
        raise ValueError(f"feature {key!r}: a value does not fit in float32")
    return rounded


_core.set_coercion_hooks(as_values, as_steps, as_column, as_sequence_column)
