"""Deferred values, which stand for the tensors of a graph, and the session that computes them.

`placeholder`, `get_next` and `read` give one, and an operation on one gives another. A run computes
each at most once, so all that it fetches comes of the same elements.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any, NoReturn, ParamSpec
from weakref import WeakKeyDictionary

import numpy as np

from tfrio import ParseError
from tfrio._arrays import STRING, as_dtype, map_leaves
from tfrio.compat._composite import as_fetched, as_leaf
from tfrio.compat._coverage import Partial
from tfrio.compat._tensor import Tensor, TensorShape, convert, wrap
from tfrio.compat.errors import OutOfRangeError

_Arguments = ParamSpec("_Arguments")
_default_sessions: list[Session] = []


class Deferred:
    """`compute` takes the session, and the values of `inputs`: a nest that holds deferred ones."""

    __array_ufunc__ = None  # So `array * deferred` comes to `__rmul__`.
    # Until one is made, no operation has to search its arguments, which may be long lists.
    _is_in_use = False

    def __init__(self, compute: Callable[..., Any], *inputs: Any) -> None:
        Deferred._is_in_use = True
        self._compute, self._inputs = compute, _map(lambda leaf: leaf, inputs)

    def eval(self, feed_dict: Any = None, session: Session | None = None) -> Any:
        """Run this with `feed_dict`, in `session` or else the default one."""
        if not (session or _default_sessions):
            raise ValueError("there is no default session: use `with tf.Session():`")
        return (session or _default_sessions[-1]).run(self, feed_dict)

    run = eval

    def set_shape(self, shape: Any) -> None:
        def checked(_: Session, tensor: Any) -> Any:
            tensor.set_shape(shape)
            return tensor

        self._compute, self._inputs = checked, (Deferred(self._compute, *self._inputs),)

    def sample(self) -> Any:
        """Return what a first run would give. No session misses the elements that this draws."""
        with contextlib.closing(_Preview()) as preview:
            return preview._evaluate(self, _samples)

    def split(self, like: Any) -> Any:
        """Return the parts of this value, which is a nest with the structure of `like`."""
        if isinstance(like, Mapping):
            return {key: self[key].split(part) for key, part in like.items()}
        if isinstance(like, tuple):
            parts = [self[number].split(part) for number, part in enumerate(like)]
            return getattr(like, "_make", tuple)(parts)
        return self

    def _fed(self, value: Any) -> Any:
        return as_leaf(value)

    def __getattr__(self, name: str) -> Any:
        if name in ("dtype", "shape", "get_shape"):
            return getattr(self.sample(), name)
        if name in ("indices", "values", "dense_shape", "flat_values", "row_splits"):
            return defer(getattr, self, name)
        if name in ("to_tensor", "row_lengths"):
            return functools.partial(defer, lambda x, *a, **k: getattr(x, name)(*a, **k), self)
        raise AttributeError(f"a deferred value has no {name!r}; Session.run gives its value")

    def __getitem__(self, key: Any) -> Deferred:
        return defer(operator.getitem, self, key)

    def __iter__(self) -> Iterator[Deferred]:
        return map(self.__getitem__, range(len(self.sample())))

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("this value is deferred: Session.run gives its value")

    __array__ = __bool__ = __index__ = _refuse


class Placeholder(Deferred):
    """A value of `dtype` and `shape` that `feed_dict` gives. `name` appears in errors."""

    def __init__(self, dtype: Any, shape: Any = None, name: str | None = None) -> None:
        self.dtype, self.name = as_dtype(dtype), f"{name or 'Placeholder'}:0"
        self.set_shape(shape)
        message = f"feed_dict gives no value for the placeholder {self.name!r}"

        def unfed(_: Session) -> NoReturn:
            raise ParseError(message)

        super().__init__(unfed)

    def set_shape(self, shape: Any) -> None:
        """Require `shape` of what is fed. None stands for any."""
        self.shape = None if shape is None else TensorShape(np.ravel(shape).tolist())

    def get_shape(self) -> TensorShape | None:
        return self.shape

    def _fed(self, value: Any) -> Tensor:
        # As in TensorFlow, numbers are cast without a check.
        tensor = (
            convert(value, STRING) if self.dtype == STRING else wrap(np.asarray(value, self.dtype))
        )
        if self.shape is not None:
            tensor.set_shape(self.shape)
        return tensor


def _add_operator(name: str, *, reflects: bool) -> None:
    function = getattr(operator, f"__{name}__")
    setattr(Deferred, f"__{name}__", lambda *operands: defer(function, *operands))
    if reflects:
        setattr(Deferred, f"__r{name}__", lambda right, left: defer(function, left, right))


# As in a graph, `==` compares identities.
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"):
    _add_operator(_name, reflects=True)
for _name in ("neg", "abs", "invert", "lt", "le", "gt", "ge"):
    _add_operator(_name, reflects=False)

_MAY_HOLD_DEFERRED = frozenset([Deferred, Placeholder, list, tuple])
_samples: MutableMapping[Deferred, Any] = WeakKeyDictionary()


def defer(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Deferred:
    return Deferred(lambda _, values, named: function(*values, **named), arguments, options)


def deferrable(function: Callable[_Arguments, Any]) -> Callable[_Arguments, Any]:
    """Make an operation wait for a run if any of its arguments does."""

    @functools.wraps(function)
    def operation(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Any:
        if Deferred._is_in_use and _holds_deferred((*arguments, *options.values())):
            return defer(function, *arguments, **options)
        return function(*arguments, **options)

    return operation


def _holds_deferred(values: Iterable[Any]) -> bool:
    for value in values:
        if type(value) in _MAY_HOLD_DEFERRED and (
            isinstance(value, Deferred) or _holds_deferred(value)
        ):
            return True
    return False


def _map(function: Callable[[Any], Any], nest: Any) -> Any:
    """Map the leaves of a nest in which lists and slices have parts too."""

    def mapped(leaf: Any) -> Any:
        if isinstance(leaf, slice):
            return slice(*_map(function, [leaf.start, leaf.stop, leaf.step]))
        return function(leaf)

    return map_leaves(mapped, nest, lists=True)


class Stream(Partial, owner="tf.FIFOQueue"):
    """Elements that each session draws from their start. `start` takes the session."""

    def __init__(self, start: Callable[[Session], Iterable[Any]]) -> None:
        self.start = start

    @classmethod
    def of(cls, dataset: Iterable[Any]) -> Stream:
        """A session takes over the pass that a preview began, as a second one may not be had."""
        begun: list[Iterator[Any]] = []

        def start(session: Session) -> Iterator[Any]:
            elements = begun.pop() if begun else iter(dataset)
            if isinstance(session, _Preview):
                elements, again = itertools.tee(elements)
                begun.append(again)
            try:
                yield from elements
            except Exception:
                begun.clear()  # Or the session would find an end where the error was.
                raise

        return cls(start)

    def next(self) -> Deferred:
        return Deferred(lambda session: session._draw(self))

    def restart(self) -> Deferred:
        return Deferred(lambda session: session._forget(self))


class Session(Partial, owner="tf.Session"):
    """Computes deferred values. `target`, `graph` and `config` are unused."""

    def __init__(self, target: str = "", graph: Any = None, config: Any = None) -> None:
        # None marks a stream that has failed.
        self._streams: dict[Stream, Iterator[Any] | None] = {}

    def run(self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """Return the nest `fetches` with NumPy values and `bytes` in place of its tensors.

        `feed_dict` gives deferred values their values for this run.

        Raises:
            OutOfRangeError: An iterator or a queue has ended.
        """
        known = {}
        for key, value in (feed_dict or {}).items():
            if not isinstance(key, Deferred):
                raise TypeError(f"the keys of feed_dict are placeholders, not {key!r}")
            known[key] = key._fed(value)
        return _map(as_fetched, self._evaluate(fetches, known))

    def close(self) -> None:
        """Close the files that are being read."""
        self._streams.clear()
        if self in _default_sessions:
            _default_sessions.remove(self)

    def __enter__(self) -> Session:
        _default_sessions.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _evaluate(self, nest: Any, known: MutableMapping[Deferred, Any]) -> Any:
        def value(leaf: Any) -> Any:
            if not isinstance(leaf, Deferred):
                return leaf
            if leaf not in known:
                known[leaf] = leaf._compute(self, *self._evaluate(leaf._inputs, known))
            return known[leaf]

        return _map(value, nest)

    def _runs(self, fetches: Any) -> Iterator[Any]:
        """Yield the tensors of `fetches` for run after run, as a queue's thread would."""
        try:
            while True:
                yield self._evaluate(fetches, {})
        except OutOfRangeError:
            return

    def _draw(self, stream: Stream) -> Any:
        if stream not in self._streams:
            self._streams[stream] = iter(stream.start(self))
        if (elements := self._streams[stream]) is None:
            raise RuntimeError("an iterator or a queue cannot go on after an error")
        self._streams[stream] = None
        element = next(elements, self)
        self._streams[stream] = elements
        if element is self:
            raise OutOfRangeError("End of sequence")
        return element

    def _forget(self, stream: Stream) -> None:
        self._streams.pop(stream, None)


class _Preview(Session):
    """The session of `Deferred.sample`."""
