"""How each spec checks a value and lays it out under its keys."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from tfrio._arrays.columns import Array, Lists, Offsets, Strings
from tfrio._arrays.ragged import Ragged
from tfrio._arrays.sparse import Sparse
from tfrio._arrays.splits import lengths_of, positions, splits_of, uniform_splits
from tfrio._arrays.values import BYTES_LIKE, as_array
from tfrio._schema.keys import keys_of
from tfrio._schema.partitions import divide, encode_partition
from tfrio._schema.specs import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    KeyedPartition,
    RaggedFeature,
    RawFeature,
    Shape,
    ShapedFeature,
    SparseFeature,
    Spec,
)


class Store(ABC):
    """Both methods return a part for each of `keys`, or raise TypeError or ValueError."""

    def __init__(self, name: str, spec: Spec, *, required: bool = False) -> None:
        self.name = name
        self.spec = spec
        self.keys = keys_of(name, spec)
        self.required = required

    @abstractmethod
    def record(self, value: Any) -> list[Any]: ...

    @abstractmethod
    def column(self, column: Any) -> list[Any] | None:
        """Store many records at once, or return None to have them stored one by one."""

    def _convert(self, value: Any) -> Array:
        return as_array(value, self.spec.dtype)


def make_store(name: str, spec: Spec) -> Store:
    match spec:
        case FixedLenFeature():
            return _Fixed(name, spec, required=spec.default_value is None)
        case RawFeature():
            return _Raw(name, spec, required=True)
        case ShapedFeature():
            return _Shaped(name, spec, required=True)
        case SparseFeature():
            return _Sparse(name, spec)
        case RaggedFeature() if spec.partitions:
            return _Partitioned(name, spec)
    return _AnyLength(name, spec)


class _Fixed(Store):
    spec: FixedLenFeature

    def record(self, value: Any) -> list[Any]:
        array = self._convert(value)
        _check_shape(array.shape, self.spec.shape)
        return [array]

    def column(self, column: Any) -> list[Any] | None:
        array = self._convert(_rectangular(column))
        _check_shape(array.shape[1:], self.spec.shape)
        return [array]


class _Raw(Store):
    spec: RawFeature

    def record(self, value: Any) -> list[Any]:
        if isinstance(value, BYTES_LIKE):  # These are the tensor's bytes already.
            data = bytes(value)
            if len(data) % self.spec.dtype.itemsize:
                raise ValueError(f"{len(data)} bytes are not a whole number of {self.spec.dtype}")
            _check_shape((len(data) // self.spec.dtype.itemsize,), self.spec.shape)
            return [data]
        array = self._convert(value)
        _check_shape(array.shape, self.spec.shape)
        return [array.tobytes()]

    def column(self, column: Any) -> list[Any] | None:
        if not _is_array(column):
            return None
        array = self._convert(column)
        _check_shape(array.shape[1:], self.spec.shape)
        return [_raw_column(array)]


class _Shaped(Store):
    spec: ShapedFeature

    def record(self, value: Any) -> list[Any]:
        array = self._convert(value)
        return [array.tobytes() if self.spec.raw else array, np.array(array.shape, np.int64)]

    def column(self, column: Any) -> list[Any] | None:
        if not _is_array(column):
            return None
        array = self._convert(column)
        shapes = np.tile(np.array(array.shape[1:], np.int64), (len(array), 1))
        return [_raw_column(array) if self.spec.raw else array, shapes]


class _AnyLength(Store):
    """VarLenFeature, FixedLenSequenceFeature, and RaggedFeature without partitions."""

    def record(self, value: Any) -> list[Any]:
        if isinstance(value, Sparse):
            value = _left_aligned(_batch_of_one(value)).flat_values
        array = self._convert(value)
        self._check_rows(array.shape)
        return [array]

    def column(self, column: Any) -> list[Any] | None:
        if isinstance(column, Sparse):
            column = _left_aligned(column)
        if isinstance(column, Ragged) and len(column.nested_row_splits) == 1:
            values = self._convert(column.flat_values)
            splits = column.row_splits.astype(np.int64) * math.prod(values.shape[1:])
            self._check_rows(values.shape)
            if isinstance(self.spec, FixedLenSequenceFeature):
                divide(splits, max(math.prod(self.spec.shape), 1))
            return [Lists(values.reshape(-1), splits)]
        if not _is_array(column):
            return None
        array = self._convert(column)
        self._check_rows(array.shape[1:])
        return [array]

    def _check_rows(self, shape: Shape) -> None:
        if isinstance(self.spec, FixedLenSequenceFeature) and 0 not in shape:
            _check_shape(shape, (-1, *self.spec.shape))


class _Partitioned(Store):
    spec: RaggedFeature

    def record(self, value: Any) -> list[Any]:
        return [lists.values for lists in self.column([value])]

    def column(self, column: Any) -> list[Any]:
        values, (rows, *levels) = self._unnest(column, len(self.spec.partitions) + 1)
        parts = []
        for partition, inner in zip(self.spec.partitions, levels, strict=True):
            if isinstance(partition, KeyedPartition):
                parts.append(Lists(*encode_partition(partition, rows, inner)))
            elif wrong := set(lengths_of(inner).tolist()) - {partition.length}:
                raise ValueError(f"expected rows of length {partition.length}, found {min(wrong)}")
            rows = inner[rows]
        return [Lists(values, rows), *parts]

    def _unnest(self, rows: Any, depth: int) -> tuple[Array, list[Offsets]]:
        """Return the flat values of rows nested `depth` deep, and the splits of each level."""
        wrong_depth = ValueError(f"expected a value with {len(self.spec.partitions) + 1} axes")
        levels: list[Offsets] = []
        while len(levels) < depth:
            if isinstance(rows, Ragged):
                splits, rows = rows.row_splits.astype(np.int64), rows.values
            elif isinstance(rows, np.ndarray) and rows.ndim > 1:
                splits = uniform_splits(len(rows), rows.shape[1])
                rows = rows.reshape(splits[-1], *rows.shape[2:])
            elif all(map(_is_sequence, rows)):
                splits = splits_of(np.array([len(row) for row in rows], np.int64))
                rows = [item for row in rows for item in row]
            else:
                raise wrong_depth
            levels.append(splits)
        if isinstance(rows, Ragged) or (values := self._convert(rows)).ndim != 1:
            raise wrong_depth
        return values, levels


class _Sparse(Store):
    spec: SparseFeature

    def record(self, value: Any) -> list[Any]:
        if not isinstance(value, Sparse):
            raise TypeError(f"expected a Sparse, found {type(value).__name__}")
        return [lists.values for lists in self.column(_batch_of_one(value)) or ()]

    def column(self, column: Any) -> list[Any] | None:
        if not isinstance(column, Sparse):
            return None
        if (shape := column.dense_shape[1:].tolist()) != list(self.spec._shape):
            raise ValueError(f"expected the dense shape {list(self.spec._shape)}, found {shape}")
        indices, values, splits = _by_record(column)
        return [Lists(part, splits) for part in (self._convert(values), *indices.T.copy())]


def _check_shape(found: Shape, wanted: Shape) -> None:
    """Accept the shape itself, or one that differs from it only by being flat or by axes of 1."""
    if found == wanted:
        return
    size, exact = math.prod(found), wanted
    if -1 in wanted:
        exact = tuple(size // max(-math.prod(wanted), 1) if n == -1 else n for n in wanted)
    if size == math.prod(exact):
        if len(found) <= 1 or len(wanted) <= 1:
            return
        if [n for n in found if n != 1] == [n for n in exact if n != 1]:
            return
    raise ValueError(f"expected shape {list(wanted)}, found {list(found)}")


def _is_array(column: Any) -> bool:
    """Tell whether all records are sure to have one shape, unlike those of a list of arrays."""
    return isinstance(column, np.ndarray) and column.dtype != object


def _is_sequence(row: Any) -> bool:
    return isinstance(row, (list, tuple, Ragged)) or getattr(row, "ndim", 0) > 0


def _rectangular(column: Any) -> Any:
    if not isinstance(column, Ragged):
        return column
    if any(len(splits) > 1 and np.ptp(lengths_of(splits)) for splits in column.nested_row_splits):
        raise ValueError("the rows differ in length")
    return column.to_tensor()


def _raw_column(array: Array) -> Lists:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    offsets = uniform_splits(len(array), array.itemsize * math.prod(array.shape[1:]))
    return Lists(Strings(data, offsets), uniform_splits(len(array), 1))


def _batch_of_one(value: Sparse) -> Sparse:
    indices = np.insert(value.indices, 0, 0, axis=1)
    return Sparse._unchecked(indices, value.values, np.insert(value.dense_shape, 0, 1))


def _by_record(column: Sparse) -> tuple[Array, Array, Offsets]:
    """Group a batch's entries by record; return their other indices, values and splits."""
    order = np.lexsort(column.indices.T[::-1])
    counts = np.bincount(column.indices[:, 0], minlength=column.dense_shape[0])
    return column.indices[order, 1:], column.values[order], splits_of(counts)


def _left_aligned(column: Sparse) -> Ragged:
    """Return the lists that a VarLenFeature reads as `column`."""
    indices, values, splits = _by_record(column)
    if not np.array_equal(indices, positions(splits)[:, None]):
        raise ValueError("a plain list cannot keep the indices of this Sparse; use SparseFeature")
    return Ragged._unchecked(values, (splits,))
