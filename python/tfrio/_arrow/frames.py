"""A pandas frame as a table, with the cells and the index that Arrow would change or drop."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tfrio._arrays import located, unwrap
from tfrio._arrow.building import tensor_array, with_nulls


def table_of(frame: pd.DataFrame, keep_shapes: Container[str]) -> pa.Table:
    """Return `frame` with Arrow lists for its columns of arrays or lists.

    A NaN in such a cell stays a value. An array is flattened, except in the columns `keep_shapes`.
    """
    frame = frame.copy(deep=False)
    for position in np.flatnonzero(frame.dtypes == np.dtype(object)).tolist():
        name, column = frame.columns[position], frame.iloc[:, position]
        present = column.notna().to_numpy()
        cells = column.to_numpy()[present]
        if len(cells) and (isinstance(cells[0], (list, tuple)) or getattr(cells[0], "ndim", 0)):
            try:
                array = _as_lists(list(map(unwrap, cells)), name in keep_shapes)
            except (TypeError, ValueError) as error:
                raise located(error, name) from None
            frame.isetitem(position, pd.arrays.ArrowExtensionArray(with_nulls(array, present)))
    # By default, evenly spaced integers are kept in the metadata alone, even if they have a name.
    return pa.Table.from_pandas(frame, preserve_index=frame.index.name is not None or None)


def _as_lists(cells: list[Any], keep_shapes: bool) -> pa.Array:
    if not keep_shapes:
        cells = [cell.reshape(-1) if isinstance(cell, np.ndarray) else cell for cell in cells]
    if not all(isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf" for cell in cells):
        lists = [cell.tolist() if getattr(cell, "ndim", 1) > 1 else cell for cell in cells]
        return pa.array(lists, from_pandas=False)
    if len({cell.ndim for cell in cells}) > 1:
        raise ValueError("its arrays differ in their number of axes")
    sizes = [set(axis) for axis in zip(*(cell.shape for cell in cells), strict=True)]
    dtype = np.result_type(*({cell.dtype for cell in cells if cell.size} or {cells[0].dtype}))
    return tensor_array(cells, dtype, [max(axis) if len(axis) == 1 else None for axis in sizes])
