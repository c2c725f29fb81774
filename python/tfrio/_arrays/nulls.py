"""The nulls of other libraries' columns."""

from __future__ import annotations

from typing import Any

import numpy as np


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
