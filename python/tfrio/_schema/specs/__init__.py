"""The specs. Each knows how it is read, stored, cut into steps and put in a table."""

from tfrio._schema.specs.dense import FixedLenFeature, FixedLenSequenceFeature
from tfrio._schema.specs.ragged import RaggedFeature
from tfrio._schema.specs.raw import RawFeature, ShapedFeature
from tfrio._schema.specs.sparse import SparseFeature, VarLenFeature

__all__ = [
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "RaggedFeature",
    "RawFeature",
    "ShapedFeature",
    "SparseFeature",
    "VarLenFeature",
]
