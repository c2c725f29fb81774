"""Dividing files among tasks, and reading a task's share."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql.datasource import DataSourceReader, InputPartition

from tfrio import _core
from tfrio._arguments import read_options
from tfrio._files.index import find_offsets, index_beside
from tfrio._files.paths import File, resolve
from tfrio._files.segments import Segment, compression_of, open_segments
from tfrio._pool import run_pipeline
from tfrio.arrow._decoding import compile_columns
from tfrio.arrow._reading import blame_the_sample, fitting_batch_size
from tfrio.arrow._schema import given_columns
from tfrio.spark._options import Options, anchored

_BYTES_A_READ = 1 << 20


@dataclass
class Split(InputPartition):
    """The `take` records from the offset `start`, or the whole file."""

    file: File
    start: int = 0
    first_record: int = 0
    take: int | None = None


class Reader(DataSourceReader):
    def __init__(self, options: Options, schema: pa.Schema, inferred: bool) -> None:
        self._options = options
        self._schema = schema
        self._inferred = inferred
        # A type that cannot be read fails here, once, rather than in every task.
        self._compile()

    def partitions(self) -> list[Split]:
        files = resolve(self._options.paths, self._options.storage_options)
        return [split for file in files for split in self._splits_of(anchored(file))]

    def read(self, partition: InputPartition | None) -> Iterator[pa.RecordBatch]:
        # Spark passes None when there are no partitions.
        if not isinstance(partition, Split):
            return iter(())
        options = read_options()
        batch_size = fitting_batch_size([partition.file], self._options.compression, options)
        feed = _core.stream_feed(self._segments(partition), options, batch_size=batch_size)
        # Spark already runs a task on each core.
        batches = run_pipeline(feed, self._compile(), threads=1)
        if self._inferred and self._options.infer_limit is not None:
            return blame_the_sample(batches, 'option("inferLimit", "all")')
        return batches

    def _compile(self) -> _core.Schema:
        return compile_columns(given_columns(self._schema), exhaustive=self._inferred)

    def _splits_of(self, file: File) -> list[Split]:
        size = file.size()
        parts = -(-size // self._options.max_partition_bytes)
        if parts <= 1 or compression_of(file, self._options.compression):
            return [Split(file)]
        # A search for a header in mid-file could take a record inside a payload for a real one.
        offsets = find_offsets(file, index_beside(file))
        cuts = np.unique(np.searchsorted(offsets, np.linspace(0, offsets[-1], parts + 1))).tolist()
        return [
            Split(file, int(offsets[first]), first, end - first)
            for first, end in itertools.pairwise(cuts)
        ]

    def _segments(self, split: Split) -> Iterator[Segment]:
        file = split.file
        if split.take is None:
            yield from open_segments([file], self._options.compression)
            return
        with file.open() as stream:
            stream.seek(split.start)
            yield Segment(
                file.name,
                stream.fileno() if file.is_local else functools.partial(stream.read, _BYTES_A_READ),
                start=split.start,
                first_record=split.first_record,
                take=split.take,
            )
