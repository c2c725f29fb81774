"""The base of the specs: a value that is immutable, hashable, picklable and prints as code."""

from __future__ import annotations

import functools
import inspect
import math
from typing import Any, NoReturn, TypeVar

import numpy as np

from tfrio._arrays import dtype_name

_Self = TypeVar("_Self", bound="Frozen")


class Frozen:
    """Holds its constructor's arguments, which a subclass tidies and hands over in order."""

    __slots__ = ("__dict__", "_identity")
    _identity: tuple[Any, ...]

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)
        # A default goes by its repr, under which NaN equals itself and the two zeros differ.
        default = repr(fields.pop("default_value", None))
        object.__setattr__(self, "_identity", (type(self), default, *fields.values()))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    def __eq__(self, other: object) -> bool:
        return self._identity == other._identity if isinstance(other, Frozen) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._arguments()), ()

    def __repr__(self) -> str:
        arguments, given = [], self._arguments()
        for name, parameter in inspect.signature(type(self)).parameters.items():
            source = _source(given[name])
            if parameter.default is parameter.empty:
                arguments.append(source)
            elif source != _source(parameter.default):
                arguments.append(f"{name}={source}")
        return f"{type(self).__qualname__}({', '.join(arguments)})"

    def _replace(self: _Self, **changes: Any) -> _Self:
        """Return a changed copy, as TensorFlow's specs do, being named tuples."""
        return type(self)(**self._arguments() | changes)

    def _arguments(self) -> dict[str, Any]:
        """Return what the constructor takes to make an equal value."""
        return vars(self)


def _source(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_source, value))}]"
    if isinstance(value, np.dtype):
        return repr(dtype_name(value))
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)
