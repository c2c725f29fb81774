"""Batches of arrays as batches of tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from tfrio import FixedLenSequenceFeature, Ragged, RaggedFeature, Sparse
from tfrio._arrays import map_leaves, stack


def collate(examples: Sequence[Any]) -> Any:
    """Join a `Source`'s items into a batch of tensors, as a `DataLoader`'s `collate_fn`.

    Args:
        examples: Nests of dicts and tuples that have the same keys.

    Returns:
        One such nest. Features of varying length come as in `Source.batch`: as a `Ragged`, as a
        `Sparse` or padded. Other leaves are stacked if their shapes agree, and otherwise listed.

    Raises:
        ValueError: The examples have different keys.
    """
    batch = stack(examples)
    # `Source.__getitems__` gives a list that knows its schema.
    features = getattr(examples, "features", None) or {}
    if (lists := getattr(examples, "sequence_features", None)) is None:
        _join_rows(batch, features)
        return as_tensors(batch)
    context, steps = batch
    _join_rows(context, features)
    return as_tensors((context, steps, _join_rows(steps, lists)))


def _join_rows(batch: Any, schema: Mapping[str, Any]) -> dict[str, Any]:
    """Give a feature one type in every batch, and return the lengths of the rows that it pads."""
    lengths: dict[str, Any] = {}
    for name, spec in schema.items():
        if name not in batch:
            continue
        rows = batch[name]
        if isinstance(spec, Mapping):
            lengths[name] = _join_rows(rows, spec)
        elif isinstance(spec, RaggedFeature) and not isinstance(rows, Ragged):
            batch[name] = _ragged(rows, spec.row_splits_dtype)
        elif isinstance(spec, FixedLenSequenceFeature):
            ragged = _ragged(rows, np.int64)
            batch[name], lengths[name] = ragged.to_tensor(spec.default_value), ragged.row_lengths()
    return lengths


def _ragged(rows: Any, splits_dtype: Any) -> Ragged:
    return Ragged(np.concatenate(rows), [np.cumsum([0, *map(len, rows)], dtype=splits_dtype)])


def as_tensors(batch: Any) -> Any:
    """Wrap every array of numbers, the parts of `Ragged` and `Sparse` too."""
    return map_parts(_as_tensor, batch)


def dense_as_tensors(batch: Any) -> Any:
    """Wrap the arrays of numbers, and leave `Ragged` and `Sparse` as they are."""
    return map_leaves(_as_tensor, batch, lists=True)


def map_tensors(function: Callable[[torch.Tensor], Any], batch: Any) -> Any:
    return map_parts(lambda part: function(part) if isinstance(part, torch.Tensor) else part, batch)


def map_parts(
    function: Callable[[Any], Any],
    batch: Any,
    ragged: type[Ragged] | None = None,
    sparse: type[Sparse] | None = None,
) -> Any:
    """As `map_leaves`, but go into lists, `Ragged` and `Sparse` too."""

    def visit(leaf: Any) -> Any:
        if isinstance(leaf, Ragged):
            splits = tuple(map(function, leaf.nested_row_splits))
            return (ragged or TensorRagged)._unchecked(function(leaf.flat_values), splits)
        if isinstance(leaf, Sparse):
            parts = (leaf.indices, leaf.values, leaf.dense_shape)
            return (sparse or TensorSparse)._unchecked(*map(function, parts))
        return function(leaf)

    return map_leaves(visit, batch, lists=True)


def _as_tensor(leaf: Any) -> Any:
    if type(leaf) is not np.ndarray or leaf.dtype.kind not in "biufc":
        return leaf
    # A transform may return what no tensor can share: a read-only array, or a mirrored view.
    try:
        return torch.from_numpy(leaf if leaf.flags.writeable else leaf.copy())
    except ValueError:
        return torch.from_numpy(leaf.copy())


class _OfTensors:
    """What PyTorch, Lightning and Accelerate look for in an object that holds tensors."""

    __slots__ = ()

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> Any:
        return map_tensors(lambda part: part.to(device, non_blocking=non_blocking), self)

    def pin_memory(self) -> Any:
        return map_tensors(lambda part: part.pin_memory(), self)


class TensorRagged(_OfTensors, Ragged):
    __slots__ = ()

    def to_tensor(self, default_value: Any = None, shape: Any = None) -> Any:
        return _through_numpy(Ragged.to_tensor, self.row_splits.device, self, default_value, shape)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int):
            return super().__getitem__(index)
        return _through_numpy(Ragged.__getitem__, self.row_splits.device, self, index)


class TensorSparse(_OfTensors, Sparse):
    __slots__ = ()

    def to_dense(self, default_value: Any = None) -> Any:
        return _through_numpy(Sparse.to_dense, self.indices.device, self, default_value)


def _through_numpy(method: Callable[..., Any], device: Any, *arguments: Any) -> Any:
    def as_array(part: Any) -> Any:
        return part.cpu().numpy() if isinstance(part, torch.Tensor) else part

    result = method(*map_parts(as_array, arguments, Ragged, Sparse))
    return map_tensors(lambda part: part.to(device), as_tensors(result))
