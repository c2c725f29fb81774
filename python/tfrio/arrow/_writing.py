"""Writing Arrow batches as records."""

from __future__ import annotations

import os
import sys
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import IO, Any

import pyarrow as pa

from tfrio import ShardedWriter, TFRecordWriter
from tfrio._compression import Options
from tfrio._schema import Features, Storage
from tfrio.arrow._layout import Layout

# The writer holds all that one call encodes, so a large batch goes in pieces.
_BYTES_A_PIECE = 4 << 20
_MAX_ROWS_A_PIECE = 8192


def write(
    data: Any,
    path: str | os.PathLike[str] | IO[bytes],
    options: Options = None,
    *,
    features: Features | None = None,
    shards: int | None = None,
    max_records: int | None = None,
    max_bytes: int | None = None,
    index: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> int:
    """Write a record for each row of a table. The output appears only if every row was written.

    A null leaves its key out. With a column that is a list of lists and has no spec, the records
    are SequenceExamples. `options`, `shards`, `max_records`, `max_bytes`, `index` and
    `storage_options` are as in `tfrio.ShardedWriter`.

    Args:
        data: A table, a batch, a batch reader, or anything with the Arrow stream interface, such
            as a pandas or Polars frame or a DuckDB relation.
        path: A file or, with `shards`, `max_records` or `max_bytes`, the prefix of shards.
        features: Specs that say how some or all columns are stored. A dict is for a struct.

    Returns:
        The number of records.

    Raises:
        TypeError: A column's type cannot be stored, or not by its spec.
        ValueError: A value cannot be stored, or `features` names no column.
    """
    storage = None if features is None or features == {} else Storage(features)
    reader = _batch_reader(data, storage.plans if storage else ())
    layout = Layout(reader.schema, storage)
    common: dict[str, Any] = {"index": index, "storage_options": storage_options}
    writer: TFRecordWriter | ShardedWriter
    if shards is None and max_records is None and max_bytes is None:
        writer = TFRecordWriter(path, options, atomic=not hasattr(path, "write"), **common)
    elif isinstance(path, str | os.PathLike):
        writer = ShardedWriter(
            path, options, shards=shards, max_records=max_records, max_bytes=max_bytes, **common
        )
    else:
        raise TypeError(f"shards need a path as their prefix, not {type(path).__name__}")
    with writer:
        return write_batches(writer, reader, layout)


def _batch_reader(data: Any, with_specs: Container[str]) -> pa.RecordBatchReader:
    # Through the C interface, a reader's own errors would lose their class.
    if isinstance(data, pa.RecordBatchReader):
        return data
    if isinstance(data, pa.Table):
        return data.to_reader()
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            "data must be an Arrow table, batch or reader, or have `__arrow_c_stream__`, "
            f"not {type(data).__name__}"
        )
    if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):
        from tfrio.arrow._pandas import convert_array_cells

        data = convert_array_cells(data, with_specs)
    return pa.RecordBatchReader.from_stream(data)


def write_batches(
    writer: TFRecordWriter | ShardedWriter, batches: Iterable[pa.RecordBatch], layout: Layout
) -> int:
    rows = 0
    for batch in _pieces(batches):
        context, feature_lists = layout.columns(batch, rows)
        if feature_lists:
            writer.write_sequence_batch(context, feature_lists)
        else:
            # With no columns, there is still a record for each row.
            writer.write_batch(context or {"": [None] * len(batch)})
        rows += len(batch)
    return rows


def _pieces(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        rows = len(batch)
        # The buffers' size is quick to find, but of a slice it counts the whole.
        if 0 < rows <= _MAX_ROWS_A_PIECE and batch.get_total_buffer_size() <= _BYTES_A_PIECE:
            yield batch
            continue
        step = max(1, min(_MAX_ROWS_A_PIECE, rows * _BYTES_A_PIECE // max(1, _size_of(batch))))
        for start in range(0, rows, step):
            yield batch.slice(start, step)


def _size_of(batch: pa.RecordBatch) -> int:
    try:
        return int(batch.nbytes)
    except pa.ArrowTypeError:
        # Arrow cannot tell how much of their buffers the view types use.
        return int(batch.get_total_buffer_size())
