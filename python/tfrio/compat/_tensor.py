"""A NumPy array that also answers as an eager tensor does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfrio import _core
from tfrio._arrays import STRING, Array, as_array, as_dtype, dtype_name, natural_array

# A record as it was read, with its file and its number there, for errors to name.
Located: TypeAlias = tuple[bytes, str, int]


class TensorShape(tuple[Any, ...]):
    """A tuple of sizes that also equals the list of them."""

    @property
    def rank(self) -> int:
        return len(self)

    ndims = rank

    def as_list(self) -> list[Any]:
        return list(self)

    def __getitem__(self, key: Any) -> Any:
        found = tuple.__getitem__(self, key)
        return TensorShape(found) if isinstance(key, slice) else found

    def __eq__(self, other: object) -> bool:
        return super().__eq__(tuple(other) if isinstance(other, list) else other)

    def __ne__(self, other: object) -> bool:
        return super().__ne__(tuple(other) if isinstance(other, list) else other)

    __hash__ = tuple.__hash__


class Tensor(np.ndarray[Any, np.dtype[Any]]):
    """An array with `.numpy()`. Its items and the results of its arithmetic are tensors too."""

    # Only for records straight from a file.
    _origins: Sequence[Located] | None = None

    def numpy(self) -> Any:
        """Return a copy as a plain array, or for a scalar as a NumPy number or `bytes`."""
        return np.array(self)[()]

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        """Return `numpy()`, which needs no `feed_dict` or `session`."""
        return self.numpy()

    @property  # type: ignore[misc]
    def shape(self) -> TensorShape:
        return TensorShape(super().shape)

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Sequence[int | None]) -> None:
        """Check `shape`, as it is always known already. None stands for any size."""
        if len(shape) != self.ndim or any(
            wanted is not None and wanted != size
            for wanted, size in zip(shape, self.shape, strict=True)
        ):
            raise ValueError(f"expected shape {list(shape)}, found {self.shape.as_list()}")

    def __getitem__(self, key: Any) -> Any:
        return wrap(np.asarray(np.asarray(self)[key], self.dtype))

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        options = {name: _unwrap(value) for name, value in options.items()}
        if method != "__call__" or options or ufunc.nout != 1:
            return getattr(ufunc, method)(*_unwrap(inputs), **options)
        dtype = self.dtype
        if ufunc is np.true_divide and dtype.kind in "iu" and dtype.itemsize <= 2:
            dtype = np.dtype(np.float32)  # So `pixels / 255` is not float64.
        operands = [
            np.asarray(self, dtype) if item is self else _operand(item, dtype) for item in inputs
        ]
        return wrap(natural_array(ufunc(*operands)))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        """Give NumPy's functions plain arrays: some rely on `+=` and on setting `shape`."""
        options = {name: _unwrap(value) for name, value in options.items()}
        return super().__array_function__(function, types, _unwrap(arguments), options)

    # `x += 1` makes a new tensor, as in TensorFlow, and leaves other holders of the old one alone.
    def _not_in_place(self, other: Any) -> Any:
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = __imod__ = _not_in_place
    __ipow__ = __imatmul__ = __iand__ = __ior__ = __ixor__ = _not_in_place

    def __repr__(self) -> str:
        return f"Tensor({np.asarray(self)[()]}, shape={self.shape}, dtype={dtype_name(self.dtype)})"

    __str__ = __repr__


_core.add_plain_array_class(Tensor)


def wrap(array: Array) -> Tensor:
    return array.view(Tensor)


def record_tensor(located: Located) -> Tensor:
    tensor = Tensor((), STRING)
    tensor[()] = located[0]
    tensor._origins = (located,)
    return tensor


def records_tensor(group: list[Located]) -> Tensor:
    tensor = wrap(np.fromiter([located[0] for located in group], STRING, len(group)))
    tensor._origins = group
    return tensor


def convert(value: Any, dtype: Any = None) -> Tensor:
    """Make a tensor by TensorFlow's rules: Python's numbers become int32 and float32."""
    if isinstance(value, Tensor) and dtype is None:
        return value
    if dtype is not None:
        return wrap(as_array(value, as_dtype(dtype)))
    array = natural_array(value)
    return wrap(array.astype(_default_dtype(value, array), copy=False))


def _default_dtype(value: Any, array: Array) -> np.dtype[Any]:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    if hasattr(value, "dtype"):
        return array.dtype
    if array.dtype == np.float64:
        return np.dtype(np.float32)
    if array.dtype == np.int64 and np.array_equal(array.astype(np.int32), array):
        return np.dtype(np.int32)
    return array.dtype


def _unwrap(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_unwrap, value))
    return np.asarray(value) if isinstance(value, Tensor) else value


def _operand(value: Any, dtype: np.dtype[Any]) -> Any:
    """Let Python's values take the type of the tensor that they meet, on any version of NumPy."""
    if isinstance(value, str | bytes):
        return natural_array(value)
    if type(value) in (int, float):
        return np.asarray(value, np.result_type(dtype, value))
    if isinstance(value, list | tuple):
        array = natural_array(value)
        return array.astype(dtype) if dtype.kind == "f" and array.dtype.kind in "if" else array
    return _unwrap(value)
