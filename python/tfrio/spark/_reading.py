"""Dividing files among tasks, and reading a task's share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql.datasource import DataSourceReader, InputPartition

from tfrio._arrow import batch_reader
from tfrio._compression import Span
from tfrio._index import FileSet, split_file
from tfrio._survey import Partitions
from tfrio.spark._options import Options

_BYTES_A_BATCH = 4 << 20


@dataclass
class Split(InputPartition):
    """A set of one file, a span of it or None for all, and the columns that its folders give."""

    file: FileSet
    span: Span | None
    partitions: Partitions


class Reader(DataSourceReader):
    def __init__(self, options: Options, schema: pa.Schema, inferred: bool) -> None:
        self._options, self._schema, self._inferred = options, schema, inferred
        # A type that cannot be read fails here, once, rather than in every task.
        batch_reader(FileSet(()), schema)

    def partitions(self) -> list[Split]:
        # Pinned files are found from any working folder, and tasks notice if one has changed.
        files = self._options.files().pinned()
        folders = Partitions.find(self._options.paths, files.files)
        folders = folders.among(self._schema.names).not_stored_in(files)
        return [
            Split(one, span, folders)
            for one in files.each()
            for span in split_file(
                one, -(-one.files[0].size() // self._options.max_partition_bytes)
            )
        ]

    def read(self, partition: InputPartition | None) -> Iterator[pa.RecordBatch]:
        # When there are no partitions, Spark passes one of its own.
        if not isinstance(partition, Split):
            return
        if self._options.record_type == "ByteArray":
            yield from self._payloads(partition)
            return
        is_sampled = self._inferred and self._options.infer_limit is not None
        yield from batch_reader(
            partition.file,
            self._schema,
            partitions=partition.partitions,
            span=partition.span,
            exhaustive=self._inferred,
            remedy='option("inferLimit", "all")' if is_sampled else None,
        )

    def _payloads(self, partition: Split) -> Iterator[pa.RecordBatch]:
        records, room = [], _BYTES_A_BATCH
        for record in partition.file.records(span=partition.span):
            records.append(record)
            if (room := room - len(record) - 64) <= 0:
                yield pa.record_batch([records], schema=self._schema)
                records, room = [], _BYTES_A_BATCH
        if records:
            yield pa.record_batch([records], schema=self._schema)
