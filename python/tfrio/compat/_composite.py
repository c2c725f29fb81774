"""`Sparse` and `Ragged` whose parts are tensors, and the conversions to and from plain results."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfrio import Ragged, Sparse
from tfrio._arrays import Array, map_leaves
from tfrio.compat._tensor import Tensor, TensorShape, convert, wrap


class SparseTensorValue(NamedTuple):
    """What `Session.run` gives for a sparse tensor."""

    indices: Array
    values: Array
    dense_shape: Array


class SparseTensor(Sparse):
    """A `tfrio.Sparse` whose `indices`, `values` and `dense_shape` are tensors."""

    __slots__ = ()

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        super().__init__(indices, convert(values), dense_shape)
        self.indices, self.values, self.dense_shape = map(wrap, _sparse_parts(self))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.dense_shape.tolist())

    def to_dense(self, default_value: Any = None) -> Tensor:
        return wrap(as_plain(self).to_dense(as_plain(default_value)))


class RaggedTensor(Ragged):
    """A `tfrio.Ragged` whose `flat_values` and `nested_row_splits` are tensors."""

    __slots__ = ()

    def __init__(self, flat_values: Any, nested_row_splits: Iterable[Any]) -> None:
        super().__init__(convert(flat_values), nested_row_splits)
        self.flat_values = wrap(self.flat_values)
        self.nested_row_splits = tuple(map(wrap, self.nested_row_splits))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.flat_values.dtype

    @property
    def shape(self) -> TensorShape:
        """The size of each axis, which is None for a ragged one."""
        ragged = [None] * len(self.nested_row_splits)
        return TensorShape([len(self), *ragged, *self.flat_values.shape[1:]])

    def row_lengths(self) -> Tensor:
        return wrap(np.diff(np.asarray(self.row_splits)))

    def to_tensor(self, default_value: Any = None, shape: Any = None) -> Tensor:
        """Pad with `default_value`, to `shape` or else to the longest rows."""
        return wrap(as_plain(self).to_tensor(as_plain(default_value), shape))

    def numpy(self) -> Array:
        """Return the rows as an array of arrays or, if they are of one shape, as one array."""
        rows = [row.numpy() for row in self]
        if len({row.shape for row in rows}) == 1:
            return np.stack(rows)
        return np.fromiter(rows, object, len(rows))

    def __iter__(self) -> Iterator[Any]:
        return map(as_leaf, as_plain(self))

    def __getitem__(self, index: Any) -> Any:
        return as_leaf(as_plain(self)[index])


def as_leaf(value: Any) -> Any:
    """Return a result as a dense, sparse or ragged tensor."""
    if value is None or isinstance(value, (Tensor, SparseTensor, RaggedTensor)):
        return value
    if isinstance(value, Sparse):
        return SparseTensor._unchecked(*map(wrap, _sparse_parts(value)))
    if isinstance(value, Ragged):
        splits = tuple(map(wrap, value.nested_row_splits))
        return RaggedTensor._unchecked(wrap(value.flat_values), splits)
    return convert(value)


def as_tensors(nest: Any) -> Any:
    """Return a new nest of tensors. Every element comes here, so the usual cases go first."""
    if type(nest) is dict:
        tensors = nest.copy()
        for key, part in nest.items():
            if type(part) is np.ndarray and part.dtype.kind in "biuf":
                tensors[key] = part.view(Tensor)
            elif type(part) is not Tensor:
                tensors[key] = as_tensors(part)
        return tensors
    if type(nest) is tuple:
        return tuple(map(as_tensors, nest))
    return nest if type(nest) is Tensor else map_leaves(as_leaf, nest)


def as_fetched(value: Any) -> Any:
    """Return a tensor as `Session.run` does: a copy that is the caller's to change."""
    if isinstance(value, SparseTensor):
        return SparseTensorValue(*map(np.array, _sparse_parts(value)))
    return value.numpy() if isinstance(value, Tensor) else as_plain(value)


def as_plain(value: Any) -> Any:
    """Undo `as_leaf`, without copying."""
    if isinstance(value, Tensor):
        return np.asarray(value)[()]
    if isinstance(value, SparseTensor):
        return Sparse._unchecked(*_sparse_parts(value))
    if isinstance(value, RaggedTensor):
        splits = tuple(map(np.asarray, value.nested_row_splits))
        return Ragged._unchecked(np.asarray(value.flat_values), splits)
    return value


def _sparse_parts(sparse: Sparse) -> list[Array]:
    return [np.asarray(sparse.indices), np.asarray(sparse.values), np.asarray(sparse.dense_shape)]
