"""The protobuf messages of `tf.train`, and three shorthands for building a `Feature`.

The classes are built at import in a descriptor pool of their own. So they have TensorFlow's full
names without clashing with it, and no generated code ties them to one version of protobuf.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tfrio import encode_example

__all__ = [
    "BytesList",
    "Example",
    "Feature",
    "FeatureList",
    "FeatureLists",
    "Features",
    "FloatList",
    "Int64List",
    "SequenceExample",
    "bytes_feature",
    "float_feature",
    "int64_feature",
]

_Field = descriptor_pb2.FieldDescriptorProto
_PACKAGE = "tensorflow"


def _field(
    name: str, number: int, holds: int | str, *, repeated: bool = False, **more: Any
) -> _Field:
    """Describe a field that holds a scalar type, or the message of that name."""
    if isinstance(holds, str):
        more.update(type=_Field.TYPE_MESSAGE, type_name=f".{_PACKAGE}.{holds}")
    else:
        more.update(type=holds)
    label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
    return _Field(name=name, number=number, label=label, **more)


def _message(name: str, *fields: _Field, **more: Any) -> descriptor_pb2.DescriptorProto:
    return descriptor_pb2.DescriptorProto(name=name, field=fields, **more)


def _map_message(name: str, field: str, holds: str) -> descriptor_pb2.DescriptorProto:
    """Describe `message name { map<string, holds> field = 1; }`."""
    entry = _message(
        f"{holds}Entry",
        _field("key", 1, _Field.TYPE_STRING),
        _field("value", 2, holds),
        options={"map_entry": True},
    )
    entries = _field(field, 1, f"{name}.{entry.name}", repeated=True)
    return _message(name, entries, nested_type=[entry])


_MESSAGES = [
    _message("BytesList", _field("value", 1, _Field.TYPE_BYTES, repeated=True)),
    _message("FloatList", _field("value", 1, _Field.TYPE_FLOAT, repeated=True)),
    _message("Int64List", _field("value", 1, _Field.TYPE_INT64, repeated=True)),
    _message(
        "Feature",
        _field("bytes_list", 1, "BytesList", oneof_index=0),
        _field("float_list", 2, "FloatList", oneof_index=0),
        _field("int64_list", 3, "Int64List", oneof_index=0),
        oneof_decl=[{"name": "kind"}],
    ),
    _map_message("Features", "feature", "Feature"),
    _message("FeatureList", _field("feature", 1, "Feature", repeated=True)),
    _map_message("FeatureLists", "feature_list", "FeatureList"),
    _message("Example", _field("features", 1, "Features")),
    _message(
        "SequenceExample",
        _field("context", 1, "Features"),
        _field("feature_lists", 2, "FeatureLists"),
    ),
]

_POOL = descriptor_pool.DescriptorPool()
_POOL.AddSerializedFile(
    descriptor_pb2.FileDescriptorProto(
        name="tfrio/example.proto", package=_PACKAGE, syntax="proto3", message_type=_MESSAGES
    ).SerializeToString()
)


def _message_class(name: str) -> Any:
    made = message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"{_PACKAGE}.{name}"))
    made.__module__ = __name__  # Where pickle looks for it.
    return made


BytesList = _message_class("BytesList")
FloatList = _message_class("FloatList")
Int64List = _message_class("Int64List")
Feature = _message_class("Feature")
Features = _message_class("Features")
FeatureList = _message_class("FeatureList")
FeatureLists = _message_class("FeatureLists")
Example = _message_class("Example")
SequenceExample = _message_class("SequenceExample")


def bytes_feature(value: Any) -> Any:
    """Return a Feature of `value`: one string or many. Text is stored as UTF-8."""
    return _feature("bytes_list", value)


def float_feature(value: Any) -> Any:
    """Return a Feature of `value`: one number or many, as float32 in C order."""
    feature = _feature("float_list", value, also="int64_list")
    if feature.HasField("int64_list"):
        return Feature(float_list=FloatList(value=feature.int64_list.value))
    return feature


def int64_feature(value: Any) -> Any:
    """Return a Feature of `value`: one integer or bool, or many, in C order."""
    return _feature("int64_list", value)


def _feature(kind: str, value: Any, also: str | None = None) -> Any:
    # The encoder knows every form that values come in, and is far quicker than protobuf on arrays.
    if value is None:
        raise TypeError(f"a {kind} cannot hold None")
    if isinstance(value, Iterable) and not (
        isinstance(value, bytes | bytearray | memoryview | str) or hasattr(value, "__array__")
    ):
        value = list(value)
    feature = Example.FromString(encode_example({"value": value})).features.feature["value"]
    found = feature.WhichOneof("kind")
    if found is None or not getattr(feature, found).value:
        return Feature(**{kind: {}})
    if found not in (kind, also):
        raise TypeError(f"expected values for a {kind}, found values for a {found}")
    return feature
