"""Reading records as Arrow batches."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tfrio import _core
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, positive_int, read_options, thread_count
from tfrio._errors import DamageHandler, ParseError
from tfrio._files.paths import File, Paths, resolve
from tfrio._files.segments import open_segments
from tfrio._pool import run_pipeline
from tfrio._read.inference import DEFAULT_LIMIT
from tfrio._schema.compiler import Features
from tfrio.arrow._decoding import compile_columns, schema_of
from tfrio.arrow._schema import given_columns, inferred_columns

if TYPE_CHECKING:
    from tfrio._files.compression import Options

# Large enough to hide the Python that runs for each column, and small enough to stay in cache.
_BYTES_A_BATCH = 4 << 20
_MAX_BATCH_SIZE = 8192
_STREAM_BATCH_SIZE = 1024
_RECORDS_MEASURED = 16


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
    """Read the records in `paths` as Arrow batches, with null for a missing key.

    `features` is a dict of specs or an Arrow schema, and picks the columns. With none, they are
    inferred from `infer_limit` records, or with None from all. A later record that has another
    key, or does not fit, raises `ParseError`. A batch is by default a few megabytes.
    """
    options = read_options(check_crc, max_record_size, on_damage)
    # Damage is reported once, by the pass that yields the batches.
    preview = read_options(check_crc, max_record_size, on_damage and (lambda damage: None))
    files = resolve(paths, storage_options)
    stream = next((file for file in files if not file.is_seekable()), None)

    inferred = features is None and sequence_features is None
    if not inferred:
        columns = given_columns(features, sequence_features)
    elif stream is None:
        limit = None if infer_limit is None else positive_int("infer_limit", infer_limit)
        columns = inferred_columns(files, limit, compression_type, preview)
    else:
        raise ValueError(f"{stream.name} can be read only once, so it needs a schema in `features`")

    if batch_size is None and stream is None:
        batch_size = fitting_batch_size(files, compression_type, preview)
    feed = _core.stream_feed(
        open_segments(files, compression_type),
        options,
        batch_size=positive_int(
            "batch_size", _STREAM_BATCH_SIZE if batch_size is None else batch_size
        ),
    )
    schema = compile_columns(columns, exhaustive=inferred)
    batches: Iterator[pa.RecordBatch] = run_pipeline(feed, schema, thread_count(threads))
    if inferred and infer_limit is not None:
        batches = blame_the_sample(batches, "infer_limit=None")
    return pa.RecordBatchReader.from_batches(schema_of(columns), batches)


def fitting_batch_size(
    files: Sequence[File], compression_type: Options, options: _core.ReadOptions
) -> int:
    with closing(_core.RecordReader(open_segments(files, compression_type), options)) as reader:
        sizes = [len(record) for record in itertools.islice(reader, _RECORDS_MEASURED)]
    return max(1, min(_MAX_BATCH_SIZE, _BYTES_A_BATCH * len(sizes) // max(1, sum(sizes))))


def blame_the_sample(batches: Iterator[pa.RecordBatch], remedy: str) -> Iterator[pa.RecordBatch]:
    """Add to the error of a record that does not fit an inferred schema what to do about it."""
    try:
        yield from batches
    except ParseError as error:
        if error.feature is not None:
            advice = f"The schema was inferred from a sample; {remedy} infers it from every record"
            error.args = (f"{error}. {advice}",)
        raise
