"""`tf.io`: tfrio's writer and specs, and its parsers with tensors for results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import tfrio
from tfrio import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    TFRecordOptions,
    TFRecordWriter,
    VarLenFeature,
    tf_record_iterator,
)
from tfrio._errors import ParseError, parse_error
from tfrio._schema.compiler import Features
from tfrio.compat import gfile
from tfrio.compat._composite import as_leaf
from tfrio.compat._coverage import module_getattr
from tfrio.compat._nest import map_leaves
from tfrio.compat._tensor import Tensor, convert

__all__ = [
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "RaggedFeature",
    "SparseFeature",
    "TFRecordCompressionType",
    "TFRecordOptions",
    "TFRecordWriter",
    "VarLenFeature",
    "decode_raw",
    "gfile",
    "parse_example",
    "parse_sequence_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "parse_tensor",
    "read_file",
    "serialize_tensor",
    "tf_record_iterator",
]
__getattr__ = module_getattr("tf.io", __all__)


class TFRecordCompressionType:
    NONE = 0
    ZLIB = 1
    GZIP = 2


# The names of examples and operations only label TensorFlow's errors and graphs.


def parse_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None
) -> Any:
    return _parse(tfrio.parse_example, serialized, features)


def parse_single_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None
) -> Any:
    return _parse(tfrio.parse_single_example, serialized, features)


def parse_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> Any:
    return _parse(tfrio.parse_sequence_example, serialized, context_features, sequence_features)


def parse_single_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> Any:
    return _parse(
        tfrio.parse_single_sequence_example, serialized, context_features, sequence_features
    )


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Any:
    return _parse(tfrio.parse_tensor, serialized, out_type)


def decode_raw(
    input_bytes: Any,
    out_type: Any,
    little_endian: bool = True,
    fixed_length: int | None = None,
    name: str | None = None,
) -> Any:
    return _parse(tfrio.decode_raw, input_bytes, out_type, little_endian, fixed_length)


def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    return convert(tfrio.serialize_tensor(convert(tensor)))


def read_file(filename: Any, name: str | None = None) -> Tensor:
    with gfile.GFile(filename, "rb") as file:
        return convert(file.read())


def _parse(parser: Callable[..., Any], serialized: Any, *arguments: Any) -> Any:
    strings = np.asarray(serialized).tolist() if isinstance(serialized, Tensor) else serialized
    try:
        return map_leaves(as_leaf, parser(strings, *arguments))
    except ParseError as error:
        origins = getattr(serialized, "_origins", None)
        if not origins or (error.record is None and len(origins) > 1):
            raise
        # The parser knows a record's place in the batch, and the dataset its place in a file.
        path, record, _ = origins[error.record or 0]
        located = parse_error(str(error).removeprefix(f"record {error.record}: "), path, record)
        located.feature = error.feature
        raise located from None
