"""Decoding records that have been read already, with errors and damage that say where they lie."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfrio import _core
from tfrio._arrays import Array, Offsets
from tfrio._errors import Damage, DamageHandler, ImageError, ParseError, parse_error
from tfrio._index import FRAMING_SIZE
from tfrio._pool import ordered_map, run_pipeline


class Origin(NamedTuple):
    path: str
    record: int
    offset: int

    def damage(self, payload: bytes, error: ImageError) -> Damage:
        """Describe the record as lost to `error`, which may or may not name it."""
        reason = str(located(error, None, self.record))
        return Damage(self.path, self.offset, self.offset + FRAMING_SIZE + len(payload), reason)


def origins_of(columns: tuple[list[str], Offsets, Offsets]) -> list[Origin]:
    """Take what `run_pipeline` gives with `locates`."""
    paths, records, offsets = columns
    return list(map(Origin, paths, records.tolist(), offsets.tolist()))


def decode(schema: _core.Schema | None, payload: bytes, path: str, record: int) -> Any:
    """Decode one record by a schema for single ones, or else as `decode_example` does."""
    try:
        return _core.decode_example(payload) if schema is None else schema.parse_one(payload)
    except ParseError as error:
        raise located(error, path, record) from None


def located(
    error: ValueError, path: str | None, record: int, feature: str | None = None
) -> ParseError:
    """Return an error about a record in memory as one about a file's."""
    if not isinstance(error, ParseError):
        return parse_error(str(error), path, record, feature)
    reason = str(error).removeprefix(f"{error.path}: ").removeprefix(f"record {error.record}: ")
    # The reason already names the error's own feature.
    added = feature if error.feature is None else None
    result = parse_error(reason, path, record, added, kind=type(error))
    result.feature = added or error.feature
    return result


def batches_without_broken_images(
    feed: _core.Feed, schema: _core.Schema, threads: int, prefetch: int, on_damage: DamageHandler
) -> Generator[tuple[Any, Offsets, None], None, None]:
    """As `run_pipeline` with `locates`, but a record with a broken image is damage too."""
    # The payloads are kept, since a batch that has such a record must be decoded again.
    payloads = run_pipeline(feed, None, threads, 0, locates=True)
    batches = ordered_map(partial(_parse_sound, schema), payloads, threads, ahead=prefetch or 1)
    with closing(payloads), closing(batches):
        for batch, rows, found in batches:
            for damage in found:
                on_damage(damage)
            yield batch, rows, None


def examples_without_broken_images(
    feed: _core.Feed, schema: _core.Schema, on_damage: DamageHandler
) -> Iterator[Any]:
    """Decode a feed of single records, and take one with a broken image for damage."""
    with closing(run_pipeline(feed, None, threads=1, locates=True)) as records:
        for (payload,), _, columns in records:
            (origin,) = origins_of(columns)
            try:
                example = decode(schema, payload, origin.path, origin.record)
            except ImageError as error:
                on_damage(origin.damage(payload, error))
            else:
                yield example


def _parse_sound(
    schema: _core.Schema, fetched: tuple[Array, Offsets, Any]
) -> tuple[Any, Offsets, list[Damage]]:
    payloads, rows, columns = fetched
    origins, kept = origins_of(columns), np.arange(len(rows))
    found: list[Damage] = []
    # After a broken image only the records that follow it are tried, and at last all that are left.
    start = 0
    while True:
        try:
            batch = schema.parse(payloads[kept[start:]])
        except ParseError as error:
            if error.record is None:
                raise
            start += error.record
            origin = origins[kept[start]]
            if not isinstance(error, ImageError):
                raise located(error, origin.path, origin.record) from None
            found.append(origin.damage(payloads[kept[start]], error))
            kept = np.delete(kept, start)
            continue
        if not start:
            return batch, rows[kept], found
        start = 0
