"""Brings Arrow columns to the three types that a record can hold, and watches what that loses."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfrio._arrays.columns import Array
from tfrio._convert.cells import parse_numbers, without
from tfrio._convert.settings import Settings, Warn

# Floats stay 64 bits wide until `Conformer` has seen what float32 makes of them.
TYPES = {"int64": pa.int64(), "float32": pa.float64(), "string": pa.string()}

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


@contextmanager
def about_column(name: str, path: str | None = None) -> Iterator[None]:
    """Add the file and the column to the errors of a block."""
    try:
        yield
    except (ValueError, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        where = f"{path}: " if path else ""
        raise ValueError(f"{where}column {name!r}: {error}") from None


def unnest(type: pa.DataType) -> tuple[int, pa.DataType]:
    """Return how many levels of lists a type has, and the type of the values in them."""
    depth = 0
    while isinstance(type, _LISTS):
        depth, type = depth + 1, type.value_type
    return depth, type


def nest(depth: int, type: pa.DataType) -> pa.DataType:
    for _ in range(depth):
        type = pa.large_list(type)
    return type


def is_text(type: pa.DataType) -> bool:
    return type in (pa.string(), pa.large_string(), pa.string_view())


def map_values(column: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Convert the values of a column, however deep in lists they are."""
    if not isinstance(column.type, _LISTS):
        return convert(column)
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    values = map_values(column.flatten(), convert)
    return pa.LargeListArray.from_arrays(offsets, values, mask=column.is_null())


def table_of(columns: dict[str, pa.Array], rows: int) -> pa.Table:
    """Make a table that keeps its count of rows even with no columns."""
    return pa.table(columns) if columns else pa.table({"": pa.nulls(rows)}).select([])


def flat_columns(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """Yield a column, or each field of a struct as the column `name.field`."""
    if pa.types.is_struct(column.type):
        for field, values in zip(column.type, column.flatten(), strict=True):
            yield from flat_columns(f"{name}.{field.name}", values)
    else:
        yield name, column


def apply_settings(name: str, column: pa.Array, settings: Settings) -> pa.Array:
    """Apply --null and --type to a column that has a type of its own."""
    wanted = settings.types.get(name)

    def convert(values: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if is_text(values.type):
            values = without(values.cast(pa.large_string()), settings.null)
            if wanted in ("int64", "float32"):
                return parse_numbers(values, integers=wanted == "int64")
        if wanted is None:
            return values
        if pa.types.is_temporal(values.type) and wanted == "int64":
            values = values.view(pa.int32() if values.type.bit_width == 32 else pa.int64())
        return values.cast(TYPES[wanted], safe=wanted != "float32")

    return map_values(column, convert)


def check_storable(name: str, type: pa.DataType) -> None:
    """Refuse a type that has no form in a record, with the option that gives it one."""
    depth, value = unnest(type)
    if pa.types.is_temporal(value):
        remedy = f"use --type {name}=string, --type {name}=int64 or --drop {name}"
    elif pa.types.is_decimal(value):
        remedy = f"use --type {name}=string, --type {name}=float32 or --drop {name}"
    elif pa.types.is_nested(value) or depth > 2:
        remedy = f"leave it out with --drop {name}"
    else:
        return
    raise ValueError(f"column {name!r}: a record cannot hold {type}; {remedy}")


def describe(type: pa.DataType) -> str:
    """Name a type as a record holds it."""
    depth, value = unnest(type)
    if pa.types.is_floating(value):
        name = "float32"
    elif pa.types.is_integer(value) or pa.types.is_boolean(value):
        name = "int64"
    else:
        name = "string" if is_text(value) or pa.types.is_null(value) else "bytes"
    return [name, f"list of {name}", f"feature list of {name}"][depth]


class Conformer:
    """Gives every part of a table the same columns and types, with float32 for float64."""

    def __init__(self, schema: pa.Schema, settings: Settings, warn: Warn) -> None:
        for field in schema:
            check_storable(field.name, field.type)
        self._wide = schema
        self._warn = warn
        # The user who asks for float32 knows what it does.
        self._warned = set(settings.types)
        self.schema = pa.schema({field.name: _narrowed(field.type) for field in schema})

    def batches(self, table: pa.Table) -> list[pa.RecordBatch]:
        if table.num_rows and not self.schema.names:
            raise ValueError("the input has rows, but no columns to convert")
        columns = []
        present = dict(zip(table.column_names, table.columns, strict=True))
        for field in self._wide:
            column = present.get(field.name)
            with about_column(field.name):
                if column is None or column.null_count == table.num_rows:
                    columns.append(pa.nulls(table.num_rows, _narrowed(field.type)))
                else:
                    columns.append(self._conform(field, column.combine_chunks()))
        batches: list[pa.RecordBatch] = pa.table(columns, schema=self.schema).to_batches()
        return batches

    def _conform(self, field: pa.Field, column: pa.Array) -> pa.Array:
        _, type = unnest(field.type)
        if type != pa.float64():
            return column.cast(field.type)
        return map_values(column, lambda values: self._narrow(field.name, values))

    def _narrow(self, name: str, values: pa.Array) -> pa.Array:
        wide = values.cast(pa.float64(), safe=False)
        narrow = wide.cast(pa.float32())
        given, kept = wide.fill_null(0).to_numpy(), narrow.fill_null(0).to_numpy()
        changed = np.isfinite(given) & (given != kept)
        given, kept = given[changed], kept[changed]
        if np.isinf(kept).any():
            raise ValueError(
                f"{given[np.isinf(kept)][0]} is beyond the range of float32; "
                f"--type {name}=string keeps it as text"
            )
        if name not in self._warned and (lost := np.flatnonzero(_loses_digits(given, kept))).size:
            self._warned.add(name)
            self._warn(
                f"column {name!r}: float32 cannot hold every digit: {given[lost[0]]} becomes "
                f"{kept[lost[0]]!s}; --type {name}=string keeps them, "
                f"and --type {name}=float32 accepts the loss"
            )
        return narrow


def _narrowed(type: pa.DataType) -> pa.DataType:
    depth, value = unnest(type)
    return nest(depth, pa.float32()) if value == pa.float64() else type


def _loses_digits(given: Array, kept: Array) -> Array:
    """Tell where `kept`, rounded to as many digits as `given` has, is another number."""
    lost = np.ones(given.shape, bool)
    with np.errstate(all="ignore"):
        magnitude = 10 ** np.floor(np.log10(np.abs(given)))
        given, kept = given / magnitude, kept / magnitude
        # Float32 keeps any 6 digits, and beyond 12 the arithmetic here is too coarse.
        for digits in range(6, 13):
            scaled = given * 10 ** (digits - 1)
            has_no_more = np.abs(scaled - np.rint(scaled)) <= np.abs(scaled) * 1e-15
            lost &= ~(has_no_more & (np.abs(kept * 10 ** (digits - 1) - scaled) < 0.501))
            if not lost.any():
                break
    return lost


def widen(first: pa.DataType, second: pa.DataType) -> pa.DataType | None:
    """Return the type that holds the values of both, if there is one."""
    if first == second:
        return first
    (depth, value), (other_depth, other) = sorted(map(unnest, (first, second)), key=lambda t: t[0])
    if pa.types.is_null(value):
        return nest(other_depth, other)
    if depth != other_depth:
        return None
    if value == other or pa.types.is_null(other):
        return nest(depth, value)
    if all(map(pa.types.is_integer, (value, other))):
        return nest(depth, pa.int64())
    if all(pa.types.is_integer(t) or pa.types.is_floating(t) for t in (value, other)):
        return nest(depth, pa.float64())
    return None
