"""Rows of different lengths."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, SupportsIndex

import numpy as np

from tfrio._arrays.columns import Array
from tfrio._arrays.dtypes import INT64
from tfrio._arrays.splits import lengths_of, pad, positions, rows_of, splits_of, spread
from tfrio._arrays.values import as_array, natural_array, padding


class Ragged:
    """Rows of different lengths, laid out as in TensorFlow's RaggedTensor.

    Row i is `values[row_splits[i]:row_splits[i + 1]]`.

    Args:
        flat_values: What the innermost splits divide.
        nested_row_splits: The splits of each ragged axis, outermost first.

    Raises:
        ValueError: The splits do not ascend from 0 to the number of items that they divide.
    """

    __slots__ = ("flat_values", "nested_row_splits")

    flat_values: Array
    nested_row_splits: tuple[Array, ...]

    def __init__(self, flat_values: Any, nested_row_splits: Iterable[Any]) -> None:
        self.flat_values = natural_array(flat_values)
        self.nested_row_splits = tuple(map(_as_splits, nested_row_splits))
        if self.flat_values.ndim == 0 or not self.nested_row_splits:
            raise ValueError("a Ragged needs an array of values and at least one array of splits")
        count = len(self.flat_values)
        for splits in reversed(self.nested_row_splits):
            if splits[0] != 0 or splits[-1] != count or (splits[1:] < splits[:-1]).any():
                raise ValueError(f"row splits must ascend from 0 to {count}, unlike {splits}")
            count = len(splits) - 1

    @classmethod
    def _unchecked(cls, flat_values: Array, nested_row_splits: tuple[Array, ...]) -> Ragged:
        ragged = object.__new__(cls)
        ragged.flat_values, ragged.nested_row_splits = flat_values, nested_row_splits
        return ragged

    @property
    def row_splits(self) -> Array:
        """The splits of the outermost ragged axis."""
        return self.nested_row_splits[0]

    @property
    def values(self) -> Ragged | Array:
        """All rows end to end, which is a Ragged if there are more ragged axes."""
        inner = self.nested_row_splits[1:]
        return self._unchecked(self.flat_values, inner) if inner else self.flat_values

    def row_lengths(self) -> Array:
        """Return how long each row is."""
        return lengths_of(self.row_splits)

    def to_tensor(
        self, default_value: Any = None, shape: Iterable[SupportsIndex | None] | None = None
    ) -> Array:
        """Return a new array, padded with `default_value`: by default 0 or an empty string.

        Args:
            default_value: The padding.
            shape: The result's shape, to which each axis is padded or cut. None or -1 keeps an
                axis as long as its longest row.

        Examples:
            >>> tfrio.Ragged([1, 2, 3, 4], [[0, 3, 4]]).to_tensor(shape=[None, 2]).tolist()
            [[1, 2], [4, 0]]
        """
        dense, levels = self.flat_values, len(self.nested_row_splits)
        fill = padding(default_value, dense.dtype)
        rows, *lengths = _as_lengths(shape, levels + dense.ndim)
        dense = _resized(dense, [None, *lengths[levels:]], fill)
        for splits, length in reversed(list(zip(self.nested_row_splits, lengths, strict=False))):
            dense = pad(dense, splits, fill, length)
        dense = _resized(dense, [rows], fill)
        return dense.copy() if np.may_share_memory(dense, self.flat_values) else dense

    def to_list(self) -> list[Any]:
        """Return the rows as nested Python lists."""
        rows: list[Any] = self.flat_values.tolist()
        for splits in reversed(self.nested_row_splits):
            rows = rows_of(rows, splits)
        return rows

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    def __iter__(self) -> Iterator[Any]:
        values = self.values
        return (values[start:end] for start, end in pairwise(self.row_splits.tolist()))

    def __getitem__(self, index: SupportsIndex | slice | Sequence[int] | Array) -> Any:
        """Return one row, or a Ragged of the rows that a slice, an index array or a mask picks."""
        if isinstance(index, slice):
            rows = range(len(self))[index]
            if rows.step != 1:
                return self._take(np.arange(rows.start, rows.stop, rows.step))
            return self._between(rows.start, rows.start + len(rows))
        if isinstance(index, (list, range)) or getattr(index, "ndim", 0) > 0:
            picks = np.asarray(index)
            if picks.ndim != 1:
                raise IndexError(f"rows are picked by one axis, not by the shape {picks.shape}")
            return self._take(np.arange(len(self))[picks if len(picks) else []])
        row = operator.index(index)  # type: ignore[arg-type]
        if not -len(self) <= row < len(self):
            raise IndexError(f"row {row} is out of range for {len(self)} rows")
        row %= len(self)
        return self.values[self.row_splits[row] : self.row_splits[row + 1]]

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unchecked, (self.flat_values, self.nested_row_splits)

    def __repr__(self) -> str:
        return f"Ragged({self.flat_values!r}, {self.nested_row_splits!r})"

    def _between(self, start: int, end: int) -> Ragged:
        nested = []
        for splits in self.nested_row_splits:
            nested.append(splits[start : end + 1] - splits[start])
            start, end = int(splits[start]), int(splits[end])
        return self._unchecked(self.flat_values[start:end], tuple(nested))

    def _take(self, rows: Array) -> Ragged:
        nested = []
        for splits in self.nested_row_splits:
            taken = splits_of(lengths_of(splits)[rows])
            rows = spread(splits[rows], taken) + positions(taken)
            nested.append(taken.astype(splits.dtype) if taken[-1] < 2**31 else taken)
        return self._unchecked(self.flat_values[rows], tuple(nested))


def _as_splits(value: Any) -> Array:
    splits = np.asarray(value)
    if splits.ndim != 1 or len(splits) == 0:
        raise ValueError("nested_row_splits must be a list of 1-D arrays, such as [[0, 2, 3]]")
    return splits if splits.dtype == np.int32 else as_array(splits, INT64)


def _as_lengths(shape: Iterable[SupportsIndex | None] | None, axes: int) -> list[int | None]:
    given = [None] * axes if shape is None else list(shape)
    lengths = [-1 if length is None else operator.index(length) for length in given]
    if len(lengths) != axes or min(lengths) < -1:
        raise ValueError(f"shape must have a length or None for each of {axes} axes, not {given}")
    return [None if length == -1 else length for length in lengths]


def _resized(array: Array, lengths: list[int | None], fill: Array) -> Array:
    """Pad or cut the first axes to `lengths`."""
    shape = list(array.shape)
    shape[: len(lengths)] = [shape[i] if n is None else n for i, n in enumerate(lengths)]
    if tuple(shape) == array.shape:
        return array
    resized = np.full(shape, fill, array.dtype)
    kept = tuple(map(slice, map(min, shape, array.shape)))
    resized[kept] = array[kept]
    return resized
