"""How each spec checks a value and lays it out under its keys.

Each function takes a spec, a value, and whether that is a whole `batch`. It returns what to store
under each of the spec's keys, or raises TypeError or ValueError.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfrio._arrays import (
    BYTES_LIKE,
    Array,
    Lists,
    Offsets,
    Ragged,
    Shape,
    Sparse,
    Strings,
    as_array,
    lengths_of,
    positions,
    splits_of,
    uniform_splits,
    value_splits,
)
from tfrio._schema.partitions import divide, encode_partition
from tfrio._schema.specs import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    KeyedPartition,
    RaggedFeature,
    RawFeature,
    ShapedFeature,
    SparseFeature,
    Spec,
)


def fixed(spec: FixedLenFeature, value: Any, batch: bool) -> list[Any]:
    array = as_array(_rectangular(value) if isinstance(value, Ragged) else value, spec.dtype)
    _check_shape(array.shape[batch:], spec.shape)
    return [array]


def raw(spec: RawFeature, value: Any, batch: bool) -> list[Any]:
    if isinstance(value, BYTES_LIKE):  # These are the tensor's bytes already.
        count, rest = divmod(len(data := bytes(value)), spec.dtype.itemsize)
        if rest:
            raise ValueError(f"{len(data)} bytes are not a whole number of {spec.dtype}")
        _check_shape((count,), spec.shape)
        return [data]
    if batch and isinstance(value, list) and set(map(type, value)) == {bytes}:
        for of_one_size in {len(data): data for data in value}.values():
            raw(spec, of_one_size, False)
        return [value]
    array = as_array(_dense(spec, value) if batch else value, spec.dtype)
    _check_shape(array.shape[batch:], spec.shape)
    return [_raw_column(array) if batch else array.tobytes()]


def shaped(spec: ShapedFeature, value: Any, batch: bool) -> list[Any]:
    if not batch:
        array = as_array(value, spec.dtype)
        return [array.tobytes() if spec.raw else array, np.array(array.shape, np.int64)]
    array = as_array(_dense(spec, value), spec.dtype)
    shapes = np.tile(np.array(array.shape[1:], np.int64), (len(array), 1))
    return [_raw_column(array) if spec.raw else array, shapes]


def any_length(spec: Spec, value: Any, batch: bool) -> list[Any]:
    """For VarLenFeature, FixedLenSequenceFeature, and RaggedFeature without partitions."""
    if isinstance(value, Sparse):
        value = _left_aligned(value) if batch else _left_aligned(_batch_of_one(value)).flat_values
    if batch and isinstance(value, Ragged) and len(value.nested_row_splits) == 1:
        (values,), splits = any_length(spec, value.flat_values, False), value_splits(value)
        if isinstance(spec, FixedLenSequenceFeature):
            divide(splits, max(math.prod(spec.shape), 1))
        return [Lists(values.reshape(-1), splits)]
    array = as_array(_dense(spec, value) if batch else value, spec.dtype)
    if isinstance(spec, FixedLenSequenceFeature) and 0 not in array.shape[batch:]:
        _check_shape(array.shape[batch:], (-1, *spec.shape))
    return [array]


def partitioned(spec: RaggedFeature, value: Any, batch: bool) -> list[Any]:
    if not batch:
        return [lists.values for lists in partitioned(spec, [value], True)]
    values, (rows, *levels) = _unnest(spec, value)
    parts = []
    for partition, inner in zip(spec.partitions, levels, strict=True):
        if isinstance(partition, KeyedPartition):
            parts.append(Lists(*encode_partition(partition, rows, inner)))
        elif wrong := set(lengths_of(inner).tolist()) - {partition.length}:
            raise ValueError(f"expected rows of length {partition.length}, found {min(wrong)}")
        rows = inner[rows]
    return [Lists(values, rows), *parts]


def sparse(spec: SparseFeature, value: Any, batch: bool) -> list[Any]:
    if not isinstance(value, Sparse):
        raise TypeError(f"expected a Sparse, found {type(value).__name__}")
    if not batch:
        return [lists.values for lists in sparse(spec, _batch_of_one(value), True)]
    if (shape := value.dense_shape[1:].tolist()) != list(spec._shape):
        raise ValueError(f"expected the dense shape {list(spec._shape)}, found {shape}")
    indices, values, splits = _by_record(value)
    return [Lists(part, splits) for part in (as_array(values, spec.dtype), *indices.T.copy())]


def refused(spec: Spec, value: Any, batch: bool) -> list[Any]:
    raise TypeError(f"a {type(spec).__name__} cannot be written")


def _dense(spec: Spec, column: Any) -> Array:
    # The records in a list may differ in shape, and finding that out costs as much as storing them.
    if not isinstance(column, np.ndarray) or column.dtype == object:
        raise TypeError(f"a {type(spec).__name__} cannot store a {type(column).__name__}")
    return column


def _unnest(spec: RaggedFeature, rows: Any) -> tuple[Array, list[Offsets]]:
    """Return the flat values of a batch of nested rows, and the splits of each level."""
    depth = len(spec.partitions) + 1
    wrong_depth = ValueError(f"expected a value with {depth} axes")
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
    if isinstance(rows, Ragged) or (values := as_array(rows, spec.dtype)).ndim != 1:
        raise wrong_depth
    return values, levels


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


def _is_sequence(row: Any) -> bool:
    return isinstance(row, (list, tuple, Ragged)) or getattr(row, "ndim", 0) > 0


def _rectangular(column: Ragged) -> Array:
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
