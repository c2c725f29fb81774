"""Brings the columns of Parquet files to the types that a record can hold, and writes them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import tfrio.arrow
from tfrio._cli.convert.cells import parse_numbers
from tfrio._cli.convert.floats import FloatWatch
from tfrio._cli.convert.options import ColumnType, Options
from tfrio._cli.convert.text import Advance, block_size
from tfrio._storage import File

# Floats stay 64 bits wide until `FloatWatch` has seen them.
_ARROW_TYPES = {"int64": pa.int64(), "float32": pa.float64(), "string": pa.large_string()}
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
_MAX_BATCH_ROWS = 2**14


class ParquetTable:
    def __init__(self, files: Sequence[File], options: Options) -> None:
        self._files, self._options = files, options
        self._seen: dict[str, None] = {}
        self._schema = pa.schema([])

    def survey(self, advance: Advance) -> dict[str, ColumnType]:
        for file in self._files:
            with _open(file) as parquet:
                stored = parquet.schema_arrow
            no_rows = pa.record_batch([pa.nulls(0, type) for type in stored.types], stored.names)
            found = pa.table(self._columns(file, no_rows)).schema
            try:
                self._schema = pa.unify_schemas([self._schema, found], promote_options="permissive")
            except pa.ArrowException as error:
                raise ValueError(f"{file}: {error}; choose one with --type") from None
            advance(file.size())
        self._options.check_columns(self._seen)
        return {field.name: _stored_type(field.name, field.type) for field in self._schema}

    def write(self, advance: Advance, floats: FloatWatch) -> int:
        schema = pa.schema({field.name: _narrowed(field.type) for field in self._schema})

        def conform(columns: dict[str, pa.Array], rows: int) -> Iterator[pa.Array]:
            if not schema:
                raise ValueError("the input has rows, but no columns to convert")
            for wide, narrow in zip(self._schema, schema, strict=True):
                values = column = columns[wide.name] if wide.name in columns else pa.nulls(rows)
                if wide.type != narrow.type:
                    while isinstance(values.type, _LISTS):
                        values = values.flatten()
                    floats.add(wide.name, values)
                yield column.cast(narrow.type, safe=wide.type == narrow.type)

        batches = (
            pa.record_batch(list(conform(self._columns(file, batch), len(batch))), schema)
            for file in self._files
            for batch in _batches(file, advance)
        )
        reader, options = pa.RecordBatchReader.from_batches(schema, batches), self._options
        return tfrio.arrow.write(
            reader, options.destination, options.record_compression(), shards=options.shards
        )

    def _columns(self, file: File, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        """Return the columns as the options have them, with a struct's fields as `outer.inner`."""
        columns: dict[str, pa.Array] = {}

        def add(name: str, column: pa.Array) -> None:
            self._seen[name] = None
            # The row labels that pandas saves with a filtered or shuffled frame are not data.
            if name in self._options.drop or re.fullmatch(r"__index_level_\d+__", name):
                return
            if pa.types.is_struct(column.type):
                for field, values in zip(column.type, column.flatten(), strict=True):
                    add(f"{name}.{field.name}", values)
                return
            if name in columns:
                raise ValueError(f"{file}: two columns are named {name!r}")
            try:
                columns[name] = _retyped(column, self._options.types.get(name), self._options.null)
            except (ValueError, pa.ArrowException) as error:
                raise ValueError(f"{file}: column {name!r}: {error}") from None

        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            add(name, column)
        return columns


@contextmanager
def _open(file: File) -> Iterator[pq.ParquetFile]:
    with file.open() as stream:
        try:
            # With a buffer, a row group is read a page at a time, however large it is.
            yield pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{file}: cannot read it as Parquet: {error}") from None


def _batches(file: File, advance: Advance) -> Iterator[pa.RecordBatch]:
    with _open(file) as parquet:
        bytes_a_row = file.size() / max(parquet.metadata.num_rows, 1)
        for index in range(parquet.num_row_groups):
            group = parquet.metadata.row_group(index)
            size = max(group.total_byte_size, 8 * group.num_columns * group.num_rows, 1)
            rows = 4 * block_size(group.num_columns) * group.num_rows // size + 1
            for batch in parquet.iter_batches(
                min(rows, _MAX_BATCH_ROWS), [index], use_threads=False
            ):
                yield batch
                advance(int(len(batch) * bytes_a_row))


def _retyped(column: pa.Array, dtype: str | None, null: list[str]) -> pa.Array:
    """Apply --type and --null to the values of a column, however deep in lists they are."""
    if isinstance(column.type, _LISTS):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        values = _retyped(column.flatten(), dtype, null)
        return pa.LargeListArray.from_arrays(offsets, values, mask=column.is_null())
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in _TEXTS:
        column = column.cast(pa.large_string())
        if null:
            marked = pc.is_in(pc.utf8_trim_whitespace(column), pa.array(null, column.type))
            column = pc.if_else(marked, None, column)
        if dtype in ("int64", "float32"):
            numbers = parse_numbers(column.fill_null("").to_pylist(), dtype)
            return pa.array(numbers, _ARROW_TYPES[dtype])
    if pa.types.is_temporal(column.type) and dtype == "int64":
        column = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
    return column.cast(_ARROW_TYPES[dtype], safe=dtype != "float32") if dtype else column


def _narrowed(type: pa.DataType) -> pa.DataType:
    if isinstance(type, _LISTS):
        return pa.large_list(_narrowed(type.value_type))
    return pa.float32() if type == pa.float64() else type


def _stored_type(name: str, type: pa.DataType) -> ColumnType:
    """Refuse a type that has no form in a record, with the option that gives it one."""
    value, depth = type, 0
    while isinstance(value, _LISTS):
        value, depth = value.value_type, depth + 1
    if pa.types.is_temporal(value) or pa.types.is_decimal(value):
        number = "int64" if pa.types.is_temporal(value) else "float32"
        remedy = f"use --type {name}=string, --type {name}={number} or --drop {name}"
    elif pa.types.is_nested(value) or depth > 2:
        remedy = f"leave it out with --drop {name}"
    elif pa.types.is_primitive(value) and value != pa.null():
        return ColumnType("float32" if pa.types.is_floating(value) else "int64", depth)
    else:
        return ColumnType("string" if value in (*_TEXTS, pa.null()) else "bytes", depth)
    raise ValueError(f"column {name!r}: a record cannot hold {type}; {remedy}")
