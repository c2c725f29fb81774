"""Making Arrow arrays of NumPy's buffers. Arrow's own constructors would import pandas."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tfrio._arrays import Array, Offsets, Strings, splits_of


def bits(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def values_array(
    type: pa.DataType, values: Array | Strings, validity: pa.Buffer | None = None
) -> pa.Array:
    if isinstance(values, Strings):
        buffers = [validity, pa.py_buffer(values.offsets), pa.py_buffer(values.data)]
        return pa.Array.from_buffers(type, len(values.offsets) - 1, buffers)
    data = bits(values) if values.dtype.kind == "b" else pa.py_buffer(values)
    return pa.Array.from_buffers(type, values.size, [validity, data])


def list_array(
    type: pa.DataType,
    length: int,
    offsets: Offsets | None,
    values: pa.Array,
    validity: pa.Buffer | None = None,
) -> pa.Array:
    """Return `length` lists of `values`. Lists of a fixed size need no `offsets`."""
    if isinstance(type, pa.FixedSizeListType):
        return pa.Array.from_buffers(type, length, [validity], children=[values])
    assert offsets is not None
    if isinstance(type, pa.ListType) and len(values) >= 2**31:
        raise ValueError(f"a batch has too many values for {type}; use a smaller batch_size")
    buffer = pa.py_buffer(offsets.astype(np.int32) if isinstance(type, pa.ListType) else offsets)
    return pa.Array.from_buffers(type, length, [validity, buffer], children=[values])


def tensor_type(leaf: pa.DataType, shape: Sequence[int | None]) -> pa.DataType:
    """Return nested lists, whose sizes are fixed except where `shape` has None."""
    for size in reversed(shape):
        leaf = pa.large_list(leaf) if size is None else pa.list_(leaf, size)
    return leaf


def tensor_array(
    tensors: Sequence[Array], dtype: np.dtype, shape: Sequence[int | None]
) -> pa.Array:
    """Return numeric arrays that fit `shape` as a column of its `tensor_type`."""
    shapes = np.array([tensor.shape for tensor in tensors], np.int64).reshape(-1, len(shape))
    flat = [np.empty(0, dtype), *(tensor.reshape(-1) for tensor in tensors if tensor.size)]
    array = values_array(pa.from_numpy_dtype(dtype), np.concatenate(flat, dtype=dtype))
    for axis in reversed(range(len(shape))):
        counts = shapes[:, :axis].prod(axis=1)
        offsets = splits_of(shapes[:, axis].repeat(counts)) if shape[axis] is None else None
        type = tensor_type(array.type, shape[axis : axis + 1])
        array = list_array(type, int(counts.sum()), offsets, array)
    return array


def with_nulls(array: pa.Array, present: Array) -> pa.Array:
    """Spread `array` over the rows that are `present`."""
    if present.all():
        return array
    positions = np.maximum(np.cumsum(present, dtype=np.int64) - 1, 0)
    return array.take(values_array(pa.int64(), positions, bits(present)))
