"""Brings the columns of Parquet files to the types that a record can hold, and writes them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tfrio._arrays import FLOAT32, Array, cast_floats
from tfrio._arrow import TableEncoder, column_names, partition_array, plain_array, write_batches
from tfrio._cli.convert.cells import parse_numbers
from tfrio._cli.convert.destination import Writer
from tfrio._cli.convert.floats import FloatSurvey
from tfrio._cli.convert.options import ColumnType, Options
from tfrio._cli.convert.text import block_size
from tfrio._compression import Progress
from tfrio._storage import File
from tfrio._survey import Partitions

# Floats stay 64 bits wide until their range has been checked.
_ARROW_TYPES = {"int64": pa.int64(), "float32": pa.float64(), "string": pa.large_string()}
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
_MAX_BATCH_ROWS = 2**14


class ParquetTable:
    def __init__(self, files: Sequence[File], partitions: Partitions, options: Options) -> None:
        self._files, self._partitions, self._options = files, partitions, options
        self._dtypes = dict(options.types)
        self._seen: dict[str, None] = {}
        self._schema = pa.schema([])

    def survey(self, advance: Progress) -> dict[str, ColumnType]:
        self._schema = self._common_schema()
        self._options.check_columns(self._seen)
        types = {field.name: _stored_type(field.name, field.type) for field in self._schema}
        wide = {field.name for field in self._schema if _narrowed(field.type) != field.type}
        floats = self._survey_floats(wide := wide - self._dtypes.keys(), advance)
        for name in wide:
            if (dtype := floats.dtype(name, in_lists=types[name].depth > 0)) != "float32":
                self._dtypes[name], types[name] = dtype, types[name]._replace(dtype=dtype)
        if self._dtypes != self._options.types:
            self._schema = self._common_schema()
        return types

    def write(self, writer: Writer, advance: Progress) -> None:
        schema = pa.schema({field.name: _narrowed(field.type) for field in self._schema})

        def conform(columns: dict[str, pa.Array], rows: int) -> Iterator[pa.Array]:
            if not schema:
                raise ValueError("the input has rows, but no columns to convert")
            for wide, narrow in zip(self._schema, schema, strict=True):
                column = columns[wide.name] if wide.name in columns else pa.nulls(rows)
                if wide.type != narrow.type:
                    _check_range(wide.name, column)
                yield column.cast(narrow.type, safe=wide.type == narrow.type)

        batches = (
            pa.record_batch(list(conform(self._columns(file, batch), len(batch))), schema)
            for file in self._files
            for batch in _batches(file, advance)
        )
        write_batches(writer, batches, TableEncoder(schema))

    def _common_schema(self) -> pa.Schema:
        schema = pa.schema([])
        for file in self._files:
            with _open(file) as parquet:
                stored = parquet.schema_arrow
                no_rows = pa.record_batch([pa.nulls(0, type) for type in stored.types], stored)
                no_rows = _with_range_index(no_rows, parquet.metadata.num_rows, 0)
            found = pa.table(self._columns(file, no_rows)).schema
            try:
                schema = pa.unify_schemas([schema, found], promote_options="permissive")
            except pa.ArrowException as error:
                raise ValueError(f"{file}: {error}; choose one with --type") from None
        return schema

    def _survey_floats(self, names: set[str], advance: Progress) -> FloatSurvey:
        """Read some columns until each is seen to hold measurements, which is usually soon."""
        floats = FloatSurvey()
        batches = ((f, batch) for f in self._files for batch in _batches(f, advance, names))
        with closing(batches):
            while (undecided := names - floats.measured) and (found := next(batches, None)):
                columns = self._columns(*found)
                for name in undecided & columns.keys():
                    floats.add(name, _floats(columns[name]))
        return floats

    def _columns(self, file: File, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        """Return the columns as the options have them, with a struct's fields as `outer.inner`."""
        columns: dict[str, pa.Array] = {}

        def add(name: str, column: pa.Array) -> None:
            self._seen[name] = None
            if name in self._options.drop:
                return
            column = plain_array(column)
            if pa.types.is_struct(column.type):
                for field, values in zip(column.type, column.flatten(), strict=True):
                    add(f"{name}.{field.name}", values)
                return
            if name in columns:
                raise ValueError(f"{file}: two columns are named {name!r}")
            try:
                columns[name] = _retyped(column, self._dtypes.get(name), self._options.null)
            except (ValueError, pa.ArrowException) as error:
                raise ValueError(f"{file}: column {name!r}: {error}") from None

        for name, column in zip(column_names(batch.schema), batch.columns, strict=True):
            if name is not None:
                add(name, column)
        for name, value in self._partitions.values_of(file).items():
            if name not in columns:
                type = _ARROW_TYPES[self._partitions.dtypes[name]]
                add(name, partition_array(name, value, type, len(batch)))
        return columns


