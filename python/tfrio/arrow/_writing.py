"""Writing Arrow batches as records."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import IO, Any

from tfrio import ShardedWriter, TFRecordWriter
from tfrio._arrow import TableEncoder, batches_of, write_batches
from tfrio._compression import Options
from tfrio._schema import Features, as_specs


def write(
    data: Any,
    path: str | os.PathLike[str] | IO[bytes],
    options: Options = None,
    *,
    features: Features | None = None,
    sequence_features: Features | None = None,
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
        features: Specs that say how some or all columns are stored. A dict is for a struct, or
            for a list of structs.
        sequence_features: The specs of the columns that are stored as feature lists.

    Returns:
        The number of records.

    Raises:
        TypeError: A column's type cannot be stored, or not by its spec.
        ValueError: A value cannot be stored, or `features` names no column.

    Examples:
        >>> import pyarrow as pa
        >>> tfrio.arrow.write(pa.table({"label": [1, 0], "text": ["good", "bad"]}), "data.tfrecord")
        2
    """
    reader = batches_of(data, as_specs(features) | as_specs(sequence_features))
    encoder = TableEncoder(reader.schema, features, sequence_features)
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
        return write_batches(writer, reader, encoder)
