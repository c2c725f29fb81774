"""Reads Parquet files as columns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from tfrio._convert.columns import about_column, apply_settings, flat_columns, table_of, widen
from tfrio._convert.settings import Advance, Settings
from tfrio._files.paths import File

_BATCH_BYTES = 2**22
_MAX_BATCH_ROWS = 2**14
_READ_BUFFER = 2**16


class ParquetReader:
    def __init__(self, files: Sequence[File], settings: Settings) -> None:
        self._files = files
        self._settings = settings
        self._seen: dict[str, None] = {}

    def survey(self, advance: Advance) -> pa.Schema:
        types: dict[str, pa.DataType] = {}
        for file in self._files:
            with _open(file) as parquet:
                schema = parquet.schema_arrow
            no_rows = pa.record_batch([pa.nulls(0, field.type) for field in schema], schema.names)
            for field in self._convert(file, no_rows).schema:
                earlier = types.get(field.name, field.type)
                types[field.name] = widen(earlier, field.type)
                if types[field.name] is None:
                    raise ValueError(
                        f"{file.name}: column {field.name!r} is {field.type}, but {earlier} in "
                        f"an earlier file; choose with --type {field.name}=DTYPE"
                    )
            advance(file.size())
        self._settings.check_columns(self._seen)
        return pa.schema(types)

    def tables(self, advance: Advance) -> Iterator[pa.Table]:
        for file in self._files:
            with _open(file) as parquet:
                bytes_a_row = file.size() / max(parquet.metadata.num_rows, 1)
                for index in range(parquet.num_row_groups):
                    group = parquet.metadata.row_group(index)
                    rows = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
                    rows = min(max(rows, 1), _MAX_BATCH_ROWS)
                    for batch in parquet.iter_batches(rows, [index], use_threads=False):
                        yield self._convert(file, batch)
                        advance(round(batch.num_rows * bytes_a_row))

    def _convert(self, file: File, batch: pa.RecordBatch) -> pa.Table:
        columns = {}
        for top_name, top_column in zip(batch.schema.names, batch.columns, strict=True):
            self._seen[top_name] = None
            # The row labels that pandas saves with a filtered or shuffled frame are not data.
            if top_name in self._settings.drop or re.fullmatch(r"__index_level_\d+__", top_name):
                continue
            for name, column in flat_columns(top_name, top_column):
                self._seen[name] = None
                if name in columns:
                    raise ValueError(f"{file.name}: two columns are named {name!r}")
                if name not in self._settings.drop:
                    with about_column(name, file.name):
                        columns[name] = apply_settings(name, column, self._settings)
        return table_of(columns, batch.num_rows)


@contextmanager
def _open(file: File) -> Iterator[pq.ParquetFile]:
    with file.open() as stream:
        try:
            # With a buffer, a row group is read a page at a time, however large it is.
            yield pq.ParquetFile(stream, buffer_size=_READ_BUFFER, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{file.name}: cannot read it as Parquet: {error}") from None
