"""Reading records as Arrow batches."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from tfrio import _core
from tfrio._arguments import positive_int, thread_count
from tfrio._arrow.decoding import compile_columns, schema_of
from tfrio._arrow.schema import given_columns
from tfrio._compression import Span
from tfrio._errors import ParseError
from tfrio._index import FileSet
from tfrio._pool import run_pipeline
from tfrio._schema import Features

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
    span: Span | None = None,
    exhaustive: bool = False,
    remedy: str | None = None,
) -> pa.RecordBatchReader:
    """Read `files`, or only a `span` of one.

    If `exhaustive`, a key with no column is an error. `remedy` names the setting that infers a
    schema from every record, where this one came from a sample.
    """
    columns = given_columns(features, sequence_features)
    if not columns and not exhaustive:
        raise ValueError("the schema has no features; leave it out to have one inferred")
    schema = compile_columns(columns, exhaustive=exhaustive)
    threads = thread_count(threads)
    rows = max(1, min(_MOST_ROWS, _MOST_CELLS // max(1, len(columns))))
    size = max(_BYTES_A_BATCH, _LEAST_BYTES_A_COLUMN * len(columns))
    feed = _core.stream_feed(
        files.segments(threads, span=span),
        files.options(),
        batch_size=rows if batch_size is None else positive_int("batch_size", batch_size),
        batch_bytes=size if batch_size is None else 0,
    )
    batches = _blame_the_sample(run_pipeline(feed, schema, threads), remedy)
    return pa.RecordBatchReader.from_batches(schema_of(columns), batches)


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
