"""Nests: dicts and tuples, to any depth. Anything else is a leaf, and so is a list."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arrays.ragged import Ragged
from tfrio._arrays.sparse import Sparse
from tfrio._arrays.splits import row_ids, splits_of


def map_leaves(function: Callable[..., Any], first: Any, *others: Any, lists: bool = False) -> Any:
    """Call `function` on the corresponding leaves of like nests, and keep their structure.

    With `lists`, a list is a part of the structure too.
    """
    return _map(lambda leaves: function(*leaves), (first, *others), lists)


def _map(function: Callable[[Sequence[Any]], Any], nests: Sequence[Any], lists: bool) -> Any:
    first = nests[0]
    if type(first) is np.ndarray:
        return function(nests)
    if isinstance(first, (dict, Mapping)):
        keys = first.keys()
        if any(not isinstance(nest, (dict, Mapping)) or nest.keys() != keys for nest in nests[1:]):
            raise ValueError(f"expected every element to be a dict with the keys {list(first)}")
        return {key: _map(function, [nest[key] for nest in nests], lists) for key in keys}
    kind = list if lists and type(first) is list else tuple
    if kind is list or type(first) is tuple or hasattr(first, "_make"):
        if any(not isinstance(nest, kind) or len(nest) != len(first) for nest in nests[1:]):
            raise ValueError(f"expected every element to be a {kind.__name__} of {len(first)}")
        parts = [_map(function, group, lists) for group in zip(*nests, strict=True)]
        return getattr(first, "_make", kind)(parts)
    return function(nests)


def stack(examples: Sequence[Any]) -> Any:
    """Join one or more like nests into a batch, with `stack_leaves` for each leaf."""
    return _map(stack_leaves, examples, False)


def stack_leaves(leaves: Sequence[Any]) -> Any:
    """Join values along a new first axis, or list them if their shapes or kinds differ.

    Strings make an object array. `Ragged`s, `Sparse`s and PyTorch's tensors make one of their kind.
    """
    if (
        len(kinds := set(map(type, leaves))) == 1
        and (alike := _stack_alike(kinds.pop(), leaves)) is not None
    ):
        return alike
    torch = sys.modules.get("torch")
    if torch and all(isinstance(leaf, torch.Tensor) for leaf in leaves):
        return torch.stack(leaves) if _agree([leaf.shape for leaf in leaves]) else list(leaves)
    if all(isinstance(leaf, Ragged) for leaf in leaves):
        return _stack_ragged(leaves)
    if all(isinstance(leaf, Sparse) for leaf in leaves):
        return _stack_sparse(leaves)
    arrays = [_as_dense(leaf) for leaf in leaves]
    if any(array is None for array in arrays) or not _can_join(arrays, first_axis=0):
        return list(leaves)
    return np.concatenate([array[None] for array in arrays])


def _stack_alike(kind: type, leaves: Sequence[Any]) -> Any:
    """Stack the usual leaves, numbers of one dtype and shape, in one call. Or else return None."""
    if kind is np.ndarray:
        return _core.stack_arrays(leaves)
    is_alike = kind in (bool, float) or issubclass(kind, (np.number, np.bool_))
    return np.array(leaves) if is_alike else None


def _agree(items: list[Any]) -> bool:
    return len(set(items)) == 1


def _can_join(arrays: list[Any], first_axis: int) -> bool:
    # NumPy would join int64 with uint64 as floats, and numbers with strings as strings.
    kinds = {array.dtype.kind for array in arrays}
    if len(kinds) > 1 and (not kinds <= set("biufc") or np.uint64 in [a.dtype for a in arrays]):
        return False
    return _agree([array.shape[first_axis:] for array in arrays])


def _as_dense(leaf: Any) -> Any:
    """Return a leaf as an array, or None if no array can stand for it."""
    if type(leaf) is np.ndarray:
        return leaf
    if isinstance(leaf, (Ragged, Sparse, np.ma.MaskedArray)):
        return None
    if isinstance(leaf, (bytes, str)):
        return np.array(leaf, object)
    if isinstance(leaf, list) and leaf:
        rows = stack_leaves(leaf)
        return rows if isinstance(rows, np.ndarray) else None
    array = np.asarray(leaf)
    return None if array.dtype == object else array


def _stack_ragged(leaves: Sequence[Ragged]) -> Any:
    values = [leaf.flat_values for leaf in leaves]
    if not (_can_join(values, 1) and _agree([len(leaf.nested_row_splits) for leaf in leaves])):
        return list(leaves)
    levels = zip(*(leaf.nested_row_splits for leaf in leaves), strict=True)
    lengths = [np.array([len(leaf) for leaf in leaves])]
    lengths += [np.concatenate([np.diff(splits) for splits in level]) for level in levels]
    nested = [splits_of(level) for level in lengths]
    if max(splits[-1] for splits in nested) < 2**31:
        nested = [splits.astype(leaves[0].row_splits.dtype) for splits in nested]
    return Ragged._unchecked(np.concatenate(values), tuple(nested))


def _stack_sparse(leaves: Sequence[Sparse]) -> Any:
    values = [leaf.values for leaf in leaves]
    if not (_can_join(values, 1) and _agree([len(leaf.dense_shape) for leaf in leaves])):
        return list(leaves)
    rows = row_ids(splits_of(np.array([len(part) for part in values])))
    indices = np.column_stack([rows, np.concatenate([leaf.indices for leaf in leaves])])
    shape = [len(leaves), *np.max([leaf.dense_shape for leaf in leaves], axis=0)]
    return Sparse._unchecked(indices, np.concatenate(values), np.array(shape, np.int64))
