"""Writes records as Parquet or JSON Lines."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from tfrio._cli.convert.options import ColumnType, Options, say_types
from tfrio._cli.progress import progress
from tfrio._cli.text import shortest_float
from tfrio._internal import FileSet, decode_any_example, open_output, skim_files

# Parquet has a cell for each record and key, so a table of more keys than this must not be sparse.
_MAX_SPARSE_KEYS = 1000
_ROW_GROUP_BYTES = 2**26


def export(files: FileSet, options: Options) -> int:
    survey, count = skim_files(files, None), files.count()
    if shared := (survey.features.keys() & survey.feature_lists.keys()) - options.drop:
        raise ValueError(f"{min(shared)!r} is both a feature and a feature list; use --drop")
    keys = {**survey.features, **survey.feature_lists}
    options.check_columns(keys)
    types = {}
    for name in sorted(keys.keys() - options.drop, key=lambda n: (n in survey.feature_lists, n)):
        depth = 2 if name in survey.feature_lists else int(keys[name].lengths.constant != 1)
        types[name] = ColumnType(keys[name].only_kind(name), depth)
    if count and not types:
        raise ValueError("the input has records, but no keys to convert")
    is_sparse = 100 * sum(keys[name].present for name in types) < survey.records * len(types)
    if options.output_format == "parquet" and is_sparse and len(types) > _MAX_SPARSE_KEYS:
        raise ValueError(
            f"{len(types):,} keys are too many for Parquet when under 1% of the cells hold a "
            "value; convert to JSON Lines, which leaves missing keys out"
        )

    texts = {name for name, type in types.items() if type.dtype == "string"}
    for example in _examples(files, "looking for text", count) if texts else ():
        for name in example.keys() & texts:
            try:
                _plain(example[name], *types[name])
            except UnicodeDecodeError:
                texts.remove(name)
                types[name] = ColumnType("bytes", types[name].depth)
        if not texts:
            break
    say_types(types)

    write = _write_parquet if options.output_format == "parquet" else _write_json_lines
    with open_output(options.destination, atomic=True) as output:
        write(files, count, types, output, options.compression)
    return count


def _examples(files: FileSet, description: str, count: int) -> Iterator[dict[str, Any]]:
    with progress(description, count, "records") as bar, closing(files.records()) as records:
        for record in records:
            context, feature_lists = decode_any_example(record)
            yield {key: v for key, v in context.items() if v is not None} | feature_lists
            bar.update()


def _plain(values: Any, dtype: str, depth: int) -> Any:
    """Return a feature as JSON has it."""
    if depth == 2:
        return [[] if step is None else _plain(step, dtype, 1) for step in values]
    items: list[Any] = list(map(shortest_float, values)) if dtype == "float32" else values.tolist()
    if dtype == "string":
        items = [item.decode() for item in items]
    elif dtype == "bytes":
        items = [{"b64": base64.b64encode(item).decode()} for item in items]
    return items if depth else items[0]


def _write_json_lines(
    files: FileSet, count: int, types: dict[str, ColumnType], output: Any, compression: str | None
) -> None:
    if compression == "gzip":
        with gzip.GzipFile("", "wb", 6, output, mtime=0) as compressed:
            return _write_json_lines(files, count, types, compressed, None)
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    positions = {name: position for position, name in enumerate(types)}
    block = bytearray()
    for example in _examples(files, "converting", count):
        names = sorted(filter(types.__contains__, example), key=positions.__getitem__)
        block += f"{encode({n: _plain(example[n], *types[n]) for n in names})}\n".encode()
        if len(block) > 2**20:
            output.write(bytes(block))
            block.clear()
    output.write(bytes(block))


def _write_parquet(
    files: FileSet, count: int, types: dict[str, ColumnType], output: Any, compression: str | None
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    import tfrio.arrow

    def arrow_type(dtype: str, depth: int) -> pa.DataType:
        if depth:
            return pa.large_list(arrow_type(dtype, depth - 1))
        large = {"string": pa.large_string(), "bytes": pa.large_binary()}
        return large.get(dtype) or pa.type_for_alias(dtype)

    schema = pa.schema({name: arrow_type(*type) for name, type in types.items()})
    writer = pq.ParquetWriter(output, schema, compression=compression or "snappy")
    with writer, progress("converting", count, "records") as bar:
        group, size = [], 0
        for batch in tfrio.arrow.read(files.files, schema) if count else []:
            group.append(batch)
            bar.update(batch.num_rows)
            if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))
