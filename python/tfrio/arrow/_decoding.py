"""Wrapping the decoder's buffers as Arrow arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfrio import _core
from tfrio._arrays.columns import Array, Lists, Offsets, Strings
from tfrio._errors import RowError
from tfrio.arrow._types import BYTES, NUMBERS, TEXT, check_distinct, form_of, is_list


class Column(NamedTuple):
    """An Arrow field and, where a spec says more than the field can, how to read it."""

    field: pa.Field
    key: str | None = None
    default: Array | None = None
    raw: bool = False


def schema_of(columns: Sequence[Column]) -> pa.Schema:
    return pa.schema([column.field for column in columns])


def compile_columns(columns: Sequence[Column], *, exhaustive: bool) -> _core.Schema:
    """Return a schema whose results are record batches. If `exhaustive`, other keys are errors."""
    schema = schema_of(columns)
    check_distinct(schema.names)
    if not columns:
        # The decoder needs a column to count the records by. This one can take no values.
        counter = _core.Column(0, "", np.dtype(np.int64), shape=[0], nullable=True)
        return _core.Schema([counter], _batch_of_no_columns, exhaustive=exhaustive)
    native = [_native_column(label, column) for label, column in enumerate(columns)]
    wrappers = [_wrapper(column) for column in columns]

    def finish(decoded: dict[int, Lists]) -> pa.RecordBatch:
        arrays = [wrap(decoded[label]) for label, wrap in enumerate(wrappers)]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    return _core.Schema(native, finish, exhaustive=exhaustive)


def _batch_of_no_columns(decoded: dict[int, Any]) -> pa.RecordBatch:
    return pa.record_batch({"": pa.nulls(len(decoded[0].present))}).select([])


def _native_column(label: int, column: Column) -> _core.Column:
    form = form_of(column.field)
    return _core.Column(
        label,
        column.field.name if column.key is None else column.key,
        form.dtype,
        shape=form.shape,
        default=column.default,
        required=not column.field.nullable and column.default is None,
        feature_list=form.feature_list,
        raw=column.raw,
        nullable=True,
    )


def _wrapper(column: Column) -> Callable[[Lists], pa.Array]:
    """Return a function from decoded lists to the field's array. It runs for every batch."""
    field = column.field
    form = form_of(field)
    # The list types from the outermost in, and then the type of the values.
    types = [_decoded_type(field, field.type)]
    while is_list(types[-1]):
        types.append(types[-1].value_type)
    leaf = types.pop()
    steps_type = types.pop(0) if form.feature_list else None
    if form.feature_list and pa.types.is_fixed_size_list(steps_type):
        raise TypeError(f"column {field.name!r} is a feature list, whose length cannot be fixed")
    needs_cast = _decoded_type(field, field.type) != field.type
    is_text = leaf in TEXT

    def wrap(lists: Lists) -> pa.Array:
        values, splits, steps, present = lists
        assert present is not None
        rows = len(present)
        validity = None
        if column.default is None and np.count_nonzero(present) < rows:
            validity = _bits(present)
        inner_validity = validity if steps is None else None
        count = rows if steps is None else int(steps[-1])

        array = _values_array(leaf, values, None if types else inner_validity)
        if is_text:
            _check_text(field.name, array, lists)
        if form.shape is None:
            array = _nest(types[0], count, inner_validity, splits, array)
        else:
            for axis in reversed(range(len(types))):
                length = count * math.prod(form.shape[:axis])
                array = _nest(types[axis], length, None if axis else inner_validity, None, array)
        if steps is not None:
            array = _nest(steps_type, rows, validity, steps, array)
        return array.cast(field.type) if needs_cast else array

    return wrap


def _decoded_type(field: pa.Field, type: pa.DataType) -> pa.DataType:
    """Return the type like `type` that has the decoder's layout, whose offsets are 64-bit."""
    if pa.types.is_list(type) or pa.types.is_large_list(type):
        return pa.large_list(type.value_field.with_type(_decoded_type(field, type.value_type)))
    if pa.types.is_fixed_size_list(type):
        values = type.value_field.with_type(_decoded_type(field, type.value_type))
        return pa.list_(values, type.list_size)
    if type in TEXT:
        return pa.large_string()
    if type in BYTES:
        return pa.large_binary()
    if type in NUMBERS:
        return type
    raise TypeError(
        f"column {field.name!r} cannot be read as {field.type}; use numbers, booleans, strings or"
        " binary, in lists or not, and cast the result"
    )


def _values_array(
    type: pa.DataType, values: Array | Strings, validity: pa.Buffer | None
) -> pa.Array:
    if isinstance(values, Strings):
        buffers = [validity, pa.py_buffer(values.offsets), pa.py_buffer(values.data)]
        return pa.Array.from_buffers(type, len(values.offsets) - 1, buffers)
    data = _bits(values) if values.dtype.kind == "b" else pa.py_buffer(values)
    return pa.Array.from_buffers(type, values.size, [validity, data])


def _nest(
    type: pa.DataType,
    length: int,
    validity: pa.Buffer | None,
    offsets: Offsets | None,
    values: pa.Array,
) -> pa.Array:
    buffers = [validity] if offsets is None else [validity, pa.py_buffer(offsets)]
    return pa.Array.from_buffers(type, length, buffers, children=[values])


def _bits(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _check_text(name: str, strings: pa.Array, lists: Lists) -> None:
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        encoded = strings.view(pa.large_binary()).to_pylist()
        first = next(i for i, value in enumerate(encoded) if not _is_utf8(value or b""))
        reason = "holds bytes that are not UTF-8; read it as binary, not as string"
        raise RowError(_row_of(first, len(strings), lists), name, reason) from None


def _is_utf8(value: bytes) -> bool:
    return value.decode(errors="replace").encode() == value


def _row_of(value: int, values: int, lists: Lists) -> int:
    """Return the record that holds the `value`-th of a batch's `values`."""
    _, splits, steps, present = lists
    assert present is not None
    position: Any
    if splits is None:
        position = value * (len(present) if steps is None else steps[-1]) // values
    else:
        position = np.searchsorted(splits, value, side="right") - 1
    return int(position if steps is None else np.searchsorted(steps, position, side="right") - 1)
