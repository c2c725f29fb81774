"""Which Arrow types have a TFRecord form, and what that form is."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)
TEXT = (pa.string(), pa.large_string(), pa.string_view())
BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
NUMBERS = {
    pa.from_numpy_dtype(dtype): dtype
    for dtype in map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "e", "f", "d"])
}
_TIMES = (pa.types.is_timestamp, pa.types.is_date, pa.types.is_time, pa.types.is_duration)
_UNNAMED_PANDAS_INDEX = re.compile(r"__index_level_(\d+)__")


class Form(NamedTuple):
    """How the values of a column lie in a record."""

    # Object for strings, and for a column of nulls alone.
    dtype: np.dtype[Any]
    # Of a record's values, or in a feature list, a step's. None if their number varies.
    shape: tuple[int, ...] | None
    feature_list: bool


def form_of(name: str, type: pa.DataType) -> Form:
    """Return the form of a column, or refuse the column by name."""
    sizes: list[int | None] = []
    leaf = plain_type(type)
    while is_list(leaf):
        sizes.append(leaf.list_size if pa.types.is_fixed_size_list(leaf) else None)
        leaf = plain_type(leaf.value_type)

    # Nested lists of fixed sizes are a tensor, which is stored flat.
    feature_list = len(sizes) > 1 and None in sizes
    if feature_list:
        del sizes[0]
    if len(sizes) > 1 and None in sizes:
        raise _refusal(name, type, "flatten it to a list, or to a list of lists")
    shape = tuple(size for size in sizes if size is not None)

    if leaf in NUMBERS:
        dtype = NUMBERS[leaf]
    elif leaf in TEXT or leaf in BYTES or leaf == pa.null() or pa.types.is_fixed_size_binary(leaf):
        dtype = np.dtype(object)
    elif pa.types.is_nested(leaf):
        raise _refusal(
            name, type, "make a column of each part, or give a struct a dict in features="
        )
    elif is_time(leaf):
        raise _refusal(name, type, "cast it, or give it an int64 spec in features=")
    else:
        raise _refusal(name, type, "cast it to an integer, a float or a string")
    return Form(dtype, None if None in sizes else shape, feature_list)


def is_list(type: pa.DataType) -> bool:
    return isinstance(type, _LISTS)


def is_time(type: pa.DataType) -> bool:
    """Tell whether a type is stored as a count of some unit of time."""
    is_period = getattr(type, "extension_name", None) == "pandas.period"
    return is_period or any(is_kind(type) for is_kind in _TIMES)


def struct_fields(type: pa.DataType) -> list[pa.Field]:
    """Return the fields of a struct, or for lists of structs, a list of each field."""
    type = plain_type(type)
    if is_list(type):
        return [
            field.with_type(pa.large_list(field.type)) for field in struct_fields(type.value_type)
        ]
    return list(type) if pa.types.is_struct(type) else []


def column_names(schema: pa.Schema) -> list[str | None]:
    """Name an unnamed pandas index as `reset_index` does, or with None if it is not data.

    Integers are the row numbers that filtering or shuffling leaves on a frame.
    """
    names: list[str | None] = schema.names
    levels = {
        i: m[1]
        for i, name in enumerate(schema.names)
        if (m := _UNNAMED_PANDAS_INDEX.fullmatch(name))
    }
    for position, level in levels.items():
        name = "index" if len(levels) == 1 and "index" not in names else f"level_{level}"
        names[position] = None if pa.types.is_integer(schema.field(position).type) else name
    return names


def plain_type(type: pa.DataType) -> pa.DataType:
    """Return the type of the values that a dictionary, runs or an extension stand for."""
    if pa.types.is_dictionary(type) or pa.types.is_run_end_encoded(type):
        return plain_type(type.value_type)
    if isinstance(type, pa.BaseExtensionType) and not is_time(type):
        # A tensor with its axes permuted is not stored in C order.
        axes = getattr(type, "permutation", None) or []
        if axes == sorted(axes):
            return plain_type(type.storage_type)
    return type


def check_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} columns are named {name!r}; a name can be used only once")


def _refusal(name: str, type: pa.DataType, remedy: str) -> TypeError:
    return TypeError(f"column {name!r} has type {type}, which has no TFRecord form; {remedy}")
