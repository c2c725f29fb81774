"""Schemas: the specs, how they are compiled for reading, and how they store values."""

from tfrio._schema.base import (
    BoundSpec,
    Decoded,
    Division,
    EncodedColumn,
    Spec,
    StepKey,
    StoredKey,
    refuse_scalar,
)
from tfrio._schema.compiler import compile_schema, has_images
from tfrio._schema.encoding import encode_example, encode_sequence_example
from tfrio._schema.images import ImageFeature
from tfrio._schema.nesting import (
    AlignedGroup,
    Features,
    as_specs,
    bind_feature_lists,
    bind_features,
    copy_schema,
    flatten,
)
from tfrio._schema.parsing import (
    parse_example,
    parse_sequence_example,
    parse_single_example,
    parse_single_sequence_example,
)
from tfrio._schema.partitions import ListError
from tfrio._schema.specs import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    RawFeature,
    ShapedFeature,
    SparseFeature,
    VarLenFeature,
)
from tfrio._schema.specs.values import check_shape
from tfrio._schema.storage import Rows, Storage
from tfrio._schema.tensors import decode_raw, parse_tensor, serialize_tensor

__all__ = [
    "AlignedGroup",
    "BoundSpec",
    "Decoded",
    "Division",
    "EncodedColumn",
    "Features",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "ImageFeature",
    "ListError",
    "RaggedFeature",
    "RawFeature",
    "Rows",
    "ShapedFeature",
    "SparseFeature",
    "Spec",
    "StepKey",
    "Storage",
    "StoredKey",
    "VarLenFeature",
    "as_specs",
    "bind_feature_lists",
    "bind_features",
    "check_shape",
    "compile_schema",
    "copy_schema",
    "decode_raw",
    "encode_example",
    "encode_sequence_example",
    "flatten",
    "has_images",
    "parse_example",
    "parse_sequence_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "parse_tensor",
    "refuse_scalar",
    "serialize_tensor",
]
