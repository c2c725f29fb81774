"""Running a feed whose schema has images, which are slow to decode and may be broken."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arrays import Array, Offsets
from tfrio._errors import Damage, DamageHandler, ImageError, ParseError
from tfrio._pool import ordered_map, run_pipeline
from tfrio._read.origins import decode, image_damage, located


def run_image_pipeline(
    feed: _core.Feed,
    schema: _core.Schema,
    *,
    batch_size: int,
    threads: int,
    prefetch: int = 2,
    on_damage: DamageHandler | None,
) -> Generator[tuple[Any, Offsets, None], None, None]:
    """As `run_pipeline` with `locates`, but a record with a broken image is damage too.

    `schema` is compiled for `threads`.
    """
    # The schema spreads each batch over the threads. With a large batch for each thread, the first
    # would be late and the others would pile up.
    threads = min(threads, threads // batch_size + 2)
    if on_damage is None:
        yield from run_pipeline(feed, schema, threads, prefetch, locates=True)
        return
    # The payloads are kept, since a batch that has such a record must be decoded again.
    payloads = run_pipeline(feed, None, threads, 0, locates=True)
    ahead = max(prefetch, threads - 1)
    batches = ordered_map(partial(_parse_sound, schema), payloads, threads, ahead=ahead)
    with closing(payloads), closing(batches):
        for batch, rows, found in batches:
            for damage in found:
                on_damage(damage)
            yield batch, rows, None


def batches_with_rows(results: Generator[tuple[Any, Offsets, None], None, None]) -> Iterator[Any]:
    """Yield the batches of `run_image_pipeline` that are not empty."""
    with closing(results):
        yield from (batch for batch, rows, _ in results if len(rows))


def sound_examples(
    feed: _core.Feed, schema: _core.Schema, on_damage: DamageHandler
) -> Iterator[Any]:
    """Decode a feed of single records, and take one with a broken image for damage."""
    with closing(run_pipeline(feed, None, threads=1, locates=True)) as records:
        for (payload,), _, ((path,), (record,), (offset,)) in records:
            try:
                example = decode(schema, payload, path, record)
            except ImageError as error:
                on_damage(image_damage(error, payload, path, record, offset))
            else:
                yield example


def _parse_sound(
    schema: _core.Schema, fetched: tuple[Array, Offsets, Any]
) -> tuple[Any, Offsets, list[Damage]]:
    payloads, rows, origins = fetched
    kept = np.arange(len(rows))
    found: list[Damage] = []
    # After a broken image only the records that follow it are tried, and at last all that are left.
    start = 0
    while True:
        try:
            batch = schema.parse(payloads[kept[start:]].tolist())
        except ParseError as error:
            if error.record is None:
                raise
            start += error.record
            path, record, offset = (column[kept[start]] for column in origins)
            if not isinstance(error, ImageError):
                raise located(error, path, record) from None
            found.append(image_damage(error, payloads[kept[start]], path, record, offset))
            kept = np.delete(kept, start)
            continue
        if not start:
            return batch, rows[kept], found
        start = 0
