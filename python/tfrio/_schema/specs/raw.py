"""The specs for tensors that are stored as their bytes, or beside their shape."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tfrio._arrays import (
    BYTES_LIKE,
    INT64,
    MOST_AXES,
    Array,
    Lists,
    Shape,
    Strings,
    as_array,
    lengths_of,
    list_dtype,
    pad,
    padding,
    raw_dtype,
    uniform_splits,
)
from tfrio._schema.base import Decoded, Division, Spec, StepKey, StoredKey, refuse_scalar
from tfrio._schema.checks import ShapeLike, as_integers, as_key, as_shape
from tfrio._schema.partitions import ListError, divide, refuse
from tfrio._schema.specs.values import check_shape, dense_column

_CONTENT_FIELD = re.compile(rb"\x22([\x80-\xff]{0,9}[\x00-\x7f])")
_USE_PARSE_TENSOR = (
    "it is the output of serialize_tensor: read it as a string and call parse_tensor"
)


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

    def _keys(self, name: str) -> list[StoredKey]:
        shape = None if -1 in self.shape else self.shape
        return [StoredKey(name, self.dtype, shape, required=True, raw=True)]

    _list_keys = _keys

    def _assemble(self, lists: Sequence[Decoded], single: bool, threads: int) -> Array:
        (own,) = lists
        if own.steps is None:
            values = self._stacked(own)
            return values.reshape(values.shape[1:]) if single else values
        is_fixed = -1 not in self.shape
        values = own.values.reshape(own.steps[-1], *self.shape) if is_fixed else self._stacked(own)
        return values if single else pad(values, own.steps, padding(None, self.dtype))

    def _stacked(self, lists: Decoded) -> Array:
        """Stack tensors that have an axis of -1."""
        # Such an axis would take in a TensorProto's header too, which only plain bytes should.
        is_plain_bytes = self.shape == (-1,) and self.dtype == np.uint8
        if not is_plain_bytes and _is_tensor_proto(lists.values[: lists.splits[:2][-1]]):
            raise ListError(0, _USE_PARSE_TENSOR)
        lengths = lengths_of(divide(lists.splits, -math.prod(self.shape)))
        length = lengths[0] if len(lengths) else 0
        refuse(
            lengths != length,
            lambda i: (
                f"the axis of -1 has length {lengths[i]} here, but {length} earlier in the batch; "
                "tensors of different shapes need ShapedFeature, or reading one record at a time"
            ),
        )
        shape = [length if axis == -1 else axis for axis in self.shape]
        return lists.values.reshape(len(lengths), *shape)

    def _store(self, value: Any) -> list[Any]:
        if isinstance(value, BYTES_LIKE):  # These are the tensor's bytes already.
            count, rest = divmod(len(data := bytes(value)), self.dtype.itemsize)
            if rest:
                raise ValueError(f"{len(data)} bytes are not a whole number of {self.dtype}")
            check_shape((count,), self.shape)
            return [data]
        array = as_array(value, self.dtype)
        check_shape(array.shape, self.shape)
        return [array.tobytes()]

    def _store_batch(self, column: Any, threads: int) -> list[Any]:
        if isinstance(column, list) and set(map(type, column)) == {bytes}:
            for of_one_size in {len(data): data for data in column}.values():
                self._store(of_one_size)
            return [column]
        array = dense_column(column, self.dtype)
        check_shape(array.shape[1:], self.shape)
        return [_raw_column(array)]

    def _division(self, name: str, count: int) -> Division:
        refuse_scalar(name, self.shape)
        steps, *row = self.shape
        if min(row, default=1) <= 0:
            return Division([], self)
        key = StepKey(self._keys(name)[0], math.prod(row))
        return Division([key], self._replace(shape=(count, *row)), steps)

    def _table_columns(self, keys: list[StoredKey]) -> list[StoredKey]:
        return keys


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

    def _keys(self, name: str) -> list[StoredKey]:
        values = StoredKey(name, self.dtype, required=True, raw=self.raw)
        return [values, StoredKey(self._shape_key(name), INT64, required=True)]

    def _shape_key(self, name: str) -> str:
        return f"{name}_shape" if self.shape_key is None else self.shape_key

    def _assemble(self, lists: Sequence[Decoded], single: bool, threads: int) -> Any:
        own, shapes = lists
        values, counts, ranks = own.values, lengths_of(own.splits), lengths_of(shapes.splits)
        if len(counts) == 0:
            return values
        too_deep = ranks > MOST_AXES
        refuse(too_deep, lambda i: f"its shape has {ranks[i]} axes, more than NumPy allows")

        if single:
            tensor = _reshape(values, shapes.values.tolist(), 0)
            return tensor.item() if tensor.ndim == 0 and self.dtype == object else tensor
        if (ranks == ranks[0]).all() and (counts == counts[0]).all():
            table = shapes.values.reshape(len(ranks), ranks[0])
            if (table == table[0]).all():
                first = _reshape(values[: counts[0]], table[0].tolist(), 0)
                return _reshape(values, [len(counts), *first.shape], 0)
        axes = shapes.values.tolist()
        bounds = zip(pairwise(own.splits.tolist()), pairwise(shapes.splits.tolist()), strict=True)
        return [
            _reshape(values[start:end], axes[first_axis:end_axis], record)
            for record, ((start, end), (first_axis, end_axis)) in enumerate(bounds)
        ]

    def _store(self, value: Any) -> list[Any]:
        array = as_array(value, self.dtype)
        return [array.tobytes() if self.raw else array, np.array(array.shape, np.int64)]

    def _store_batch(self, column: Any, threads: int) -> list[Any]:
        array = dense_column(column, self.dtype)
        shapes = np.tile(np.array(array.shape[1:], np.int64), (len(array), 1))
        return [_raw_column(array) if self.raw else array, shapes]

    def _division(self, name: str, count: int) -> Division:
        # How many values make a step is in each record's shape.
        return Division([StepKey(self._keys(name)[0])], self)

    def _table_columns(self, keys: list[StoredKey]) -> list[StoredKey]:
        return keys


def _raw_column(array: Array) -> Lists:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    offsets = uniform_splits(len(array), array.itemsize * math.prod(array.shape[1:]))
    return Lists(Strings(data, offsets), uniform_splits(len(array), 1))


def _reshape(values: Array, shape: list[int], record: int) -> Array:
    if min(shape, default=0) < 0:
        raise ListError(record, f"its shape {shape} has a negative length")
    if (size := math.prod(shape)) != len(values):
        hint = f"; {_USE_PARSE_TENSOR}" if _is_tensor_proto(values) else ""
        raise ListError(record, f"its shape {shape} needs {size} values, found {len(values)}{hint}")
    try:
        return values.reshape(shape)
    except ValueError as error:
        raise ListError(record, f"NumPy has no array of its shape {shape}: {error}") from None


def _is_tensor_proto(values: Array) -> bool:
    """Tell whether raw values are really a dtype, a shape, and content that runs to their end."""
    data = b"" if values.dtype == object else values.view(np.uint8).data
    if len(data) < 6 or data[0] != 0x08 or data[2] != 0x12:
        return False
    if not (content := _CONTENT_FIELD.match(data, 4 + data[3])):
        return False
    size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(content[1]))
    return size == len(data) - content.end()
