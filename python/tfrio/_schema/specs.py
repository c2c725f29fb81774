"""The specs, each of which says how one feature is stored and what it reads as."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from tfrio._arguments import int_at_least
from tfrio._arrays.dtypes import INT64, DType, as_dtype, list_dtype, raw_dtype
from tfrio._arrays.values import as_array
from tfrio._schema.frozen import Frozen

Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = Iterable[SupportsIndex] | SupportsIndex

# More than any record holds, and few enough that a size in bytes cannot overflow.
_MAX_ELEMENTS = 2**56


class Spec(Frozen):
    """The base of the specs. A `dtype` is a NumPy dtype, its name, "string" or TensorFlow's."""

    dtype: DType


class FixedLenFeature(Spec):
    """A list of exactly `prod(shape)` values, read as `[B, *shape]`.

    A missing key reads as `default_value`, which is reshaped but never broadcast; with none, it is
    an error.
    """

    shape: Shape
    default_value: Any

    def __init__(self, shape: ShapeLike, dtype: Any, default_value: Any = None) -> None:
        shape, dtype = _as_shape(shape), list_dtype(dtype)
        default = _as_default(default_value, dtype, math.prod(shape))
        super().__init__(shape=shape, dtype=dtype, default_value=default)


class VarLenFeature(Spec):
    """A list of any length, read as a `Sparse` of shape `[B, longest]`."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype=list_dtype(dtype))


class FixedLenSequenceFeature(Spec):
    """Any number of rows of `shape`, read as `[B, most rows, *shape]`.

    In an Example the rows share one list, `allow_missing` must be set, and `default_value` is the
    padding. In a feature list each step is a row, and the padding is zeros or empty strings.
    """

    shape: Shape
    allow_missing: bool
    default_value: Any

    def __init__(
        self, shape: ShapeLike, dtype: Any, allow_missing: bool = False, default_value: Any = None
    ) -> None:
        dtype = list_dtype(dtype)
        super().__init__(
            shape=_as_shape(shape),
            dtype=dtype,
            allow_missing=bool(allow_missing),
            default_value=_as_default(default_value, dtype, 1),
        )


class KeyedPartition(Frozen):
    """Rows that the int64 list `key` describes, counting within its own record."""

    key: str

    def __init__(self, key: str) -> None:
        super().__init__(key=_as_key("key", key))


class RaggedFeature(Spec):
    """A list of any length under `value_key`, read as a `Ragged`.

    `partitions`, outermost first, cut it into nested rows. They are checked in every record,
    whatever `validate` says.
    """

    class RowSplits(KeyedPartition):
        """Where each row starts, and where the last one ends."""

    class RowLengths(KeyedPartition):
        """How long each row is."""

    class RowStarts(KeyedPartition):
        """Where each row starts."""

    class RowLimits(KeyedPartition):
        """Where each row ends."""

    class ValueRowIds(KeyedPartition):
        """Which row each value is in."""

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
        _as_shape([p.length for p in partitions if not isinstance(p, KeyedPartition)])
        super().__init__(
            dtype=list_dtype(dtype),
            value_key=None if value_key is None else _as_key("value_key", value_key),
            partitions=partitions,
            row_splits_dtype=row_splits_dtype,
            validate=bool(validate),
        )


Partition: TypeAlias = KeyedPartition | RaggedFeature.UniformRowLength


class SparseFeature(Spec):
    """Values under `value_key` and their positions under `index_key`, read as a `Sparse`.

    `index_key` and `size` are a key and a length, or lists of both, an axis each. Entries are
    sorted unless `already_sorted`.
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
        sizes = _as_integers("size", size)
        if not keys or len(keys) != len(sizes):
            raise ValueError(f"index_key {keys} and size {list(sizes)} must name the same axes")
        if not all(0 <= length <= np.iinfo(INT64).max for length in sizes):
            raise ValueError(f"size must be from 0 to 2**63 - 1, not {size}")
        axes = tuple(_as_key("index_key", key) for key in keys)
        super().__init__(
            index_key=index_key if isinstance(index_key, str) else axes,
            value_key=_as_key("value_key", value_key),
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

    One axis may be -1. It takes its length from the data, and the records of a batch must agree.
    """

    shape: Shape

    def __init__(self, shape: ShapeLike, dtype: Any) -> None:
        shape = _as_integers("shape", shape)
        known = _as_shape([length for length in shape if length != -1])
        if len(known) < len(shape) - 1 or (-1 in shape and 0 in shape):
            raise ValueError(f"the length of -1 cannot be worked out in shape {list(shape)}")
        super().__init__(shape=shape, dtype=raw_dtype(dtype))


class ShapedFeature(Spec):
    """A tensor of any rank, stored flat or as `raw` bytes, with its shape under `shape_key`.

    `shape_key` is `<name>_shape` unless given. A batch is one array where the shapes agree, and
    otherwise a list of arrays.
    """

    raw: bool
    shape_key: str | None

    def __init__(self, dtype: Any, raw: bool = False, shape_key: str | None = None) -> None:
        super().__init__(
            dtype=raw_dtype(dtype) if raw else list_dtype(dtype),
            raw=bool(raw),
            shape_key=None if shape_key is None else _as_key("shape_key", shape_key),
        )


_PARTITIONS = (*KeyedPartition.__subclasses__(), RaggedFeature.UniformRowLength)


def adopt(foreign: Any, classes: tuple[type, ...], wanted: str) -> Any:
    """Rebuild one of TensorFlow's named tuples as the class of ours that has its name."""
    for ours in classes:
        if type(foreign).__name__ == ours.__name__:
            return ours(*(getattr(foreign, name) for name in inspect.signature(ours).parameters))
    raise TypeError(f"expected {wanted}, such as {classes[0].__qualname__}(...), not {foreign!r}")


def _as_partition(partition: Any) -> Partition:
    if isinstance(partition, Partition):
        return partition
    adopted: Partition = adopt(partition, _PARTITIONS, "a partition")
    return adopted


def _as_key(argument: str, key: Any) -> str:
    if not isinstance(key, str):
        raise TypeError(f"{argument} must be a str, not {key!r}")
    return key


def _as_integers(argument: str, value: Any) -> Shape:
    lengths: Any = [value] if value is None or isinstance(value, (int, np.integer)) else value
    try:
        if all(length is not None for length in lengths):
            return tuple(map(operator.index, lengths))
    except TypeError:
        raise TypeError(f"{argument} must be a list of integers, not {value!r}") from None
    raise _unknown_length(argument, value)


def _as_shape(value: Any) -> Shape:
    shape = _as_integers("shape", value)
    if shape and min(shape) < 0:
        raise _unknown_length("shape", value)
    if math.prod(filter(None, shape)) > _MAX_ELEMENTS:
        raise ValueError(f"shape {list(shape)} is too large")
    return shape


def _unknown_length(argument: str, value: Any) -> ValueError:
    return ValueError(
        f"every length in {argument} must be known and not negative, unlike {value}; for lengths "
        "that vary, use RaggedFeature, FixedLenSequenceFeature or ShapedFeature"
    )


def _as_default(value: Any, dtype: DType, size: int) -> Any:
    """Return a default as Python scalars in nested tuples, so that nothing can change it."""
    if value is None:
        return None
    try:
        array = as_array(value, dtype)
    except (TypeError, ValueError) as error:
        error.args = (f"default_value: {error}",)
        raise
    if array.size == 0:
        return None
    if array.size != size:
        raise ValueError(f"default_value must have {size} value(s), but has {array.size}")
    if dtype.kind == "f":  # Unrounded, so that 0.1 still reads as 0.1.
        array = as_array(value, np.dtype(float))
    return _as_tuples(array.tolist())


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
