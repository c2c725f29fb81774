"""Reading records as Arrow batches."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

import pyarrow as pa

from tfrio import _core
from tfrio._arguments import positive_int, thread_count
from tfrio._arrow.decoding import compile_columns, schema_of
from tfrio._arrow.schema import given_columns, infer_schema
from tfrio._arrow.types import check_distinct
from tfrio._compression import Span
from tfrio._errors import ParseError
from tfrio._index import FileSet
from tfrio._pool import run_pipeline
from tfrio._schema import Features
from tfrio._survey import Partitions, PartitionValues

# Large enough to hide the Python that runs for each column, and small enough to stay in cache.
_BYTES_A_BATCH = 3 << 20
_LEAST_BYTES_A_COLUMN = 2048
_MOST_ROWS = 8192
# A null takes room in a batch, though none in a record.
_MOST_CELLS = 1 << 22


def batch_reader(
    files: FileSet,
    features: Features | pa.Schema | None,
    sequence_features: Features | None = None,
    batch_size: int | None = None,
    threads: int | None = 1,
    *,
    partitions: Partitions | None = None,
    span: Span | None = None,
    exhaustive: bool = False,
    remedy: str | None = None,
) -> pa.RecordBatchReader:
    """Read `files`, or only a `span` of one. The columns of `partitions` come from folders' names.

    If `exhaustive`, a key with no column is an error. `remedy` names the setting that infers a
    schema from every record, where this one came from a sample.
    """
    columns = given_columns(features, sequence_features)
    if not columns and not exhaustive:
        raise ValueError("the schema has no features; leave it out to have one inferred")
    schema, partitions = schema_of(columns), partitions or Partitions()
    check_distinct(schema.names)
    stored = [column for column in columns if column.field.name not in partitions.dtypes]
    decoder = compile_columns(stored, exhaustive=exhaustive)
    threads = thread_count(threads)
    rows = max(1, min(_MOST_ROWS, _MOST_CELLS // max(1, len(columns))))
    size = max(_BYTES_A_BATCH, _LEAST_BYTES_A_COLUMN * len(columns))
    if batch_size is not None:
        rows, size = positive_int("batch_size", batch_size), 0

    def batches() -> Iterator[pa.RecordBatch]:
        for run, values in partitions.runs(files):
            segments = run.segments(threads, span=span)
            feed = _core.stream_feed(segments, run.options(), batch_size=rows, batch_bytes=size)
            with closing(run_pipeline(feed, decoder, threads)) as decoded:
                for batch in decoded:
                    yield _with_partitions(batch, schema, values) if values else batch

    return pa.RecordBatchReader.from_batches(schema, _blame_the_sample(batches(), remedy))


def infer_columns(
    files: FileSet, partitions: Partitions, limit: int | None
) -> tuple[pa.Schema, Partitions]:
    """Return a schema that ends with those partitions which the records lack, and these."""
    schema = infer_schema(files, limit)
    partitions = partitions.without(set(schema.names))
    types = {"int64": pa.int64(), "string": pa.large_string()}
    folders = [pa.field(name, types[dtype]) for name, dtype in partitions.dtypes.items()]
    return pa.schema([*schema, *folders]), partitions


def partition_array(name: str, value: int | str | None, type: pa.DataType, rows: int) -> pa.Array:
    try:
        one = pa.array([None if value is None else str(value)], pa.string()).cast(type)
    except pa.ArrowException:
        raise ValueError(f"the folder {name}={value} does not fit a column of {type}") from None
    return pa.repeat(one[0], rows)


def _with_partitions(
    batch: pa.RecordBatch, schema: pa.Schema, values: PartitionValues
) -> pa.RecordBatch:
    stored = iter(batch.columns)
    columns = [
        partition_array(name, values[name], type, len(batch)) if name in values else next(stored)
        for name, type in zip(schema.names, schema.types, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _blame_the_sample(
    batches: Iterator[pa.RecordBatch], remedy: str | None
) -> Iterator[pa.RecordBatch]:
    try:
        yield from batches
    except ParseError as error:
        if remedy and error.feature is not None:
            advice = f"The schema was inferred from a sample; {remedy} infers it from every record"
            error.args = (f"{error}. {advice}",)
        raise
