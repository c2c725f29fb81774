"""Writing Arrow batches as records."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa

from tfrio._write.sharded import ShardedWriter
from tfrio._write.writer import TFRecordWriter
from tfrio.arrow._encoding import NullInsideList, to_column
from tfrio.arrow._types import Form, check_distinct, form_of

if TYPE_CHECKING:
    from tfrio._files.compression import Options

# The writer holds all that one call encodes, so a large batch goes in pieces.
_BYTES_A_PIECE = 4 << 20
_MAX_ROWS_A_PIECE = 8192
_UNNAMED_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def write(
    data: Any,
    path: str | os.PathLike[str] | IO[bytes],
    options: Options = None,
    *,
    shards: int | None = None,
    max_records: int | None = None,
    max_bytes: int | None = None,
    index: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> int:
    """Write a record for each row of `data`, and return how many.

    `data` is a table, a batch, a batch reader, or anything with the Arrow stream interface, such as
    a pandas or Polars frame or a DuckDB relation. A null leaves its key out. With a column that is
    a list of lists, the records are SequenceExamples. With `shards`, `max_records` or `max_bytes`,
    `path` is the prefix of a `ShardedWriter`. The output appears only if every row was written.
    """
    reader = _batch_reader(data)
    forms = forms_of(reader.schema)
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
        return write_batches(writer, reader, forms)


def _batch_reader(data: Any) -> pa.RecordBatchReader:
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
    return pa.RecordBatchReader.from_stream(data)


def forms_of(schema: pa.Schema) -> dict[str, Form]:
    """Return the form of each column to write, or refuse the schema."""
    check_distinct(schema.names)
    # The row labels that filtering or shuffling leaves on a frame are not data.
    labels = (schema.pandas_metadata or {}).get("index_columns", [])
    return {
        field.name: form_of(field)
        for field in schema
        if not (field.name in labels and _UNNAMED_PANDAS_INDEX.fullmatch(field.name))
    }


def write_batches(
    writer: TFRecordWriter | ShardedWriter,
    batches: Iterable[pa.RecordBatch],
    forms: Mapping[str, Form],
) -> int:
    rows = 0
    for batch in _pieces(batches):
        context: dict[str, Any] = {}
        feature_lists: dict[str, Any] = {}
        for name, form in forms.items():
            try:
                column = to_column(batch.column(name), form)
            except NullInsideList as error:
                raise ValueError(
                    f"column {name!r} has a null inside the list of row {rows + error.args[0]}, "
                    "which has no TFRecord form; fill it in or leave it out"
                ) from None
            (feature_lists if form.feature_list else context)[name] = column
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
