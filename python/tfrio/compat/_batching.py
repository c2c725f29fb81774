"""Joining the elements of a dataset into a batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from tfrio import ParseError, Sparse
from tfrio._arrays import map_leaves, padding, stack_leaves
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
    if isinstance(first, Tensor):
        return _stack_dense(leaves)
    batch = stack_leaves([as_plain(leaf) for leaf in leaves])
    if isinstance(batch, list):
        raise _unlike_shapes(leaves)
    return as_leaf(batch)


def _stack_dense(leaves: Sequence[Tensor]) -> Tensor:
    try:
        if leaves[0].dtype.hasobject:  # `np.array` would keep scalar tensors as the objects.
            batch = wrap(np.concatenate([np.asarray(leaf)[None] for leaf in leaves]))
        else:
            batch = wrap(np.array(leaves))
    except ValueError:
        raise _unlike_shapes(leaves) from None
    if all(leaf._origins for leaf in leaves):
        batch._origins = [origin for leaf in leaves for origin in leaf._origins or ()]
    return batch


def _unlike_shapes(leaves: Sequence[Any]) -> ParseError:
    first = leaves[0].shape
    other = next(leaf.shape for leaf in leaves if leaf.shape != first)
    return ParseError(
        f"cannot batch shape {list(first)} with {list(other)}; padded_batch pads them"
    )


def slices_of(element: Any) -> Callable[[], Iterator[Any]]:
    """Undo `stack` for a nest of tensors. Each call of the result starts a pass over the rows."""
    lengths: set[int] = set()

    def as_rows(leaf: Any) -> Any:
        rows = _sparse_rows(as_plain(leaf)) if isinstance(leaf, SparseTensor) else leaf
        lengths.add(len(rows))
        return rows

    columns = map_leaves(as_rows, element)
    if len(lengths) != 1:
        raise ValueError(f"expected tensors of one length, found lengths {sorted(lengths)}")
    (length,) = lengths
    return lambda: (map_leaves(itemgetter(row), columns) for row in range(length))


def _sparse_rows(sparse: Sparse) -> list[SparseTensor]:
    length, *shape = sparse.dense_shape.tolist()
    masks = (sparse.indices[:, 0] == row for row in range(length))
    return [SparseTensor(sparse.indices[kept, 1:], sparse.values[kept], shape) for kept in masks]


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
