"""From a reader's feed to the caller's batches.

The core reads every record. It decodes whole batches too, unless they are needed one by one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, TypeAlias

from tfrio._loader.config import LoaderConfig, Place
from tfrio._loader.examples import batches_of_examples
from tfrio._loader.randomness import generators_for
from tfrio._loader.recipe import (
    Batches,
    Fetched,
    FetchedPairs,
    Read,
    Recipe,
    RecordSchema,
    SizeGauge,
    joined,
    with_key,
)
from tfrio._pool import ordered_map, run_pipeline
from tfrio._read import Items, run_image_pipeline
from tfrio._schema import has_images

# Stands where a record's source does in the identity of its randomness.
_FOR_BATCHES = -1
_LIGHT_BATCH_BYTES = 1 << 20

Fetch: TypeAlias = Callable[[Read], FetchedPairs]


def make_batches(
    fetch: Fetch, recipe: Recipe, config: LoaderConfig, size_in_place: int | None
) -> Batches:
    """`size_in_place` is an item's mean size, if the reader loads nothing ahead of the core."""
    first, threads = recipe.kinds[0], config.threads
    # Light reading leaves a thread to the transforms, or there would be one more than was asked.
    is_light = size_in_place is not None and size_in_place * config.batch_size <= _LIGHT_BATCH_BYTES
    has_transform = recipe.transform or recipe.batch_transform
    readers = max(threads - 1, 1) if is_light and has_transform else threads
    payloads = partial(run_pipeline, schema=None, prefetch=0, locates=True)
    if recipe.transform is None and isinstance(first, RecordSchema):
        batches = _decoded_by_the_core(fetch, recipe, first, config, readers)
    elif recipe.transform is None and len(recipe.kinds) == 1 and size_in_place is not None:
        batches = _read_by_the_items(fetch(partial(payloads, threads=1)), recipe, threads)
    else:
        batches = batches_of_examples(fetch(partial(payloads, threads=readers)), recipe, config)
    return batches if recipe.batch_transform is None else _transformed(batches, recipe, config)


def _decoded_by_the_core(
    fetch: Fetch, recipe: Recipe, kind: RecordSchema, config: LoaderConfig, readers: int
) -> Batches:
    schema = kind.compiled(threads=config.threads)
    read: Read
    if schema is not None and has_images(*kind):
        read = partial(
            run_image_pipeline,
            schema=schema,
            batch_size=config.batch_size,
            threads=config.threads,
            prefetch=recipe.prefetch,
            on_damage=recipe.on_damage,
        )
    else:
        read = partial(
            run_pipeline, schema=schema, threads=readers, prefetch=recipe.prefetch, locates=True
        )
    with closing(fetch(read)) as pairs:
        if recipe.key is not None:
            yield from (
                (_with_sources(each.batch, each, recipe), each.place) for each in joined(pairs)
            )
            return
        for result, step in pairs:
            yield result[0], step[1]


def _read_by_the_items(pairs: FetchedPairs, recipe: Recipe, threads: int) -> Batches:
    def read(fetched: Fetched) -> tuple[Any, Place]:
        (items,) = recipe.kinds
        assert isinstance(items, Items) and fetched.draws is not None
        _, numbers = fetched.draws(fetched)
        return _with_sources(items.batch(numbers), fetched, recipe), fetched.place

    with closing(pairs):
        yield from _ahead(read, joined(pairs), recipe, threads)


def _with_sources(batch: Any, fetched: Fetched, recipe: Recipe) -> Any:
    if recipe.key is None or fetched.draws is None:
        return batch
    return with_key(batch, recipe.key, fetched.draws(fetched)[0])


def _transformed(batches: Batches, recipe: Recipe, config: LoaderConfig) -> Batches:
    def transform(step: tuple[Any, Place]) -> tuple[Any, Place]:
        assert recipe.batch_transform is not None
        batch, place = step
        (rng,) = generators_for(
            [(config.seed, _FOR_BATCHES, place.epoch, place.records, config.rank)]
        )
        return recipe.batch_transform(batch, rng), place

    with closing(batches):
        yield from _ahead(transform, batches, recipe, config.threads)


def _ahead(
    make: Callable[[Any], tuple[Any, Place]],
    jobs: Iterator[Any],
    recipe: Recipe,
    threads: int,
) -> Batches:
    """Make `prefetch` batches ahead, and more for the other threads while batches are small."""
    gauge = SizeGauge()
    ahead = recipe.prefetch + threads - 1
    results = ordered_map(
        make, jobs, threads, ahead=ahead, size=lambda _: gauge.size, prefetch=recipe.prefetch or 1
    )
    with closing(results):
        for batch, place in results:
            gauge.see(batch)
            yield batch, place
