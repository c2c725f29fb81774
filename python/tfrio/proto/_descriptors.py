"""TensorFlow's `example.proto` and `feature.proto`, in a descriptor pool of their own.

So the messages have TensorFlow's full names without clashing with it, and no generated code ties
them to one version of protobuf.
"""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool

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


def descriptor(name: str) -> Any:
    return _POOL.FindMessageTypeByName(f"{_PACKAGE}.{name}")
