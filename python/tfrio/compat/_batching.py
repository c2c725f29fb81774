"""Joining the elements of a dataset into a batch."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from tfrio import ParseError
from tfrio._internal import map_leaves, padding, stack_leaves
from tfrio.compat._composite import SparseTensor, as_leaf, as_plain
from tfrio.compat._tensor import Tensor, wrap


def stack(*leaves: Any) -> Any:
    """Join tensors along a new first axis. As in TensorFlow, unlike ones are an error."""
    first = leaves[0]
    if len(set(map(type, leaves))) > 1:
        raise ParseError("cannot batch dense, sparse and ragged tensors together")
    if first is None:
        return None
    _check_dtypes(leaves)
    batch: Any = []
    if isinstance(first, Tensor) and first.dtype != object:
        with contextlib.suppress(ValueError):  # The quickest way to learn that shapes differ.
            batch = np.array(leaves)
    else:
        batch = stack_leaves([as_plain(leaf) for leaf in leaves])
    if isinstance(batch, list):
        other = next(leaf for leaf in leaves if leaf.shape != first.shape)
        shapes = f"{list(first.shape)} with {list(other.shape)}"
        raise ParseError(f"cannot batch shape {shapes}; padded_batch pads them")
    batch = as_leaf(batch)
    if isinstance(first, Tensor) and all(leaf._origins for leaf in leaves):
        batch._origins = [origin for leaf in leaves for origin in leaf._origins]
    return batch


class _SparseRows:
    def __init__(self, tensor: SparseTensor) -> None:
        self._sparse = as_plain(tensor)

    def __len__(self) -> int:
        return int(self._sparse.dense_shape[0])

    def __getitem__(self, row: int) -> SparseTensor:
        sparse = self._sparse
        kept = sparse.indices[:, 0] == row
        return SparseTensor(sparse.indices[kept, 1:], sparse.values[kept], sparse.dense_shape[1:])


def rows_of(element: Any) -> Iterator[Any]:
    """Undo `stack` for a nest of tensors."""
    lengths: set[int] = set()
    element = map_leaves(lambda x: _SparseRows(x) if isinstance(x, SparseTensor) else x, element)
    map_leaves(lambda leaf: lengths.add(len(leaf)), element)
    if len(lengths) != 1:
        raise ValueError(f"expected tensors of one length, found lengths {sorted(lengths)}")
    return (map_leaves(itemgetter(row), element) for row in range(lengths.pop()))


def pad(elements: Sequence[Any], shapes: Any, fills: Any) -> Any:
    """Batch `elements`. `shapes` and `fills` have their structure, or are one value for all."""
    first = elements[0]
    return map_leaves(_pad_leaves, first, _spread(shapes, first), _spread(fills, first), *elements)


def _spread(setting: Any, element: Any) -> Any:
    if isinstance(element, Mapping):
        parts = setting if isinstance(setting, Mapping) else dict.fromkeys(element, setting)
        return {key: _spread(parts[key], value) for key, value in element.items()}
    if isinstance(element, tuple):
        items = setting if isinstance(setting, tuple) else [setting] * len(element)
        return tuple(_spread(*pair) for pair in zip(items, element, strict=True))
    return setting


def _pad_leaves(first: Any, shape: Any, fill: Any, *leaves: Tensor) -> Tensor:
    if not all(isinstance(leaf, Tensor) for leaf in leaves):
        raise TypeError("padded_batch takes dense tensors; call tf.sparse.to_dense or to_tensor")
    _check_dtypes(leaves)
    arrays = [np.asarray(leaf) for leaf in leaves]
    wanted = [None] * first.ndim if shape is None else np.ravel(shape).tolist()
    for array in arrays:
        if array.ndim != len(wanted) or any(
            limit not in (None, -1) and size > limit
            for limit, size in zip(wanted, array.shape, strict=True)
        ):
            raise ParseError(f"cannot pad shape {list(array.shape)} to {wanted}")
    sizes = [
        max(array.shape[axis] for array in arrays) if limit in (None, -1) else limit
        for axis, limit in enumerate(wanted)
    ]
    batch = np.full([len(arrays), *sizes], padding(fill, first.dtype), first.dtype)
    for row, array in enumerate(arrays):
        corner: Any = (row, *map(slice, array.shape), ...)
        batch[corner] = array
    return wrap(batch)


def _check_dtypes(leaves: Sequence[Any]) -> None:
    dtype = leaves[0].dtype
    for leaf in leaves:
        if leaf.dtype != dtype:
            raise ParseError(f"cannot batch {dtype} with {leaf.dtype}; use tf.cast")
