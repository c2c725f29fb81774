"""`tf.io`: writing, tfrio's specs, and its parsers and codecs with tensors for results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tfrio
from tfrio import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    ParseError,
    RaggedFeature,
    SparseFeature,
    TFRecordOptions,
    VarLenFeature,
)
from tfrio._errors import parse_error
from tfrio._schema import Features
from tfrio.compat import gfile
from tfrio.compat._codecs import (
    decode_image,
    decode_jpeg,
    decode_png,
    encode_jpeg,
    encode_png,
    extract_jpeg_shape,
    is_jpeg,
)
from tfrio.compat._composite import as_tensors
from tfrio.compat._coverage import module_getattr
from tfrio.compat._csv import decode_csv
from tfrio.compat._deferred import Deferred, defer, deferrable
from tfrio.compat._ops import stack
from tfrio.compat._records import RecordIterator as tf_record_iterator
from tfrio.compat._records import TFRecordWriter
from tfrio.compat._tensor import Tensor, convert

__all__ = [
    "FixedLenFeature", "FixedLenSequenceFeature", "RaggedFeature", "SparseFeature",
    "TFRecordCompressionType", "TFRecordOptions", "TFRecordWriter", "VarLenFeature", "decode_csv",
    "decode_image", "decode_jpeg", "decode_png", "decode_raw", "encode_jpeg", "encode_png",
    "extract_jpeg_shape", "gfile", "is_jpeg", "parse_example", "parse_sequence_example",
    "parse_single_example", "parse_single_sequence_example", "parse_tensor", "read_file",
    "serialize_tensor", "tf_record_iterator",
]  # fmt: skip
__getattr__ = module_getattr("tf.io")


class TFRecordCompressionType:
    NONE = 0
    ZLIB = 1
    GZIP = 2


def parse_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None
) -> Any:
    """`tfrio.parse_example(serialized, features)`. `example_names` and `name` are unused."""
    return _parse(tfrio.parse_example, serialized, features)


def parse_single_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None
) -> Any:
    """Parse the one record `serialized` by `features`. `example_names` and `name` are unused."""
    return _parse(tfrio.parse_single_example, serialized, features)


def parse_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> Any:
    """`tfrio.parse_sequence_example(serialized, context_features, sequence_features)`.

    `example_names` and `name` are unused.
    """
    return _parse(tfrio.parse_sequence_example, serialized, context_features, sequence_features)


def parse_single_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> Any:
    """`tfrio.parse_single_sequence_example(serialized, context_features, sequence_features)`.

    `example_name` and `name` are unused.
    """
    return _parse(
        tfrio.parse_single_sequence_example, serialized, context_features, sequence_features
    )


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Any:
    """`tfrio.parse_tensor(serialized, out_type)`. `name` is unused."""
    return _parse(tfrio.parse_tensor, serialized, out_type)


def decode_raw(
    input_bytes: Any = None,
    out_type: Any = None,
    little_endian: bool = True,
    fixed_length: int | None = None,
    name: str | None = None,
    bytes: Any = None,
) -> Any:
    """`tfrio.decode_raw(input_bytes, out_type, little_endian, fixed_length)`.

    `bytes` is the old name of `input_bytes`, and `name` is unused.
    """
    if out_type is None:
        raise TypeError("decode_raw needs an out_type")
    strings = input_bytes if bytes is None else bytes
    return _parse(tfrio.decode_raw, strings, out_type, little_endian, fixed_length)


@deferrable
def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    """Return `tensor` as the bytes of a TensorProto. `name` is unused."""
    return convert(tfrio.serialize_tensor(convert(tensor)))


@deferrable
def read_file(filename: Any, name: str | None = None) -> Tensor:
    """Return the bytes of the file `filename`. `name` is unused."""
    with gfile.GFile(filename, "rb") as file:
        return convert(file.read())


def _parse(parser: Callable[..., Any], serialized: Any, *arguments: Any) -> Any:
    if (
        type(serialized) in (list, tuple)
        and serialized
        and isinstance(serialized[0], Tensor | Deferred)
    ):
        serialized = stack(serialized)
    if isinstance(serialized, Deferred):
        return defer(_parse, parser, serialized, *arguments).split(_structure(parser, arguments))
    strings = serialized.tolist() if isinstance(serialized, Tensor) else serialized
    try:
        return as_tensors(parser(strings, *arguments))
    except ParseError as error:
        origins = getattr(serialized, "_origins", None)
        if not origins or (error.record is None and len(origins) > 1):
            raise
        # The parser knows a record's place in the batch, and the dataset its place in a file.
        _, path, record = origins[error.record or 0]
        located = parse_error(str(error).removeprefix(f"record {error.record}: "), path, record)
        located.feature = error.feature
        raise located from None


def _structure(parser: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Return a nest like the parser's result, which its schemas tell without a record."""
    if parser in (tfrio.parse_tensor, tfrio.decode_raw):
        return None
    dicts = tuple(dict.fromkeys(features or ()) for features in arguments)
    if parser is tfrio.parse_sequence_example:
        return (*dicts, None)
    return dicts if parser is tfrio.parse_single_sequence_example else dicts[0]
