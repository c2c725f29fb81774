"""Reading records as Arrow batches."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, positive_int
from tfrio._arrow import batch_reader, infer_columns
from tfrio._compression import Options
from tfrio._errors import DamageHandler
from tfrio._index import FileSet
from tfrio._read import DEFAULT_LIMIT
from tfrio._schema import Features
from tfrio._storage import Paths
from tfrio._survey import Partitions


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

    Folders such as `day=1` below `paths` give a column too.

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

    Examples:
        >>> with tfrio.TFRecordWriter("data.tfrecord") as writer:
        ...     writer.write_batch({"label": [1, None]})
        >>> tfrio.arrow.read("data.tfrecord").read_all().to_pydict()
        {'label': [1, None]}
    """
    files = FileSet.of(
        paths, compression_type, storage_options, check_crc, max_record_size, on_damage
    )
    partitions = Partitions.find(paths, files.files)
    # Damage is reported once, by the pass that yields the batches.
    sampled = replace(files, on_damage=on_damage and (lambda _: None))
    inferred = features is None and sequence_features is None
    if inferred:
        if stream := next((file for file in files.files if not file.is_seekable()), None):
            raise ValueError(f"{stream} can be read only once, so it needs `features`")
        limit = None if infer_limit is None else positive_int("infer_limit", infer_limit)
        features, partitions = infer_columns(sampled, partitions, limit)
    else:
        names = features.names if isinstance(features, pa.Schema) else features or ()
        partitions = partitions.among(names).not_stored_in(sampled)
    return batch_reader(
        files,
        features,
        sequence_features,
        batch_size,
        threads,
        partitions=partitions,
        exhaustive=inferred,
        remedy="infer_limit=None" if inferred and infer_limit is not None else None,
    )
