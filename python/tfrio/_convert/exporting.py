"""Writes records as Parquet or JSON Lines."""

from __future__ import annotations

import base64
import gzip
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import tfrio.arrow
from tfrio._convert.columns import map_values, nest, unnest
from tfrio._convert.json_lines import BASE64_KEY
from tfrio._convert.settings import Advance, Settings
from tfrio._files.output import Output
from tfrio._files.paths import File

_ROW_GROUP_BYTES = 2**26
_JSON_ROWS_AT_ONCE = 1024


def survey_records(
    files: Sequence[File], settings: Settings, advance: Advance
) -> tuple[pa.Schema, int]:
    """Return a schema for every key, with text where all values are UTF-8, and the record count."""
    with tfrio.arrow.read(files, infer_limit=None) as batches:
        settings.check_columns(batches.schema.names)
        fields = [field for field in batches.schema if field.name not in settings.drop]
        texts = {field.name for field in fields if unnest(field.type)[1] == pa.large_binary()}
        count = 0
        for batch in batches:
            texts = {name for name in texts if _is_utf8(batch.column(name))}
            count += batch.num_rows
            advance(batch.num_rows)
    if count and not fields:
        raise ValueError("the input has records, but no keys to convert")
    types = {f.name: _as_text(f.type) if f.name in texts else f.type for f in fields}
    return pa.schema(types), count


def _as_text(type: pa.DataType) -> pa.DataType:
    return nest(unnest(type)[0], pa.large_string())


def _is_utf8(column: pa.Array) -> bool:
    try:
        column.cast(_as_text(column.type))
    except pa.ArrowInvalid:
        return False
    return True


class _Sink(io.RawIOBase):
    """An `Output` as the file object that pyarrow and gzip write to."""

    def __init__(self, output: Output) -> None:
        self._output = output

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._output.write(data)
        return memoryview(data).nbytes


def write_parquet(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: str, compression: str | None
) -> None:
    codec = compression or "snappy"
    with (
        Output(path, atomic=True) as output,
        pq.ParquetWriter(_Sink(output), schema, compression=codec) as writer,
    ):
        group, size = [], 0
        for batch in batches:
            group.append(batch)
            size += batch.nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))


def write_json_lines(batches: Iterable[pa.RecordBatch], path: str, compression: str | None) -> None:
    with Output(path, atomic=True) as output, _Sink(output) as sink:
        if compression == "gzip":
            with gzip.GzipFile(fileobj=sink, mode="wb", compresslevel=6, mtime=0) as compressed:
                compressed.writelines(_json_blocks(batches))
        else:
            sink.writelines(_json_blocks(batches))


def _json_blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_base64)
    for batch in batches:
        columns = [map_values(column, _shortest_floats) for column in batch.columns]
        table = pa.table(columns, batch.schema.names)
        for part in table.to_batches(_JSON_ROWS_AT_ONCE):
            rows = ({k: v for k, v in row.items() if v is not None} for row in part.to_pylist())
            yield "".join(encoder.encode(row) + "\n" for row in rows).encode()


def _shortest_floats(values: pa.Array) -> pa.Array:
    """Widen float32 through its shortest spelling, so that 0.1 is not 0.10000000149011612."""
    return values.cast(pa.string()).cast(pa.float64()) if values.type == pa.float32() else values


def _base64(value: bytes) -> dict[str, str]:
    return {BASE64_KEY: base64.b64encode(value).decode()}
