"""Reading records as Arrow batches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from tfrio import ParseError, _core
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, positive_int, thread_count
from tfrio._compression import Options, Span
from tfrio._errors import DamageHandler
from tfrio._index import FileSet
from tfrio._pool import run_pipeline
from tfrio._read import DEFAULT_LIMIT
from tfrio._schema import Features
from tfrio._storage import Paths
from tfrio.arrow._decoding import compile_columns, schema_of
from tfrio.arrow._schema import given_columns, infer_schema

# Large enough to hide the Python that runs for each column, and small enough to stay in cache.
_BYTES_A_BATCH = 3 << 20
_LEAST_BYTES_A_COLUMN = 2048
_MOST_ROWS = 8192
# A null takes room in a batch, though none in a record.
_MOST_CELLS = 1 << 22


def read(
    paths: Paths,
    features: Features | pa.Schema | None = None,
    *,
    sequence_features: Features | None = None,
    batch_size: int | None = None,
    infer_limit: int | None = DEFAULT_LIMIT,
    threads: int | None = None,
    compression_type: Options = None,
    storage_options: Mapping[str, Any] | None = None,
    check_crc: bool = True,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
    on_damage: DamageHandler | None = None,
) -> pa.RecordBatchReader:
    """Read records as Arrow batches, with null for a missing key.

    `paths`, `threads`, `compression_type`, `storage_options`, `check_crc`, `max_record_size` and
    `on_damage` are as in `tfrio.read_batches`.

    Args:
        features: A dict of specs or an Arrow schema, which picks the columns. By default they are
            inferred.
        sequence_features: The specs of feature lists.
        batch_size: The rows in a batch. By default a batch is a few megabytes of records.
        infer_limit: How many records the columns are inferred from, or None for all.

    Returns:
        A reader that can be consumed once.

    Raises:
        ParseError: A record does not fit, or has a key that the inferred columns lack.
        TypeError: A spec or a field cannot be read as a column.
    """
    files = FileSet.of(
        paths, compression_type, storage_options, check_crc, max_record_size, on_damage
    )
    inferred = features is None and sequence_features is None
    if inferred:
        if stream := next((file for file in files.files if not file.is_seekable()), None):
            raise ValueError(f"{stream.name} can be read only once, so it needs `features`")
        limit = None if infer_limit is None else positive_int("infer_limit", infer_limit)
        # Damage is reported once, by the pass that yields the batches.
        features = infer_schema(replace(files, on_damage=on_damage and (lambda _: None)), limit)
    remedy = "infer_limit=None" if inferred and infer_limit is not None else None
    return batch_reader(
        files, features, sequence_features, batch_size, threads, exhaustive=inferred, remedy=remedy
    )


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
