"""The operations that give a feature its type and shape. Each takes deferred values too."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfrio import ParseError, Sparse
from tfrio._arrays import STRING, as_dtype
from tfrio.compat._composite import RaggedTensor, SparseTensor, as_leaf
from tfrio.compat._deferred import Deferred, deferrable
from tfrio.compat._dtype import DType
from tfrio.compat._tensor import Tensor, convert, wrap
from tfrio.compat.errors import OpError


@deferrable
def convert_to_tensor(value: Any, dtype: Any = None, *, name: str | None = None) -> Tensor:
    """Return `value` as a tensor of `dtype`: for Python's numbers, int32 or float32 by default.

    `name` is unused, here and in every operation.
    """
    if isinstance(value, Tensor):
        return convert(value, dtype)
    return convert(value, dtype).copy()  # Or a later change to an array would show through.


def constant(
    value: Any, dtype: Any = None, shape: Sequence[int] | None = None, name: str | None = None
) -> Any:
    """Return `convert_to_tensor(value, dtype, name=name)`, filled or reshaped to `shape`."""
    tensor: Any = convert_to_tensor(value, dtype)
    if shape is None:
        return tensor
    return wrap(np.full(shape, tensor)) if tensor.ndim == 0 else reshape(tensor, shape)


def cast(x: Any, dtype: Any, name: str | None = None) -> Any:
    """Convert `x` to `dtype` as C does: floats are cut, integers wrap. `name` is unused."""
    # A parsing function casts every feature of every record.
    if (
        type(x) is Tensor
        and type(dtype) is DType
        and dtype.name != "string"
        and not x.dtype.hasobject
    ):
        return x.astype(dtype.dtype, copy=False)
    return _cast(x, dtype)


@deferrable
def _cast(x: Any, dtype: Any) -> Any:
    x = as_leaf(x)
    if isinstance(x, SparseTensor):
        return SparseTensor(x.indices, cast(x.values, dtype), x.dense_shape)
    if isinstance(x, RaggedTensor):
        return RaggedTensor(cast(x.flat_values, dtype), x.nested_row_splits)
    wanted = as_dtype(dtype)
    if (x.dtype == STRING) != (wanted == STRING):
        raise TypeError("tf.cast does not convert between strings and numbers")
    return x.astype(wanted, copy=False)


def _cast_to(dtype: str) -> Callable[..., Any]:
    wanted = DType(dtype)

    def to_dtype(x: Any, name: str | None = None) -> Any:
        """Cast `x`. `name` is unused."""
        return cast(x, wanted)

    return to_dtype


to_int32, to_int64, to_float = _cast_to("int32"), _cast_to("int64"), _cast_to("float32")


@deferrable
def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """Give `tensor` another `shape`, in which -1 takes what is left. `name` is unused."""
    return _checked(np.asarray(convert(tensor)).reshape, np.asarray(shape).ravel().tolist())


@deferrable
def ensure_shape(x: Any, shape: Sequence[int | None], name: str | None = None) -> Tensor:
    """Return `x` if it has `shape`, in which None is any size. `name` is unused."""
    tensor = convert(x)
    try:
        tensor.set_shape(shape)
    except ValueError as error:
        raise ParseError(str(error)) from None
    return tensor


@deferrable
def shape(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """Return the sizes of `input`, as `out_type` or int32. `name` is unused."""
    sizes = input.dense_shape if isinstance(input, Sparse) else np.shape(convert(input))
    return convert(sizes, np.int32 if out_type is None else out_type)


@deferrable
def stack(values: Sequence[Any], axis: int = 0, name: str | None = None) -> Tensor:
    """Join `values` along a new `axis`. `name` is unused."""
    return _checked(np.stack, _of_one_dtype(values), axis)


@deferrable
def concat(values: Sequence[Any], axis: int, name: str | None = None) -> Tensor:
    """Join `values` along their `axis`. `name` is unused."""
    if not isinstance(values, list | tuple):
        return convert(values)  # TensorFlow takes it as a list of one, not as a list of its rows.
    return _checked(np.concatenate, _of_one_dtype(values), int(axis))


@deferrable
def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """Repeat `input` along each axis as often as `multiples` says. `name` is unused."""
    tensor, counts = convert(input), np.ravel(multiples).tolist()
    if len(counts) != tensor.ndim:
        raise ParseError(f"expected {tensor.ndim} multiples, found {len(counts)}")
    return _checked(np.tile, tensor, counts)


@deferrable
def transpose(a: Any, perm: Any = None, name: str | None = None) -> Tensor:
    """Put the axes of `a` in the order `perm`, or reverse them. `name` is unused."""
    return _checked(np.transpose, convert(a), _axes(perm))


@deferrable
def expand_dims(input: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """Give `input` an axis of size one at `axis`, once called `dim`. `name` is unused."""
    return _checked(np.expand_dims, convert(input), _axes(dim if axis is None else axis))


@deferrable
def squeeze(
    input: Any, axis: Any = None, name: str | None = None, squeeze_dims: Any = None
) -> Tensor:
    """Drop the axes of size one from `input`: those in `axis`, or all.

    `squeeze_dims` is the old name of `axis`, and `name` is unused.
    """
    return _checked(
        np.squeeze, convert(input), _axes(squeeze_dims if axis is None else axis) or None
    )


@deferrable
def one_hot(
    indices: Any,
    depth: int,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """Give `indices` an `axis` of size `depth`, with `on_value` at the index, else `off_value`.

    The `dtype` is by default that of the values, or float32. `name` is unused.
    """
    if dtype is None:
        given = [convert(value).dtype for value in (on_value, off_value) if value is not None]
        dtype = given[0] if given else np.float32
    on = convert(1 if on_value is None else on_value, dtype)
    off = convert(0 if off_value is None else off_value, dtype)
    is_on = np.asarray(convert(indices))[..., None] == np.arange(int(depth))
    return _checked(np.moveaxis, np.where(is_on, on, off), -1, -1 if axis is None else axis)


def py_func(
    func: Callable[..., Any], inp: Any, Tout: Any, stateful: bool = True, name: str | None = None
) -> Any:
    """Call `func` on the NumPy values of `inp`, for results of `Tout`: a dtype, or a list of them.

    `stateful` and `name` are unused.
    """
    return _call_python(lambda *tensors: func(*map(Tensor.numpy, tensors)), inp, Tout)


def py_function(
    func: Callable[..., Any] | None = None,
    inp: Any = None,
    Tout: Any = None,
    name: str | None = None,
) -> Any:
    """Call `func` on the tensors `inp`, for results of `Tout`: a dtype, or a list of them.

    With no `inp` it returns a function, and with no `func` a decorator. `name` is unused.
    """
    if Tout is None:
        raise TypeError("py_function needs a Tout")
    if func is None:
        return functools.partial(py_function, inp=inp, Tout=Tout)
    if inp is None:
        return functools.wraps(func)(lambda *tensors: _call_python(func, tensors, Tout))
    return _call_python(func, inp, Tout)


def _call_python(func: Callable[..., Any], inputs: Any, Tout: Any) -> Any:
    dtypes = Tout if isinstance(Tout, list | tuple) else [Tout]

    @deferrable
    def call(*values: Any) -> list[Tensor]:
        try:
            results = func(*map(as_leaf, values))
        except OpError:
            raise
        except Exception as error:  # As in TensorFlow, and so `ignore_errors` covers it.
            raise ParseError(f"{type(error).__name__}: {error}") from error
        parts = results if isinstance(results, list | tuple) else [results]
        return [convert(*pair) for pair in zip(parts, dtypes, strict=True)] if dtypes else []

    results = call(*inputs)
    if not dtypes and isinstance(results, Deferred):
        return results  # There is no value, but it can be run.
    return [results[number] for number in range(len(dtypes))] if dtypes is Tout else results[0]


@deferrable
def to_dense(
    sp_input: Sparse,
    default_value: Any = None,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """Fill the gaps of `sp_input` with `default_value`. `validate_indices`, `name` are unused."""
    if not isinstance(sp_input, Sparse):
        raise TypeError(f"expected a SparseTensor, found {type(sp_input).__name__}")
    return convert(sp_input.to_dense(default_value))


def _of_one_dtype(values: Sequence[Any]) -> list[Tensor]:
    # Python's numbers take the type of the tensors among them, as in `[height, width, 3]`.
    dtype = next((value.dtype for value in values if isinstance(value, Tensor)), None)
    return [convert(value, dtype) for value in values]


def _axes(axes: Any) -> tuple[int, ...] | None:
    return None if axes is None else tuple(np.ravel(axes).tolist())


def _checked(function: Callable[..., Any], *arguments: Any) -> Tensor:
    try:
        return wrap(function(*arguments))
    except ValueError as error:
        raise ParseError(str(error)) from None
