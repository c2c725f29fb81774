"""Building results from the decoder's flat lists, a whole batch at a time.

Each function takes a spec, whether the result covers a `single` record, and the lists of the
spec's keys. It raises `ListError` for a list that does not fit.
"""

from __future__ import annotations

import math
import re
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from tfrio._arrays import (
    MOST_AXES,
    Array,
    Offsets,
    Ragged,
    Sparse,
    lengths_of,
    pad,
    padding,
    positions,
    row_ids,
    spread,
    uniform_splits,
)
from tfrio._errors import RowError
from tfrio._schema.partitions import ListError, decode_partition, divide, refuse
from tfrio._schema.specs import (
    FixedLenSequenceFeature,
    KeyedPartition,
    RaggedFeature,
    RawFeature,
    ShapedFeature,
    SparseFeature,
    VarLenFeature,
)

_CONTENT_FIELD = re.compile(rb"\x22([\x80-\xff]{0,9}[\x00-\x7f])")
_USE_PARSE_TENSOR = (
    "it is the output of serialize_tensor: read it as a string and call parse_tensor"
)


class Decoded(Protocol):
    """`Lists` as the decoder gives them for the columns that the compiler asks for."""

    values: Array
    splits: Offsets
    steps: Offsets | None


def padded_rows(spec: FixedLenSequenceFeature, single: bool, lists: Decoded) -> Array:
    rows = divide(lists.splits, math.prod(spec.shape))
    values = lists.values.reshape(-1, *spec.shape)
    if single:
        return values
    return pad(values, rows, padding(spec.default_value, spec.dtype).reshape(()))


def padded_steps(spec: FixedLenSequenceFeature | RawFeature, single: bool, lists: Decoded) -> Array:
    assert lists.steps is not None
    if isinstance(spec, RawFeature) and -1 in spec.shape:
        values = raw(spec, False, lists)
    else:
        values = lists.values.reshape(lists.steps[-1], *spec.shape)
    return values if single else pad(values, lists.steps, padding(None, spec.dtype))


def raw(spec: RawFeature, single: bool, lists: Decoded) -> Array:
    """Stack raw tensors that have an axis of -1."""
    # Such an axis would take in a TensorProto's header too, which is right only for plain bytes.
    is_plain_bytes = spec.shape == (-1,) and spec.dtype == np.uint8
    if not is_plain_bytes and _is_tensor_proto(lists.values[: lists.splits[:2][-1]]):
        raise ListError(0, _USE_PARSE_TENSOR)
    lengths = lengths_of(divide(lists.splits, -math.prod(spec.shape)))
    length = lengths[0] if len(lengths) else 0
    refuse(
        lengths != length,
        lambda i: (
            f"the axis of -1 has length {lengths[i]} here, but {length} earlier in the batch; "
            "tensors of different shapes need ShapedFeature, or reading one record at a time"
        ),
    )
    shape = [length if axis == -1 else axis for axis in spec.shape]
    return lists.values.reshape(shape if single else [len(lengths), *shape])


def shaped(spec: ShapedFeature, single: bool, lists: Decoded, shapes: Decoded) -> Any:
    values, counts, ranks = lists.values, lengths_of(lists.splits), lengths_of(shapes.splits)
    if len(counts) == 0:
        return values
    refuse(ranks > MOST_AXES, lambda i: f"its shape has {ranks[i]} axes, more than NumPy allows")

    if single:
        tensor = _reshape(values, shapes.values.tolist(), 0)
        return tensor.item() if tensor.ndim == 0 and spec.dtype == object else tensor
    if (ranks == ranks[0]).all() and (counts == counts[0]).all():
        table = shapes.values.reshape(len(ranks), ranks[0])
        if (table == table[0]).all():
            first = _reshape(values[: counts[0]], table[0].tolist(), 0)
            return _reshape(values, [len(counts), *first.shape], 0)
    axes = shapes.values.tolist()
    bounds = zip(pairwise(lists.splits.tolist()), pairwise(shapes.splits.tolist()), strict=True)
    return [
        _reshape(values[start:end], axes[first_axis:end_axis], record)
        for record, ((start, end), (first_axis, end_axis)) in enumerate(bounds)
    ]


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


def var_len(spec: VarLenFeature, single: bool, lists: Decoded) -> Sparse:
    splits, steps = lists.splits, lists.steps
    axes = [row_ids(splits), positions(splits)]
    shape = [len(splits) - 1, lengths_of(splits).max(initial=0)]
    if steps is not None:
        axes[:1] = spread(row_ids(steps), splits), spread(positions(steps), splits)
        shape[:1] = len(steps) - 1, lengths_of(steps).max(initial=0)
    return _sparse(axes, lists.values, shape, single)


def sparse(spec: SparseFeature, single: bool, lists: Decoded, *indices: Decoded) -> Sparse:
    for key, size, index in zip(spec._index_keys, spec._shape, indices, strict=True):
        _check_index(key, size, index, lengths_of(lists.splits))
    values, axes = lists.values, [row_ids(lists.splits), *(index.values for index in indices)]
    if not spec.already_sorted:
        order = np.lexsort(axes[::-1])
        values, axes = values[order], [axis[order] for axis in axes]
    return _sparse(axes, values, [len(lists.splits) - 1, *spec._shape], single)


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


def ragged(spec: RaggedFeature, single: bool, lists: Decoded, *keyed: Decoded) -> Ragged | Array:
    values, outer, unused = lists.values, lists.splits, list(keyed)
    nested: list[Offsets] = []
    for partition in reversed(spec.partitions):
        if isinstance(partition, KeyedPartition):
            numbers = unused.pop()
            if lists.steps is not None:
                _check_steps(partition.key, numbers, lists.steps)
            elif single and spec.validate and isinstance(partition, RaggedFeature.RowSplits):
                _check_not_empty(partition.key, numbers)
            outer, inner = decode_partition(partition, numbers.values, numbers.splits, outer)
            nested.insert(0, inner)
        else:
            outer = divide(outer, partition.length)
            if nested:
                nested.insert(0, uniform_splits(outer[-1], partition.length))
            else:
                values = values.reshape(outer[-1], partition.length, *values.shape[1:])

    nested[:0] = [outer] if lists.steps is None else [lists.steps, outer]
    if single:
        del nested[0]
    if not nested:
        return values
    return Ragged._unchecked(values, tuple([_narrow(splits, spec) for splits in nested]))


def _check_steps(key: str, numbers: Decoded, steps: Offsets) -> None:
    assert numbers.steps is not None
    found, wanted = lengths_of(numbers.steps), lengths_of(steps)
    if (differs := found != wanted).any():
        record = int(differs.argmax())
        reason = f"expected {wanted[record]} steps, as the values have, found {found[record]}"
        raise RowError(record, key, reason)


def _check_not_empty(key: str, numbers: Decoded) -> None:
    # TensorFlow refuses this in one record, though in a batch it takes it for no rows.
    if len(numbers.values) == 0:
        raise ListError(0, f"RowSplits {key!r} is missing or empty")


def _narrow(splits: Offsets, spec: RaggedFeature) -> Array:
    if splits[-1] >= 2**31 and spec.row_splits_dtype == np.int32:
        raise ValueError(f"a batch of {splits[-1]} values needs row_splits_dtype='int64'")
    return splits.astype(spec.row_splits_dtype, copy=False)
