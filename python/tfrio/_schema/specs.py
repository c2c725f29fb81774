"""The specs, each of which says how one feature is stored and what it reads as."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from tfrio._arguments import int_at_least
from tfrio._arrays import INT64, DType, Shape, as_dtype, list_dtype, raw_dtype
from tfrio._schema.checks import adopt, as_default, as_integers, as_key, as_shape
from tfrio._schema.frozen import Frozen

ShapeLike: TypeAlias = Iterable[SupportsIndex] | SupportsIndex


class Spec(Frozen):
    """The base of the specs. A bad argument to one raises TypeError or ValueError."""

    dtype: DType


class FixedLenFeature(Spec):
    """A list of exactly `prod(shape)` values, read as `[B, *shape]`.

    Args:
        shape: The shape of one record's values.
        dtype: A NumPy dtype, its name, "string", or one of TensorFlow's.
        default_value: What a missing key reads as, reshaped but never broadcast. With none, a
            missing key is an error.
    """

    shape: Shape
    default_value: Any

    def __init__(self, shape: ShapeLike, dtype: Any, default_value: Any = None) -> None:
        shape, dtype = as_shape(shape), list_dtype(dtype)
        default = as_default(default_value, dtype, math.prod(shape))
        super().__init__(shape=shape, dtype=dtype, default_value=default)


class VarLenFeature(Spec):
    """A list of any length, read as a `Sparse` of shape `[B, longest]`.

    Args:
        dtype: As for `FixedLenFeature`.
    """

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype=list_dtype(dtype))


class FixedLenSequenceFeature(Spec):
    """Any number of rows of `shape`, read as `[B, most rows, *shape]`.

    In an Example the rows share one list. In a feature list each step is a row.

    Args:
        shape: The shape of one row.
        dtype: As for `FixedLenFeature`.
        allow_missing: Whether a missing key reads as no rows. An Example needs it set.
        default_value: The padding, in an Example. It is otherwise zeros or empty strings.
    """

    shape: Shape
    allow_missing: bool
    default_value: Any

    def __init__(
        self, shape: ShapeLike, dtype: Any, allow_missing: bool = False, default_value: Any = None
    ) -> None:
        dtype = list_dtype(dtype)
        super().__init__(
            shape=as_shape(shape),
            dtype=dtype,
            allow_missing=bool(allow_missing),
            default_value=as_default(default_value, dtype, 1),
        )


class KeyedPartition(Frozen):
    """Rows that the int64 list `key` describes, counting within its own record."""

    key: str

    def __init__(self, key: str) -> None:
        super().__init__(key=as_key("key", key))


class RaggedFeature(Spec):
    """A list of any length, read as a `Ragged`.

    Args:
        dtype: As for `FixedLenFeature`.
        value_key: The key of the values, which is by default the feature's name.
        partitions: Instances of the classes below, outermost first, that cut the list into rows.
        row_splits_dtype: int32 or int64.
        validate: TensorFlow's flag. Partitions are checked in every record, whatever it says.
    """

    class RowSplits(KeyedPartition):
        """The list `key` says where each row starts, and where the last one ends."""

    class RowLengths(KeyedPartition):
        """The list `key` says how long each row is."""

    class RowStarts(KeyedPartition):
        """The list `key` says where each row starts."""

    class RowLimits(KeyedPartition):
        """The list `key` says where each row ends."""

    class ValueRowIds(KeyedPartition):
        """The list `key` says which row each value is in."""

    class UniformRowLength(Frozen):
        """Rows that all have `length` values."""

        length: int

        def __init__(self, length: int) -> None:
            super().__init__(length=int_at_least(1, "length", length))

    value_key: str | None
    partitions: tuple[Partition, ...]
    row_splits_dtype: DType
    validate: bool

    def __init__(
        self,
        dtype: Any,
        value_key: str | None = None,
        partitions: Iterable[Partition] = (),
        row_splits_dtype: Any = "int32",
        validate: bool = False,
    ) -> None:
        row_splits_dtype = as_dtype(row_splits_dtype)
        if row_splits_dtype not in (np.int32, np.int64):
            raise ValueError(f"row_splits_dtype must be int32 or int64, not {row_splits_dtype}")
        partitions = tuple(map(_as_partition, partitions))
        as_shape([p.length for p in partitions if not isinstance(p, KeyedPartition)])
        super().__init__(
            dtype=list_dtype(dtype),
            value_key=None if value_key is None else as_key("value_key", value_key),
            partitions=partitions,
            row_splits_dtype=row_splits_dtype,
            validate=bool(validate),
        )


Partition: TypeAlias = KeyedPartition | RaggedFeature.UniformRowLength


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


class RawFeature(Spec):
    """One string that holds `array.tobytes()`, read as `[B, *shape]`.

    Args:
        shape: The array's shape. One axis may be -1: it takes its length from the data, and the
            records of a batch must agree.
        dtype: Any bool, integer, float or complex dtype, little-endian.
    """

    shape: Shape

    def __init__(self, shape: ShapeLike, dtype: Any) -> None:
        shape = as_integers("shape", shape)
        known = as_shape([length for length in shape if length != -1])
        if len(known) < len(shape) - 1 or (-1 in shape and 0 in shape):
            raise ValueError(f"the length of -1 cannot be worked out in shape {list(shape)}")
        super().__init__(shape=shape, dtype=raw_dtype(dtype))


class ShapedFeature(Spec):
    """A tensor of any rank, stored beside its shape.

    A batch is one array where the shapes agree, and otherwise a list of arrays.

    Args:
        dtype: As for `FixedLenFeature` or, with `raw`, for `RawFeature`.
        raw: Whether the values are one string of `array.tobytes()`, rather than a flat list.
        shape_key: The key of the shape, which is by default `<name>_shape`.
    """

    raw: bool
    shape_key: str | None

    def __init__(self, dtype: Any, raw: bool = False, shape_key: str | None = None) -> None:
        super().__init__(
            dtype=raw_dtype(dtype) if raw else list_dtype(dtype),
            raw=bool(raw),
            shape_key=None if shape_key is None else as_key("shape_key", shape_key),
        )


_PARTITIONS = (*KeyedPartition.__subclasses__(), RaggedFeature.UniformRowLength)


def _as_partition(partition: Any) -> Partition:
    if isinstance(partition, Partition):
        return partition
    adopted: Partition = adopt(partition, _PARTITIONS, "a partition")
    return adopted
