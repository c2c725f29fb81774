"""Writing a file for each task, which becomes visible only when the whole job has succeeded."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage

import tfrio
from tfrio._arrow import TableEncoder, write_batches
from tfrio._index import beside as sidecar_beside
from tfrio._storage import (
    INDEX_SUFFIX,
    NamedFile,
    Transaction,
    absolute,
    as_file,
    named_file,
    resolve,
    shard_suffix,
)
from tfrio.spark._options import Options

_EXTENSIONS = {"": ".tfrecord", "GZIP": ".tfrecord.gz", "ZLIB": ".tfrecord.zz"}


@dataclass
class TaskOutput(WriterCommitMessage):
    file: NamedFile
    records: int


class Writer(DataSourceArrowWriter):
    """Each attempt at a task writes a file of its own in a hidden folder.

    Spark reports one attempt a task to `commit`, so those that failed or ran twice stay behind.
    """

    def __init__(self, options: Options, schema: pa.Schema, overwrite: bool) -> None:
        self._options, self._schema, self._overwrite = options, schema, overwrite
        # A type that cannot be written fails here, once, rather than in every task.
        TableEncoder(schema)
        # Executors work in folders of their own.
        self._folder = named_file(absolute(as_file(options.paths[0], options.storage_options)))
        if self._folder.exists():
            raise NotADirectoryError(f"{self._folder} is a file, and Spark writes a folder")
        # The job's name keeps apart the files of jobs that append.
        self._job = os.urandom(6).hex()
        # A folder that no reader would take fails here too, and not once the job is done.
        earlier = [file for file in self._earlier_files() if file.is_local]
        self._output = Transaction(self._folder.child(f"part-{self._job}"), like=earlier)
        # Only the driver makes the folder, so a task that outlives the job cannot bring it back.
        self._output.start()

    def write(self, iterator: Iterator[pa.RecordBatch]) -> TaskOutput:
        file = self._output.staged(f"attempt-{os.urandom(8).hex()}")
        with tfrio.TFRecordWriter(file, self._options.compression, atomic=False) as writer:
            if self._options.record_type != "ByteArray":
                write_batches(writer, iterator, TableEncoder(self._schema))
            else:
                for batch in iterator:
                    if batch.column(0).null_count:
                        raise ValueError("with recordType ByteArray, a row cannot be null")
                    for payload in batch.column(0).to_pylist():
                        writer.write(payload)
        return TaskOutput(file, writer.records_written)

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        parts = [part for part in messages if isinstance(part, TaskOutput) and part.records]
        # With no rows there is still one file, so that the folder reads as empty, not as missing.
        parts = parts or [self.write(iter(()))]
        job, extension = self._job, _EXTENSIONS[self._options.compression]
        destinations = {
            part.file: self._folder.child(f"part-{job}{shard_suffix(n, len(parts))}{extension}")
            for n, part in enumerate(parts)
        }
        self._output.commit(destinations, self._earlier_files)

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        self._output.abort()

    def _earlier_files(self) -> list[NamedFile]:
        """Return what is overwritten: what a reader of the folder would read, with the indexes."""
        if not self._overwrite:
            return []
        try:
            files = resolve(self._folder.name, self._options.storage_options, lambda _: None)
        except FileNotFoundError:
            return []
        indexes = (i for file in files for i in (file.sibling(INDEX_SUFFIX), sidecar_beside(file)))
        return [*map(named_file, files), *(index for index in indexes if index.is_visible())]
