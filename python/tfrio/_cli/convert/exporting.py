"""Writes records as Parquet or JSON Lines."""

from __future__ import annotations

import gzip
import itertools
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from tfrio._arrays import STRING, Lists, dtype_name
from tfrio._cli.convert.columns import column_blocks, is_text, json_cells
from tfrio._cli.convert.destination import check_has_rows
from tfrio._cli.convert.options import ColumnType, Options, say_types
from tfrio._cli.json_encoder import TABLE_JSON
from tfrio._cli.progress import progress
from tfrio._compression import Progress
from tfrio._index import FileSet
from tfrio._schema import StoredKey
from tfrio._storage import open_output
from tfrio._survey import Partitions, PartitionValues, skim_files

# Parquet has a cell for each record and key, so a table of more keys than this must not be sparse.
_MAX_SPARSE_KEYS = 1000
_ROW_GROUP_BYTES = 2**26


def export(files: FileSet, partitions: Partitions, options: Options) -> int:
    survey, count = skim_files(files, None), files.count()
    if shared := (survey.features.keys() & survey.feature_lists.keys()) - options.drop:
        raise ValueError(f"{min(shared)!r} is both a feature and a feature list; use --drop")
    keys = {**survey.features, **survey.feature_lists}
    options.check_columns([*keys, *partitions.dtypes])
    check_has_rows(count, options)
    partitions = partitions.without({*keys, *options.drop})
    stored_keys = survey.stored_keys(without=options.drop)
    if count and not stored_keys and not partitions:
        raise ValueError("the input has records, but no keys to convert")
    filled = sum(keys[stored.key].present for stored in stored_keys)
    is_sparse = 100 * filled < survey.records * len(stored_keys)
    if options.output_format == "parquet" and is_sparse and len(stored_keys) > _MAX_SPARSE_KEYS:
        raise ValueError(
            f"{len(stored_keys):,} keys are too many for Parquet when under 1% of the cells hold a "
            "value; convert to JSON Lines, which leaves missing keys out"
        )

    with progress("looking for text", count, "records") as bar:
        types = _choose_types(files, stored_keys, is_sparse, bar.update)
    types |= {name: ColumnType(dtype, 0) for name, dtype in partitions.dtypes.items()}
    say_types(types)

    with (
        open_output(options.destination, atomic=True) as output,
        progress("converting", count, "records") as bar,
    ):
        if options.output_format == "parquet":
            _write_parquet(files, partitions, types, output, options.compression, bar.update)
        else:
            texts = (
                _json_lines(rows, columns, folders, types)
                for run, folders in partitions.runs(files)
                for rows, columns in column_blocks(run, stored_keys, is_sparse, bar.update)
            )
            _write_text(texts, output, options.compression)
    return count


def _choose_types(
    files: FileSet, stored_keys: list[StoredKey], is_sparse: bool, advance: Progress
) -> dict[str, ColumnType]:
    """A key of strings is text if all of them are UTF-8, and otherwise bytes."""
    strings, binary = [stored for stored in stored_keys if stored.dtype == STRING], set()
    for _, columns in column_blocks(files, strings, is_sparse, advance) if strings else ():
        binary |= {name for name, column in columns.items() if not is_text(column)}
        if len(binary) == len(strings):
            break
    return {
        stored.key: ColumnType(
            "bytes" if stored.key in binary else dtype_name(stored.dtype),
            stored.feature_list + (stored.shape is None),
        )
        for stored in stored_keys
    }


def _json_lines(
    count: int, columns: dict[str, Lists], folders: PartitionValues, types: dict[str, ColumnType]
) -> str:
    shared = {name: value for name, value in folders.items() if value is not None}
    rows: list[dict[str, Any]] = [shared.copy() for _ in range(count)]
    for name, column in columns.items():
        assert column.present is not None
        cells = zip(rows, json_cells(column, types[name].dtype), strict=True)
        for row, cell in itertools.compress(cells, column.present.tolist()):
            row[name] = cell
    return "\n".join([*map(TABLE_JSON.encode, rows), ""])


def _write_text(texts: Iterable[str], output: Any, compression: str | None) -> None:
    is_gzip = compression == "gzip"
    with gzip.GzipFile("", "wb", 6, output, mtime=0) if is_gzip else nullcontext(output) as stream:
        for text in texts:
            stream.write(text.encode())


def _write_parquet(
    files: FileSet,
    partitions: Partitions,
    types: dict[str, ColumnType],
    output: Any,
    compression: str | None,
    advance: Progress,
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from tfrio._arrow import batch_reader

    def arrow_type(dtype: str, depth: int) -> pa.DataType:
        if depth:
            return pa.large_list(arrow_type(dtype, depth - 1))
        large = {"string": pa.large_string(), "bytes": pa.large_binary()}
        return large.get(dtype) or pa.type_for_alias(dtype)

    schema = pa.schema({name: arrow_type(*type) for name, type in types.items()})
    batches = batch_reader(files, schema, threads=None, partitions=partitions) if types else []
    with pq.ParquetWriter(output, schema, compression=compression or "snappy") as writer:
        group, size = [], 0
        for batch in batches:
            group.append(batch)
            advance(batch.num_rows)
            if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))
