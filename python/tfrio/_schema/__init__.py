"""Schemas: the specs, how they are compiled for reading, and how they store values."""

from tfrio._schema.compiler import compile_schema, has_images
from tfrio._schema.encoding import encode_example, encode_sequence_example
from tfrio._schema.images import ImageFeature
from tfrio._schema.nesting import Features, as_specs, copy_schema, flatten
from tfrio._schema.parsing import (
    parse_example,
    parse_sequence_example,
    parse_single_example,
    parse_single_sequence_example,
)
from tfrio._schema.partitions import ListError
from tfrio._schema.plans import CustomSpec, Part, Plan, plan_feature_lists, plan_features
from tfrio._schema.rounding import Rounding
from tfrio._schema.specs import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    RawFeature,
    ShapedFeature,
    SparseFeature,
    Spec,
    VarLenFeature,
)
from tfrio._schema.storage import Rows, Storage
from tfrio._schema.tensors import decode_raw, parse_tensor, serialize_tensor

__all__ = [
    "CustomSpec",
    "Features",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "ImageFeature",
    "ListError",
    "Part",
    "Plan",
    "RaggedFeature",
    "RawFeature",
    "Rounding",
    "Rows",
    "ShapedFeature",
    "SparseFeature",
    "Spec",
    "Storage",
    "VarLenFeature",
    "as_specs",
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
    "plan_feature_lists",
    "plan_features",
    "serialize_tensor",
]
