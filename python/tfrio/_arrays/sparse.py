"""Values at given positions of a larger array."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio._arrays.columns import Array
from tfrio._arrays.dtypes import INT64
from tfrio._arrays.values import as_array, natural_array, padding


class Sparse:
    """An array of `dense_shape` that has `values[i]` at `indices[i]`, as in a SparseTensor.

    Raises:
        ValueError: `indices` is not of shape `[len(values), len(dense_shape)]`, or one is outside.
    """

    __slots__ = ("dense_shape", "indices", "values")

    indices: Array
    values: Array
    dense_shape: Array

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        indices, values = as_array(indices, INT64), natural_array(values)
        shape = as_array(dense_shape, INT64)
        if values.ndim != 1 or shape.ndim != 1 or len(shape) == 0 or (shape < 0).any():
            raise ValueError("values must be 1-D, and dense_shape a list of lengths")
        if indices.size == 0:
            indices = indices.reshape(0, len(shape))
        if indices.shape != (wanted := (len(values), len(shape))):
            raise ValueError(f"expected indices of shape {wanted}, found {indices.shape}")
        if (outside := ((indices < 0) | (indices >= shape)).any(axis=1)).any():
            raise ValueError(f"the index {indices[outside][0]} is outside the shape {shape}")
        self.indices, self.values, self.dense_shape = indices, values, shape

    @classmethod
    def _unchecked(cls, indices: Array, values: Array, dense_shape: Array) -> Sparse:
        sparse = object.__new__(cls)
        sparse.indices, sparse.values, sparse.dense_shape = indices, values, dense_shape
        return sparse

    def to_dense(self, default_value: Any = None) -> Array:
        """Return a new array, with `default_value` elsewhere: by default 0 or an empty string.

        An index that occurs twice is a ValueError, since one of its values would be lost.
        """
        dtype = self.values.dtype
        dense = np.full(self.dense_shape, padding(default_value, dtype).reshape(()), dtype)
        cells = self.indices @ (np.array(dense.strides) // dense.itemsize)
        if (cells[1:] <= cells[:-1]).any() and len(np.unique(cells)) < len(cells):
            raise ValueError("an index is repeated, so there is no dense form")
        dense.reshape(-1)[cells] = self.values
        return dense

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unchecked, (self.indices, self.values, self.dense_shape)

    def __repr__(self) -> str:
        return f"Sparse({self.indices!r}, {self.values!r}, {self.dense_shape!r})"