@contextmanager
def _open(file: File) -> Iterator[pq.ParquetFile]:
    with file.open() as stream:
        try:
            # With a buffer, a row group is read a page at a time, however large it is.
            yield pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{file}: cannot read it as Parquet: {error}") from None


def _batches(
    file: File, advance: Progress, names: Collection[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """Yield all the columns, or at least those of `names`."""
    with _open(file) as parquet:
        total, done = parquet.metadata.num_rows, 0
        bytes_a_row = file.size() / max(total, 1)
        stored = parquet.schema_arrow.names
        # A name that no column has is a struct's field, or an index.
        chosen = list(names) if names is not None and {*names} <= {*stored} else None
        for index in range(parquet.num_row_groups):
            group = parquet.metadata.row_group(index)
            size = max(group.total_byte_size, 8 * group.num_columns * group.num_rows, 1)
            rows = min(
                4 * block_size(group.num_columns) * group.num_rows // size + 1, _MAX_BATCH_ROWS
            )
            for batch in parquet.iter_batches(rows, [index], chosen, use_threads=False):
                yield _with_range_index(batch, total, done)
                done += len(batch)
                advance(int(len(batch) * bytes_a_row))


def _with_range_index(batch: pa.RecordBatch, total: int, first: int) -> pa.RecordBatch:
    """Add a named pandas index of evenly spaced integers, which only the metadata holds."""
    for index in (batch.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] not in (None, *batch.schema.names):
            labels = range(index["start"], index["stop"], index["step"])
            # The metadata outlives a filter.
            if len(labels) == total:
                column = pa.array(labels[first : first + len(batch)], pa.int64())
                batch = batch.append_column(str(index["name"]), column)
    return batch


def _floats(column: pa.Array) -> Array:
    while isinstance(column.type, _LISTS):
        column = column.flatten()
    return np.asarray(column.drop_null().cast(pa.float64(), safe=False))


def _check_range(name: str, column: pa.Array) -> None:
    try:
        cast_floats(_floats(column), FLOAT32)
    except ValueError:
        raise ValueError(
            f"column {name!r}: a value is beyond the range of float32; "
            f"--type {name}=string keeps it as text"
        ) from None


def _retyped(column: pa.Array, dtype: str | None, null: list[str]) -> pa.Array:
    """Apply --type and --null to the values of a column, however deep in lists they are."""
    if isinstance(column.type, _LISTS):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        values = _retyped(plain_array(column.flatten()), dtype, null)
        return pa.LargeListArray.from_arrays(offsets, values, mask=column.is_null())
    if column.type in _TEXTS:
        column = column.cast(pa.large_string())
        if null:
            marked = pc.is_in(pc.utf8_trim_whitespace(column), pa.array(null, column.type))
            column = pc.if_else(marked, None, column)
        if dtype in ("int64", "float32"):
            numbers = parse_numbers(column.fill_null("").to_pylist(), dtype)
            return pa.array(numbers, _ARROW_TYPES[dtype])
    if pa.types.is_floating(column.type) and dtype == "int64":
        column = pc.if_else(pc.is_nan(column), None, column)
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
