"""Making a batch example by example, on all threads, with the user's function."""

from __future__ import annotations

import copy
import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from tfrio import _core
from tfrio._arrays import map_leaves
from tfrio._errors import Damage, ImageError, ParseError, add_origin
from tfrio._loader.config import LoaderConfig, Place
from tfrio._loader.randomness import generators_for
from tfrio._loader.recipe import (
    Batches,
    Fetched,
    FetchedPairs,
    Recipe,
    RecordSchema,
    Row,
    SizeGauge,
    joined,
    with_key,
)
from tfrio._loader.stacking import Stacker
from tfrio._pool import is_stopping, ordered_map
from tfrio._read import Items, decode, image_damage, located
from tfrio._schema import FixedLenFeature

# Enough to make a job worth handing over. With no later batch to go on to, only shorter jobs keep
# the threads equally busy.
_MOST_ROWS_A_JOB, _MOST_ROWS_A_JOB_IF_NO_PREFETCH = 128, 16
_MOST_BYTES_DECODED_AT_ONCE = 512 << 10


class _Job(NamedTuple):
    rows: list[Row]
    payload_bytes: int
    # The place after the batch, which this job may end.
    place: Place
    ends_batch: bool


class _Dropped(NamedTuple):
    """An example for which the transform returned None."""

    example: Any


def batches_of_examples(pairs: FetchedPairs, recipe: Recipe, config: LoaderConfig) -> Batches:
    """Yield each batch's results, stacked. Work goes on for up to `prefetch` batches beyond it."""
    threads, gauge = config.threads, SizeGauge()
    longest = _MOST_ROWS_A_JOB if recipe.prefetch else _MOST_ROWS_A_JOB_IF_NO_PREFETCH
    length = min(-(-config.batch_size // (2 * threads)), longest)
    prefetched = recipe.prefetch * -(-config.batch_size // length)
    results = ordered_map(
        _ExampleMaker(recipe, config).run,
        (job for batch in joined(pairs) for job in _jobs(batch, length)),
        threads,
        ahead=max(prefetched, threads),
        size=lambda job: len(job.rows) * gauge.size + job.payload_bytes,
        prefetch=prefetched or 1,
    )
    stacker = Stacker(recipe)
    with closing(pairs), closing(results):
        for found, place, ends_batch in results:
            for result in found:
                if type(result) is _Dropped:
                    stacker.drop(result.example)
                elif type(result) is Damage and recipe.on_damage is not None:
                    recipe.on_damage(result)
                else:
                    stacker.add(result)
            gauge.see(stacker.model)
            if ends_batch:
                yield stacker.take(), place


def _jobs(batch: Fetched, length: int) -> Iterator[_Job]:
    rows = batch.rows(batch)
    for start in range(0, len(rows) or 1, length):
        own = rows[start : start + length]
        size = sum([len(payload) for _, _, _, _, payload, path, _ in own if path is not None])
        yield _Job(own, size, batch.place, start + length >= len(rows))


def _dense_schema(kinds: Sequence[RecordSchema | Items]) -> _core.Schema | None:
    """Return the sources' one schema, if each example is simply a row of its batches."""
    first = kinds[0]
    if not isinstance(first, RecordSchema) or any(kind != first for kind in kinds):
        return None
    is_dense = all(type(spec) is FixedLenFeature for spec in (first.features or {}).values())
    return first.compiled() if is_dense and first.sequence_features is None else None


class _ExampleMaker:
    def __init__(self, recipe: Recipe, config: LoaderConfig) -> None:
        self._recipe, self._key_of_epoch = recipe, functools.lru_cache(2)(config.key)
        self._schemas: list[_core.Schema | None] = [
            kind.compiled(single=True) if isinstance(kind, RecordSchema) else None
            for kind in recipe.kinds
        ]
        self._has_items = any(isinstance(kind, Items) for kind in recipe.kinds)
        self._dense_schema = _dense_schema(recipe.kinds)

    def run(self, job: _Job) -> tuple[list[Any], Place, bool]:
        rows = self._with_items_read(job.rows) if self._has_items else job.rows
        seed = (self._key_of_epoch(job.place.epoch),)
        # Items that are only stacked need no randomness.
        identities = [seed + row[:4] for row in rows] if self._recipe.transform else []
        results = []
        for row, rng, example in zip_longest(rows, generators_for(identities), self._decoded(job)):
            if is_stopping():
                raise SystemExit
            try:
                results.append(self._result(row, rng, example))
            except ImageError as error:
                *_, record, payload, path, offset = row
                if self._recipe.on_damage is None or path is None:
                    raise
                results.append(image_damage(error, payload, path, record, offset))
        return results, job.place, job.ends_batch

    def _with_items_read(self, rows: list[Row]) -> list[Row]:
        """Fill in the items that are not records, reading each source's together."""
        unread = defaultdict(list)
        for source, _, number, _, content, _, _ in rows:
            if content is None:
                unread[source].append(number)
        examples = {
            source: iter(self._items(source).examples(np.array(numbers, np.int64)))
            for source, numbers in unread.items()
        }

        def filled(row: Row) -> Row:
            source, lap, number, record, example, path, offset = row
            is_transformed = path is None and self._recipe.transform is not None
            if example is None:
                example = next(examples[source])
            elif is_transformed:
                # A loaded item may be drawn again, and a transform may change it in place.
                example = map_leaves(copy.copy, example)
            if is_transformed:
                _, record = self._items(source).locate(number)
            return source, lap, number, record, example, path, offset

        return list(map(filled, rows))

    def _decoded(self, job: _Job) -> list[Any]:
        """Return the examples of small, dense records as views of one batch, which is quicker."""
        if self._dense_schema is None or job.payload_bytes > _MOST_BYTES_DECODED_AT_ONCE:
            return []
        rows = job.rows
        try:
            batch = self._dense_schema.parse([row[4] for row in rows])
        except ParseError:
            return []  # It is raised again in its record's turn.
        examples: list[Any] = [{} for _ in rows]
        for name, column in batch.items():
            is_scalar = column.ndim == 1 and column.dtype != object
            values = [column[row, ...] for row in range(len(rows))] if is_scalar else column
            for example, value in zip(examples, values, strict=True):
                example[name] = value
        return examples

    def _result(self, row: Row, rng: np.random.Generator, example: Any) -> Any:
        source, _, number, record, content, path, _ = row
        recipe = self._recipe
        if example is None:
            example = (
                content if path is None else decode(self._schemas[source], content, path, record)
            )
        if recipe.key is not None:
            example = with_key(example, recipe.key, np.array(source, np.int64))
        if recipe.transform is None:
            return example
        try:
            result = recipe.transform(example, rng)
        except Exception as error:
            path = path or self._items(source).locate(number)[0]
            where = f"in the transform of {path}: record {record}"
            if isinstance(error, StopIteration):  # It would pass for the end of the epoch.
                raise RuntimeError(f"StopIteration {where}") from error
            if isinstance(error, ImageError):
                raise located(error, path, record) from error
            add_origin(error, where)
            raise
        return _Dropped(example) if result is None else result

    def _items(self, source: int) -> Items:
        items = self._recipe.kinds[source]
        assert isinstance(items, Items)
        return items
