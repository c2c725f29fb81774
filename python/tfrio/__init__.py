"""Read and write TFRecord files at the speed of the hardware, without TensorFlow."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from tfrio import _old_pickles  # noqa: F401
from tfrio._core import crc32c, decode_example, decode_sequence_example, kernels, masked_crc32c
from tfrio._errors import Damage, DataLossError, Error, ParseError

if TYPE_CHECKING:
    from tfrio._arrays.ragged import Ragged
    from tfrio._arrays.sparse import Sparse
    from tfrio._files.compression import TFRecordOptions
    from tfrio._files.index import build_index
    from tfrio._files.verify import Report, verify
    from tfrio._read.inference import infer_features
    from tfrio._read.loader import Loader, Mix
    from tfrio._read.sequential import (
        count_records,
        read_batches,
        read_examples,
        read_records,
        tf_record_iterator,
    )
    from tfrio._read.source import Source
    from tfrio._read.windows import windows
    from tfrio._schema.encoding import encode_example, encode_sequence_example
    from tfrio._schema.images import ImageFeature
    from tfrio._schema.parsing import (
        parse_example,
        parse_sequence_example,
        parse_single_example,
        parse_single_sequence_example,
    )
    from tfrio._schema.specs import (
        FixedLenFeature,
        FixedLenSequenceFeature,
        RaggedFeature,
        RawFeature,
        ShapedFeature,
        SparseFeature,
        VarLenFeature,
    )
    from tfrio._schema.tensors import decode_raw, parse_tensor, serialize_tensor
    from tfrio._write.recovery import repair
    from tfrio._write.sharded import ShardedWriter
    from tfrio._write.writer import TFRecordWriter

__version__ = "0.1.0"

# Each of these loads on first use, which keeps `import tfrio` about as quick as `import numpy`.
_MODULES = {
    "_schema.encoding": ["encode_example", "encode_sequence_example"],
    "_files.index": ["build_index"],
    "_read.inference": ["infer_features"],
    "_files.compression": ["TFRecordOptions"],
    "_read.loader": ["Loader", "Mix"],
    "_schema.parsing": [
        "parse_example",
        "parse_sequence_example",
        "parse_single_example",
        "parse_single_sequence_example",
    ],
    "_arrays.ragged": ["Ragged"],
    "_read.sequential": [
        "count_records",
        "read_batches",
        "read_examples",
        "read_records",
        "tf_record_iterator",
    ],
    "_files.verify": ["Report", "verify"],
    "_write.recovery": ["repair"],
    "_schema.images": ["ImageFeature"],
    "_schema.specs": [
        "FixedLenFeature",
        "FixedLenSequenceFeature",
        "RaggedFeature",
        "RawFeature",
        "ShapedFeature",
        "SparseFeature",
        "VarLenFeature",
    ],
    "_write.sharded": ["ShardedWriter"],
    "_read.source": ["Source"],
    "_read.windows": ["windows"],
    "_arrays.sparse": ["Sparse"],
    "_schema.tensors": ["decode_raw", "parse_tensor", "serialize_tensor"],
    "_write.writer": ["TFRecordWriter"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
_SUBMODULES = ("arrow", "compat", "proto", "spark", "tfds", "torch")

__all__ = [
    "Damage",
    "DataLossError",
    "Error",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "ImageFeature",
    "Loader",
    "Mix",
    "ParseError",
    "Ragged",
    "RaggedFeature",
    "RawFeature",
    "Report",
    "ShapedFeature",
    "ShardedWriter",
    "Source",
    "Sparse",
    "SparseFeature",
    "TFRecordOptions",
    "TFRecordWriter",
    "VarLenFeature",
    "build_index",
    "count_records",
    "crc32c",
    "decode_example",
    "decode_raw",
    "decode_sequence_example",
    "encode_example",
    "encode_sequence_example",
    "infer_features",
    "kernels",
    "masked_crc32c",
    "parse_example",
    "parse_sequence_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "parse_tensor",
    "read_batches",
    "read_examples",
    "read_records",
    "repair",
    "serialize_tensor",
    "tf_record_iterator",
    "verify",
    "windows",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            return importlib.import_module(f"tfrio.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'tfrio' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"tfrio.{_HOMES[name]}"), name)
        return value
