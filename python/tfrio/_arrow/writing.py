"""Writing Arrow batches as records."""

from __future__ import annotations

import sys
from collections.abc import Container, Iterable, Iterator
from typing import Any

import pyarrow as pa

from tfrio import ShardedWriter, TFRecordWriter
from tfrio._arrow.table_encoder import TableEncoder

# The writer holds all that one call encodes, so a large batch goes in slices.
_BYTES_A_SLICE = 4 << 20
_MAX_ROWS_A_SLICE = 8192


def batches_of(data: Any, with_specs: Container[str]) -> pa.RecordBatchReader:
    # Through the C interface, a reader's own errors would lose their class.
    if isinstance(data, pa.RecordBatchReader):
        return data
    if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):
        from tfrio._arrow.frames import table_of

        data = table_of(data, with_specs)
    if isinstance(data, pa.Table):
        return data.to_reader()
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            "data must be an Arrow table, batch or reader, or have `__arrow_c_stream__`, "
            f"not {type(data).__name__}"
        )
    return pa.RecordBatchReader.from_stream(data)


def write_batches(
    writer: TFRecordWriter | ShardedWriter, batches: Iterable[pa.RecordBatch], encoder: TableEncoder
) -> int:
    rows = 0
    for batch in _slices(batches):
        context, feature_lists = encoder.columns(batch, rows)
        if feature_lists:
            writer.write_sequence_batch(context, feature_lists)
        else:
            # With no columns, there is still a record for each row.
            writer.write_batch(context or {"": [None] * len(batch)})
        rows += len(batch)
    return rows


def _slices(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        rows = len(batch)
        # The buffers' size is quick to find, but of a slice it counts the whole.
        if 0 < rows <= _MAX_ROWS_A_SLICE and batch.get_total_buffer_size() <= _BYTES_A_SLICE:
            yield batch
            continue
        step = max(1, min(_MAX_ROWS_A_SLICE, rows * _BYTES_A_SLICE // max(1, _size_of(batch))))
        for start in range(0, rows, step):
            yield batch.slice(start, step)


def _size_of(batch: pa.RecordBatch) -> int:
    try:
        return int(batch.nbytes)
    except pa.ArrowTypeError:
        # Arrow cannot tell how much of their buffers the view types use.
        return int(batch.get_total_buffer_size())
