"""The protobuf messages of `tf.train`, and three shorthands for building a `Feature`.

Constructors encode their values at once, and `SerializeToString` is always deterministic. In every
other use the messages behave as TensorFlow's do.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tfrio._arrays import as_array, as_dtype
from tfrio.proto._descriptors import descriptor
from tfrio.proto._stand_ins import message_class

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

BytesList = message_class(descriptor("BytesList"))
FloatList = message_class(descriptor("FloatList"))
Int64List = message_class(descriptor("Int64List"))
Feature = message_class(descriptor("Feature"))
Features = message_class(descriptor("Features"))
FeatureList = message_class(descriptor("FeatureList"))
FeatureLists = message_class(descriptor("FeatureLists"))
Example = message_class(descriptor("Example"))
SequenceExample = message_class(descriptor("SequenceExample"))


def bytes_feature(value: Any) -> Any:
    """Return a Feature of `value`: one string or many. Text is stored as UTF-8."""
    return Feature(bytes_list=BytesList(value=_flat(value, "bytes_list", "string").tolist()))


def float_feature(value: Any) -> Any:
    """Return a Feature of `value`: one number or many, as float32 in C order."""
    return Feature(float_list=FloatList(value=_flat(value, "float_list", "float32")))


def int64_feature(value: Any) -> Any:
    """Return a Feature of `value`: one integer or bool, or many, in C order.

    Examples:
        >>> feature = {"label": tfrio.proto.int64_feature(3)}
        >>> example = tfrio.proto.Example(features=tfrio.proto.Features(feature=feature))
        >>> tfrio.decode_example(example.SerializeToString())
        {'label': array([3])}
    """
    return Feature(int64_list=Int64List(value=_flat(value, "int64_list", "int64")))


def _flat(value: Any, field: str, dtype: str) -> Any:
    if isinstance(value, Iterable) and not (
        isinstance(value, bytes | bytearray | memoryview | str) or hasattr(value, "__array__")
    ):
        value = list(value)
    try:
        return as_array(value, as_dtype(dtype)).ravel()
    except TypeError as error:
        raise TypeError(f"{field}: {error}") from None
