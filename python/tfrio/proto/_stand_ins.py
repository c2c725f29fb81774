"""Classes that stand in for protobuf's, and encode the arguments of their constructors at once.

Every other use goes to a protobuf object, through `_core.forwarding`: that swaps the stand-ins
among a call's arguments for protobuf's objects, and those in its result for stand-ins.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from tfrio import _core

_MODULE = "tfrio.proto"

_SCALARS = {
    FieldDescriptor.TYPE_BYTES: "bytes",
    FieldDescriptor.TYPE_FLOAT: "floats",
    FieldDescriptor.TYPE_INT64: "int64s",
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "__contains__": operator.contains,
    "__delattr__": delattr,
    "__delitem__": operator.delitem,
    "__eq__": operator.eq,
    "__iadd__": operator.iadd,
    "__len__": len,
    "__repr__": repr,
    "__setattr__": setattr,
    "__setitem__": operator.setitem,
    "__str__": str,
}

# Each of protobuf's classes, with its stand-in.
_classes: dict[type, Any] = {}


def message_class(descriptor: Any) -> Any:
    """Return the stand-in for the message class of `descriptor`."""
    target: Any = message_factory.GetMessageClass(descriptor)
    if target in _classes:
        return _classes[target]
    target.__module__ = _MODULE  # Protobuf's errors name the class.
    sample, is_entry = target(), descriptor.GetOptions().map_entry
    fields = [] if is_entry else [_field(field, sample) for field in descriptor.fields]
    made = _stand_in_class(target, Message, fields, is_oneof=bool(descriptor.oneofs))
    made.DESCRIPTOR = descriptor
    made.__init__ = _core.forwarding(target.__init__)
    made.SerializePartialToString = made.SerializeToString
    made.FromString = _from_string(target)
    for field in descriptor.fields:
        setattr(made, field.name, _core.forwarding_field(made, field.name))
        setattr(made, f"{field.name.upper()}_FIELD_NUMBER", field.number)
    for entry in descriptor.nested_types:
        setattr(made, entry.name, message_class(entry))
    return made


def _field(field: Any, sample: Message) -> tuple[str, int, str, type | None]:
    """Describe a field to the core, and make the stand-ins for what it holds."""
    if field.type in _SCALARS:
        return field.name, field.number, _SCALARS[field.type], None
    child, value = field.message_type, getattr(sample, field.name)
    if isinstance(value, Message):
        return field.name, field.number, "message", message_class(child)
    is_map = isinstance(value, Mapping)
    if type(value) not in _classes:
        _stand_in_class(type(value), _Map if is_map else _Container, [])
    if is_map:
        child = child.fields_by_name["value"].message_type
    return field.name, field.number, "map" if is_map else "messages", message_class(child)


def _stand_in_class(target: type, base: type, fields: list[Any], is_oneof: bool = False) -> Any:
    made: Any = _core.stand_in_class(f"{_MODULE}.{target.__name__}", target, base, fields, is_oneof)
    methods = {name: getattr(target, name) for name in dir(target) if not name.startswith("_")}
    methods |= {name: function for name, function in _OPERATORS.items() if hasattr(target, name)}
    own = {*vars(made), *(vars(_Map) if base is _Map else ())}
    for name, function in methods.items():
        if callable(function) and name not in own:
            setattr(made, name, _core.forwarding(function))
    made.__hash__ = None
    made.__deepcopy__ = lambda self, memo=None: _deep_copy(self)
    _classes[target] = made
    return made


def _from_string(target: Any) -> Any:
    parse = _core.forwarding(target.FromString)

    def FromString(cls: type, serialized: bytes) -> Any:
        """Return the message that `serialized` holds."""
        return parse(serialized)

    return classmethod(FromString)


_deep_copy = _core.forwarding(copy.deepcopy)


class _Container:
    """The base of the stand-ins for a list or a map of messages."""

    __slots__ = ()
    __class__ = property(lambda self: type(_core.unwrap(self)))  # For `isinstance`.
    __reduce_ex__ = _core.forwarding(lambda target, protocol: target.__reduce_ex__(protocol))


class _Map(_Container):
    """Views fetch their values later, and `default` may be any object: neither is forwarded."""

    __slots__ = ()
    __iter__ = _core.forwarding(iter)
    items, values = Mapping.items, Mapping.values

    def get(self: Any, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class _Unwrapping:
    """Any iterable or mapping, with protobuf's objects in place of the stand-ins that it holds."""

    def __init__(self, items: Any) -> None:
        self._items = items

    def __iter__(self) -> Iterator[Any]:
        return map(_core.unwrap, self._items)

    def __getitem__(self, key: Any) -> Any:
        return _core.unwrap(self._items[key])


def _unwrap_items(items: Any) -> Any:
    if isinstance(items, dict):
        return {key: _core.unwrap(item) for key, item in items.items()}
    if type(items) in (list, tuple):
        return type(items)(map(_core.unwrap, items))
    return _Unwrapping(items)  # A generator may yield one message again and again, changed.


_core.set_unwrap_hook(_unwrap_items)
_core.add_plain_array_class(np.memmap)
