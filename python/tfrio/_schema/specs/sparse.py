"""The specs that read lists as a `Sparse`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tfrio._arrays import (
    INT64,
    Array,
    Lists,
    Shape,
    Sparse,
    as_array,
    lengths_of,
    list_dtype,
    longest_of,
    positions,
    row_ids,
    spread,
)
from tfrio._schema.base import Decoded, Division, Place, Spec, StoredKey
from tfrio._schema.checks import ShapeLike, as_integers, as_key
from tfrio._schema.partitions import refuse
from tfrio._schema.specs.dense import not_in_context
from tfrio._schema.specs.ragged import RaggedFeature
from tfrio._schema.specs.values import batch_of_one, by_record, plain_list, plain_lists


class VarLenFeature(Spec):
    """A list of any length, read as a `Sparse` of shape `[B, longest]`.

    Args:
        dtype: As for `FixedLenFeature`.
    """

    _is_padded = False

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype=list_dtype(dtype))

    @property
    def _form(self) -> str:
        return "sparse"

    def _keys(self, name: str) -> list[StoredKey]:
        return [StoredKey(name, self.dtype)]

    _list_keys = _keys

    def _assemble(self, lists: Sequence[Decoded], single: bool, threads: int) -> Sparse:
        (own,) = lists
        splits, steps = own.splits, own.steps
        axes = [row_ids(splits), positions(splits)]
        shape = [len(splits) - 1, longest_of(lengths_of(splits))]
        if steps is not None:
            axes[:1] = spread(row_ids(steps), splits), spread(positions(steps), splits)
            shape[:1] = len(steps) - 1, longest_of(lengths_of(steps))
        return _sparse(axes, own.values, shape, single)

    def _store(self, value: Any) -> list[Any]:
        return [plain_list(value, self.dtype)]

    def _store_batch(self, column: Any, threads: int) -> list[Any]:
        return [plain_lists(column, self.dtype)]

    def _division(self, name: str, count: int) -> Division:
        return RaggedFeature(self.dtype)._division(name, count)

    def _list_division(self, name: str) -> Division:
        return RaggedFeature(self.dtype)._list_division(name)

    def _table_columns(self, keys: list[StoredKey]) -> list[StoredKey]:
        return keys


class SparseFeature(Spec):
    """Values and their positions, read as a `Sparse` of shape `[B, *size]`.

    Args:
        index_key: The key of the positions, or a list of keys, one for each axis.
        value_key: The key of the values.
        dtype: As for `FixedLenFeature`.
        size: The length of the axis, or a list of lengths.
        already_sorted: Whether to keep the entries in their stored order, rather than sort them.
    """

    index_key: str | tuple[str, ...]
    value_key: str
    size: int | Shape
    already_sorted: bool

    def __init__(
        self,
        index_key: str | Iterable[str],
        value_key: str,
        dtype: Any,
        size: ShapeLike,
        already_sorted: bool = False,
    ) -> None:
        keys = [index_key] if isinstance(index_key, (str, bytes)) else list(index_key)
        sizes = as_integers("size", size)
        if not keys or len(keys) != len(sizes):
            raise ValueError(f"index_key {keys} and size {list(sizes)} must name the same axes")
        if not all(0 <= length <= np.iinfo(INT64).max for length in sizes):
            raise ValueError(f"size must be from 0 to 2**63 - 1, not {size}")
        axes = tuple(as_key("index_key", key) for key in keys)
        super().__init__(
            index_key=index_key if isinstance(index_key, str) else axes,
            value_key=as_key("value_key", value_key),
            dtype=list_dtype(dtype),
            size=sizes[0] if isinstance(index_key, str) else sizes,
            already_sorted=bool(already_sorted),
        )

    @property
    def _index_keys(self) -> tuple[str, ...]:
        return (self.index_key,) if isinstance(self.index_key, str) else self.index_key

    @property
    def _shape(self) -> Shape:
        return (self.size,) if isinstance(self.size, int) else self.size

    @property
    def _form(self) -> str:
        return "sparse"

    def _keys(self, name: str) -> list[StoredKey]:
        indices = [StoredKey(key, INT64) for key in self._index_keys]
        return [StoredKey(self.value_key, self.dtype), *indices]

    def _refusal(self, place: Place) -> str | None:
        return not_in_context(self) if place == "context" else None

    def _assemble(self, lists: Sequence[Decoded], single: bool, threads: int) -> Sparse:
        own, *indices = lists
        for key, size, index in zip(self._index_keys, self._shape, indices, strict=True):
            _check_index(key, size, index, lengths_of(own.splits))
        values, axes = own.values, [row_ids(own.splits), *(index.values for index in indices)]
        if not self.already_sorted:
            order = np.lexsort(axes[::-1])
            values, axes = values[order], [axis[order] for axis in axes]
        return _sparse(axes, values, [len(own.splits) - 1, *self._shape], single)

    def _store(self, value: Any) -> list[Any]:
        column = batch_of_one(value) if isinstance(value, Sparse) else value
        return [lists.values for lists in self._store_batch(column, 1)]

    def _store_batch(self, column: Any, threads: int) -> list[Any]:
        if not isinstance(column, Sparse):
            raise TypeError(f"expected a Sparse, found {type(column).__name__}")
        if (shape := column.dense_shape[1:].tolist()) != list(self._shape):
            raise ValueError(f"expected the dense shape {list(self._shape)}, found {shape}")
        indices, values, splits = by_record(column)
        return [Lists(each, splits) for each in (as_array(values, self.dtype), *indices.T.copy())]


def _check_index(key: str, size: int, index: Decoded, counts: Array) -> None:
    found = lengths_of(index.splits)
    refuse(found != counts, lambda i: f"{key!r} has {found[i]} indices for {counts[i]} values")
    refuse(
        (index.values < 0) | (index.values >= size),
        lambda i: f"{key!r} holds the index {index.values[i]}, but the size is {size}",
        index.splits,
    )


def _sparse(axes: list[Array], values: Array, shape: list[int], single: bool) -> Sparse:
    if single:
        axes, shape = axes[1:], shape[1:]
    return Sparse._unchecked(np.stack(axes, axis=1), values, np.array(shape, np.int64))
