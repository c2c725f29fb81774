"""Joining the elements of a dataset into a batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfrio._arrays.columns import Array
from tfrio._arrays.values import padding
from tfrio._errors import ParseError
from tfrio.compat._composite import RaggedTensor, SparseTensor
from tfrio.compat._nest import map_leaves
from tfrio.compat._tensor import Tensor, wrap


def stack(*leaves: Any) -> Any:
    """Join tensors along a new first axis."""
    first = leaves[0]
    if any(type(leaf) is not type(first) for leaf in leaves):
        raise ParseError("cannot batch dense, sparse and ragged tensors together")
    if isinstance(first, SparseTensor):
        return _stack_sparse(leaves)
    if isinstance(first, RaggedTensor):
        return _stack_ragged(leaves)
    if first is None:
        return None
    batch = wrap(_stack_dense([np.asarray(leaf) for leaf in leaves]))
    if all(leaf._origins for leaf in leaves):
        batch._origins = [origin for leaf in leaves for origin in leaf._origins]
    return batch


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
    arrays = _of_one_dtype([np.asarray(leaf) for leaf in leaves])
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


def _of_one_dtype(arrays: list[Array]) -> list[Array]:
    for array in arrays:
        if array.dtype != arrays[0].dtype:
            raise ParseError(f"cannot batch {arrays[0].dtype} with {array.dtype}; use tf.cast")
    return arrays


def _stack_dense(arrays: list[Array]) -> Array:
    for array in arrays:
        if array.shape != arrays[0].shape:
            raise ParseError(
                f"cannot batch shape {list(arrays[0].shape)} with {list(array.shape)}; "
                "padded_batch pads them"
            )
    return np.stack(_of_one_dtype(arrays))


def _concatenate(tensors: list[Any]) -> Array:
    return np.concatenate(_of_one_dtype([np.asarray(tensor) for tensor in tensors]))


def _stack_sparse(leaves: Sequence[SparseTensor]) -> SparseTensor:
    rows = np.repeat(np.arange(len(leaves)), [len(leaf.values) for leaf in leaves])
    return SparseTensor(
        np.column_stack([rows, _concatenate([leaf.indices for leaf in leaves])]),
        _concatenate([leaf.values for leaf in leaves]),
        [len(leaves), *np.max([leaf.dense_shape for leaf in leaves], axis=0)],
    )


def _stack_ragged(leaves: Sequence[RaggedTensor]) -> RaggedTensor:
    levels = zip(*(leaf.nested_row_splits for leaf in leaves), strict=True)
    lengths = [
        np.array([len(leaf) for leaf in leaves]),
        *(_concatenate([np.diff(splits) for splits in level]) for level in levels),
    ]
    dtype = leaves[0].row_splits.dtype
    return RaggedTensor(
        _concatenate([leaf.flat_values for leaf in leaves]),
        [np.concatenate([[0], np.cumsum(level)]).astype(dtype) for level in lengths],
    )
