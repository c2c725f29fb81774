"""Columns: Arrow fields, each with its keys and its way to wrap what the decoder makes of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfrio import _core
from tfrio._arrays import Lists, row_of
from tfrio._arrow.building import bits, list_array, values_array
from tfrio._arrow.types import BYTES, NUMBERS, TEXT, form_of
from tfrio._errors import RowError
from tfrio._schema import StoredKey

_READABLE_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
# With no columns, the decoder counts the records by one that can take no values.
_NO_VALUES = StoredKey("", np.dtype(np.int64), (0,))


class Column(NamedTuple):
    """`wrap` takes the `Lists` of `keys` from an iterator. It runs for every batch."""

    field: pa.Field
    keys: list[StoredKey]
    wrap: Callable[[Iterator[Lists]], pa.Array]
    has_images: bool = False


def schema_of(columns: Sequence[Column]) -> pa.Schema:
    return pa.schema([column.field for column in columns])


def compile_columns(columns: Sequence[Column], *, exhaustive: bool) -> _core.Schema:
    """Return a schema whose results are record batches. If `exhaustive`, other keys are errors."""
    schema = schema_of(columns)
    keys = [stored for column in columns for stored in column.keys] or [_NO_VALUES]

    def finish(decoded: dict[int, Any]) -> pa.RecordBatch:
        if not columns:
            return pa.record_batch({"": pa.nulls(len(decoded[0].present))}).select([])
        lists = iter(decoded.values())
        return pa.RecordBatch.from_arrays([column.wrap(lists) for column in columns], schema=schema)

    native = [stored._replace(nullable=True).column(label) for label, stored in enumerate(keys)]
    is_slow = any(column.has_images for column in columns)
    return _core.Schema(native, finish, exhaustive=exhaustive, finish_is_slow=is_slow)


def field_column(field: pa.Field, source: StoredKey | None = None) -> Column:
    """Return the column of a field, whose key and more may come from a spec's `source`."""
    form = form_of(field.name, field.type)
    stored = (source or StoredKey(field.name, form.dtype))._replace(
        shape=form.shape, feature_list=form.feature_list, required=not field.nullable
    )
    # The list types from the outermost in, and then the type of the values.
    types = [_unordered(field.type)]
    field = field.with_type(types[0])
    while isinstance(types[-1], _READABLE_LISTS):
        types.append(types[-1].value_type)
    leaf = types.pop()
    decoded_type = _decoded_type(field, leaf)
    steps_type = types.pop(0) if form.feature_list else None
    if isinstance(steps_type, pa.FixedSizeListType):
        raise TypeError(f"column {field.name!r} is a feature list, whose length cannot be fixed")
    is_text, needs_cast = decoded_type in TEXT, decoded_type != leaf

    def wrap(decoded: Iterator[Lists]) -> pa.Array:
        values, splits, steps, present = lists = next(decoded)
        assert present is not None
        rows = len(present)
        has_nulls = stored.default is None and np.count_nonzero(present) < rows
        validity = bits(present) if has_nulls else None
        inner_validity = validity if steps is None else None
        count = rows if steps is None else int(steps[-1])

        array = values_array(decoded_type, values, None if types else inner_validity)
        if is_text:
            _check_text(field.name, array, lists)
        if needs_cast:
            is_dictionary = isinstance(leaf, pa.DictionaryType)
            array = (array.dictionary_encode() if is_dictionary else array).cast(leaf)
        for axis in reversed(range(len(types))):
            length = count * math.prod(form.shape[:axis] if form.shape else ())
            array = list_array(types[axis], length, splits, array, None if axis else inner_validity)
        return array if steps is None else list_array(steps_type, rows, steps, array, validity)

    return Column(field, [stored], wrap)


def struct_column(name: str, columns: Sequence[Column]) -> Column:
    fields = [column.field for column in columns]
    return Column(
        pa.field(name, pa.struct(fields)),
        [stored for column in columns for stored in column.keys],
        lambda lists: pa.StructArray.from_arrays([c.wrap(lists) for c in columns], fields=fields),
        any(column.has_images for column in columns),
    )


def _unordered(type: pa.DataType) -> pa.DataType:
    """Records do not keep the order of categories, so a dictionary must not claim one."""
    if isinstance(type, pa.DictionaryType):
        return pa.dictionary(type.index_type, type.value_type)
    if isinstance(type, _READABLE_LISTS):
        values = type.value_field.with_type(_unordered(type.value_type))
        if isinstance(type, pa.LargeListType):
            return pa.large_list(values)
        return pa.list_(values, getattr(type, "list_size", -1))
    return type


def _decoded_type(field: pa.Field, leaf: pa.DataType) -> pa.DataType:
    """Return the type that holds the values of `leaf` as the decoder lays them out."""
    leaf = leaf.value_type if isinstance(leaf, pa.DictionaryType) else leaf
    if leaf in TEXT:
        return pa.large_string()
    if leaf in BYTES:
        return pa.large_binary()
    if leaf in NUMBERS:
        return leaf
    raise TypeError(
        f"column {field.name!r} cannot be read as {field.type}; use numbers, booleans, strings or"
        " binary, in lists or not, and cast the result"
    )


def _check_text(name: str, strings: pa.Array, lists: Lists) -> None:
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        _, splits, steps, present = lists
        assert present is not None
        encoded = [value or b"" for value in strings.view(pa.large_binary()).to_pylist()]
        first = [value.decode(errors="replace").encode() == value for value in encoded].index(False)
        count = len(present) if steps is None else int(steps[-1])
        row = first * count // len(strings) if splits is None else row_of(splits, first)
        reason = "holds bytes that are not UTF-8; read it as binary, not as string"
        raise RowError(row if steps is None else row_of(steps, row), name, reason) from None
