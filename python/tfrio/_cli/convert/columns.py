"""Reads records as columns, a block at a time, and turns a column into what JSON can hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from tfrio import _core
from tfrio._arrays import Lists, Strings, rows_of
from tfrio._cli.convert.text import block_size
from tfrio._cli.json_encoder import TABLE_JSON
from tfrio._compression import Progress
from tfrio._index import FileSet
from tfrio._pool import run_pipeline
from tfrio._schema import StoredKey
from tfrio._survey import decode_any_example

_MOST_ROWS = 4096
# A block has a cell for each of its rows and keys, and each sparse row brings keys of its own.
_MOST_SPARSE_ROWS = 64


def column_blocks(
    files: FileSet, stored_keys: Sequence[StoredKey], is_sparse: bool, advance: Progress
) -> Iterator[tuple[int, dict[str, Lists]]]:
    """Yield the number of rows and the columns, in the order of `stored_keys`.

    If `is_sparse`, a block has only the keys of its own records.
    """
    positions = {stored.key: position for position, stored in enumerate(stored_keys)}
    columns = [stored.column(stored.key) for stored in stored_keys]
    schema = None if is_sparse or not stored_keys else _core.Schema(columns)
    feed = _core.stream_feed(
        files.segments(),
        files.options(),
        batch_size=_MOST_SPARSE_ROWS if is_sparse else _MOST_ROWS,
        batch_bytes=block_size(len(stored_keys)),
    )
    with closing(run_pipeline(feed, None, threads=1)) as blocks:
        for records in blocks:
            if is_sparse:
                keys = {key for r in records for half in decode_any_example(r) for key in half}
                used = sorted(positions[key] for key in keys if key in positions)
                schema = _core.Schema([columns[position] for position in used]) if used else None
            yield len(records), schema.parse(records) if schema else {}
            advance(len(records))


def is_text(column: Lists) -> bool:
    """Tell whether every string is UTF-8: all are when joined, and none starts in a character."""
    data, offsets = column.values
    try:
        str(data.data, "utf-8")
    except UnicodeDecodeError:
        return False
    return not (data[offsets[offsets < len(data)]] >> 6 == 0b10).any()


def json_cells(column: Lists, dtype: str) -> list[Any]:
    """Return a cell for each record. That of a record that lacks the key means nothing."""
    values, splits, steps, _ = column
    cells: list[Any]
    if not isinstance(values, Strings):
        cells = TABLE_JSON.numbers(values)
    else:
        cells = rows_of(values.data.tobytes(), values.offsets)
        cells = list(map(bytes.decode, cells)) if dtype == "string" else cells
    for offsets in (splits, steps):
        cells = cells if offsets is None else rows_of(cells, offsets)
    return cells
