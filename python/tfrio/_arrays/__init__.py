"""Values in memory: ragged and sparse arrays, nests, and the coercion of Python values."""

from tfrio._arrays.coerce import items_of, value_splits
from tfrio._arrays.columns import Array, Lists, Offsets, Shape, Strings
from tfrio._arrays.dtypes import (
    FLOAT32,
    INT64,
    STRING,
    DType,
    as_dtype,
    dtype_name,
    list_dtype,
    list_kind,
    raw_dtype,
)
from tfrio._arrays.nest import map_leaves, stack, stack_leaves
from tfrio._arrays.ragged import Ragged
from tfrio._arrays.sparse import Sparse
from tfrio._arrays.splits import (
    lengths_of,
    longest_of,
    pad,
    positions,
    row_ids,
    row_of,
    rows_of,
    splits_of,
    spread,
    uniform_splits,
)
from tfrio._arrays.values import (
    BYTES_LIKE,
    MOST_AXES,
    BytesLike,
    as_array,
    cast_floats,
    located,
    natural_array,
    padding,
    unwrap,
)

__all__ = [
    "BYTES_LIKE",
    "FLOAT32",
    "INT64",
    "MOST_AXES",
    "STRING",
    "Array",
    "BytesLike",
    "DType",
    "Lists",
    "Offsets",
    "Ragged",
    "Shape",
    "Sparse",
    "Strings",
    "as_array",
    "as_dtype",
    "cast_floats",
    "dtype_name",
    "items_of",
    "lengths_of",
    "list_dtype",
    "list_kind",
    "located",
    "longest_of",
    "map_leaves",
    "natural_array",
    "pad",
    "padding",
    "positions",
    "raw_dtype",
    "row_ids",
    "row_of",
    "rows_of",
    "splits_of",
    "spread",
    "stack",
    "stack_leaves",
    "uniform_splits",
    "unwrap",
    "value_splits",
]
