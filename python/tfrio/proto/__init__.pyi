from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy.typing as npt
from google.protobuf.internal.containers import (
    MessageMap,
    RepeatedCompositeFieldContainer,
    RepeatedScalarFieldContainer,
)
from google.protobuf.message import Message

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

# Protobuf takes a dict of a message's fields in place of the message.
_Fields: TypeAlias = Mapping[str, Any]

class BytesList(Message):
    def __init__(self, *, value: Iterable[bytes] | None = ...) -> None: ...
    @property
    def value(self) -> RepeatedScalarFieldContainer[bytes]: ...

class FloatList(Message):
    def __init__(self, *, value: Iterable[float] | None = ...) -> None: ...
    @property
    def value(self) -> RepeatedScalarFieldContainer[float]: ...

class Int64List(Message):
    def __init__(self, *, value: Iterable[int] | None = ...) -> None: ...
    @property
    def value(self) -> RepeatedScalarFieldContainer[int]: ...

class Feature(Message):
    def __init__(
        self,
        *,
        bytes_list: BytesList | _Fields | None = ...,
        float_list: FloatList | _Fields | None = ...,
        int64_list: Int64List | _Fields | None = ...,
    ) -> None: ...
    @property
    def bytes_list(self) -> BytesList: ...
    @property
    def float_list(self) -> FloatList: ...
    @property
    def int64_list(self) -> Int64List: ...

class Features(Message):
    def __init__(self, *, feature: Mapping[str, Feature] | None = ...) -> None: ...
    @property
    def feature(self) -> MessageMap[str, Feature]: ...

class FeatureList(Message):
    def __init__(self, *, feature: Iterable[Feature | _Fields] | None = ...) -> None: ...
    @property
    def feature(self) -> RepeatedCompositeFieldContainer[Feature]: ...

class FeatureLists(Message):
    def __init__(self, *, feature_list: Mapping[str, FeatureList] | None = ...) -> None: ...
    @property
    def feature_list(self) -> MessageMap[str, FeatureList]: ...

class Example(Message):
    def __init__(self, *, features: Features | _Fields | None = ...) -> None: ...
    @property
    def features(self) -> Features: ...

class SequenceExample(Message):
    def __init__(
        self,
        *,
        context: Features | _Fields | None = ...,
        feature_lists: FeatureLists | _Fields | None = ...,
    ) -> None: ...
    @property
    def context(self) -> Features: ...
    @property
    def feature_lists(self) -> FeatureLists: ...

def bytes_feature(value: bytes | str | Iterable[Any]) -> Feature:
    """Return a Feature of one string or of many. Text is stored as UTF-8."""

def float_feature(value: npt.ArrayLike) -> Feature:
    """Return a Feature of one number or of many, as float32 in C order."""

def int64_feature(value: npt.ArrayLike) -> Feature:
    """Return a Feature of one integer or bool or of many, in C order."""
