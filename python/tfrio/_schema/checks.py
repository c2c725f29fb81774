"""Checking and tidying the arguments of specs."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from tfrio._arrays import DType, Shape, as_array

ShapeLike: TypeAlias = Iterable[SupportsIndex] | SupportsIndex

# More than any record holds, and few enough that a size in bytes cannot overflow.
_MAX_ELEMENTS = 2**56


def adopt(foreign: Any, classes: tuple[type, ...], wanted: str) -> Any:
    """Rebuild one of TensorFlow's named tuples as the class of ours that has its name."""
    for ours in classes:
        if type(foreign).__name__ == ours.__name__:
            return ours(*(getattr(foreign, name) for name in inspect.signature(ours).parameters))
    raise TypeError(f"expected {wanted}, such as {classes[0].__qualname__}(...), not {foreign!r}")


def as_key(argument: str, key: Any) -> str:
    if not isinstance(key, str):
        raise TypeError(f"{argument} must be a str, not {key!r}")
    return key


def as_integers(argument: str, value: Any) -> Shape:
    lengths: Any = [value] if value is None or isinstance(value, (int, np.integer)) else value
    try:
        if all(length is not None for length in lengths):
            return tuple(map(operator.index, lengths))
    except TypeError:
        raise TypeError(f"{argument} must be a list of integers, not {value!r}") from None
    raise _unknown_length(argument, value)


def as_shape(value: Any) -> Shape:
    shape = as_integers("shape", value)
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


def as_default(value: Any, dtype: DType, size: int) -> Any:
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
