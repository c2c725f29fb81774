"""The few operations that a parsing function needs to give a feature its type and shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrio._arrays.dtypes import STRING, as_dtype
from tfrio._arrays.sparse import Sparse
from tfrio._errors import ParseError
from tfrio.compat._composite import RaggedTensor, SparseTensor, as_leaf
from tfrio.compat._tensor import Tensor, convert, wrap


def convert_to_tensor(value: Any, dtype: Any = None, *, name: str | None = None) -> Tensor:
    """Return `value` as a tensor. Python's numbers become int32 and float32."""
    if isinstance(value, Tensor):
        return convert(value, dtype)
    return convert(value, dtype).copy()  # Or a later change to an array would show through.


def constant(
    value: Any, dtype: Any = None, shape: Sequence[int] | None = None, name: str | None = None
) -> Tensor:
    tensor = convert_to_tensor(value, dtype)
    if shape is None:
        return tensor
    return wrap(np.full(shape, tensor)) if tensor.ndim == 0 else reshape(tensor, shape)


def cast(x: Any, dtype: Any, name: str | None = None) -> Any:
    """Convert numbers as C does: floats round towards zero, and integers wrap around."""
    x = as_leaf(x)
    if isinstance(x, SparseTensor):
        return SparseTensor(x.indices, cast(x.values, dtype), x.dense_shape)
    if isinstance(x, RaggedTensor):
        return RaggedTensor(cast(x.flat_values, dtype), x.nested_row_splits)
    wanted = as_dtype(dtype)
    if (x.dtype == STRING) != (wanted == STRING):
        raise TypeError("tf.cast does not convert between strings and numbers")
    return x.astype(wanted, copy=False)


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    array = np.asarray(convert(tensor))
    sizes = np.ravel(shape).tolist()
    try:
        return wrap(array.reshape(sizes))
    except ValueError:
        raise ParseError(f"cannot reshape {array.size} values to {sizes}") from None


def ensure_shape(x: Any, shape: Sequence[int | None], name: str | None = None) -> Tensor:
    tensor = convert(x)
    try:
        tensor.set_shape(shape)
    except ValueError as error:
        raise ParseError(str(error)) from None
    return tensor


def shape(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    sizes = input.dense_shape if isinstance(input, Sparse) else np.shape(convert(input))
    return convert(sizes, np.int32 if out_type is None else out_type)


def stack(values: Sequence[Any], axis: int = 0, name: str | None = None) -> Tensor:
    # Python's numbers take the type of the tensors among them, as in `[height, width, 3]`.
    dtype = next((value.dtype for value in values if isinstance(value, Tensor)), None)
    return wrap(np.stack([np.asarray(convert(value, dtype)) for value in values], axis))


def to_dense(
    sp_input: Sparse,
    default_value: Any = None,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    if not isinstance(sp_input, Sparse):
        raise TypeError(f"expected a SparseTensor, found {type(sp_input).__name__}")
    return convert(sp_input.to_dense(default_value))
