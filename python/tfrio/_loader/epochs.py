"""A data set that is open for reading epochs. `Loader` and the PyTorch classes are built on it."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tfrio._errors import DamageHandler
from tfrio._index import Catalog, FileSet, Index
from tfrio._loader import state as states
from tfrio._loader.batches import make_batches
from tfrio._loader.config import LoaderConfig, Place
from tfrio._loader.mix import Mix
from tfrio._loader.recipe import Batches, Recipe, RecordSchema, with_key
from tfrio._loader.state import DataIdentity
from tfrio._loader.streams import StreamReader
from tfrio._loader.tables import TableReader
from tfrio._read import Items, Records, Source, describe_files


@dataclass(frozen=True)
class Epochs:
    """The epochs of a data set. It holds no place in them, so readers may share it or pickle it.

    The configs that it is given have `reader.window`, and may differ in rank and worker.
    """

    reader: TableReader | StreamReader
    recipe: Recipe
    identity: DataIdentity
    description: str

    def length(self, config: LoaderConfig) -> int:
        """Count the batches that a rank gets in a whole epoch."""
        return config.steps(self.reader.count()).count_for(config.rank)

    def batches(self, config: LoaderConfig, place: Place, *, repeats: bool = False) -> Batches:
        """Yield a reader's batches from `place` on, each with the place that follows it.

        With `repeats` the later epochs follow, unless they have no batches.
        """
        later = map(place.start_of, itertools.count(place.epoch + 1) if repeats else ())
        fetch = partial(self.reader.fetch, config, place, later)
        return make_batches(fetch, self.recipe, config, self.reader.size_in_place(config))

    def is_finished(self, config: LoaderConfig, place: Place) -> bool:
        """Tell whether a reader has no batch left at `place`."""
        return not config.progress(self.reader.count(), place).remaining

    def reorder(self, config: LoaderConfig) -> bool:
        """Tell whether a rank's records depend on the epoch."""
        return config.shuffle or self.identity.is_mix

    def differ(self, config: LoaderConfig) -> bool:
        """Tell whether one epoch's batches can differ from another's."""
        return self.reorder(config) or bool(self.recipe.transform or self.recipe.batch_transform)

    def save(self, config: LoaderConfig, place: Place) -> dict[str, Any]:
        return states.save(config, place, self.identity)

    def restore(self, config: LoaderConfig, state: Mapping[str, Any]) -> Place:
        """Return the place in `state`, or refuse it if it means something else to this reader."""
        place = states.restore(state, config, self.identity)
        if not place.records or place.records <= (count := self.reader.count()):
            return place
        if state["version"] == 1 and isinstance(self.reader, StreamReader):
            # These counted a short last batch as a full one.
            return place._replace(records=count)
        raise ValueError(
            f"the state is beyond the end of its epoch: it has {place.records} records of {count}"
        )


def open_files(files: FileSet, index: Index, config: LoaderConfig, recipe: Recipe) -> Epochs:
    """`recipe` has the files' schema."""
    if config.shuffle_buffer is not None or not config.shuffle:
        reader = StreamReader(files, index, config.threads)
        if config.shuffle_buffer is not None or reader.is_compressed:
            identity = DataIdentity(reader.fingerprint)
            return Epochs(reader, recipe, identity, describe_files(files.files))
        files = reader.fileset
    (schema,) = recipe.kinds
    assert isinstance(schema, RecordSchema)
    records = Records(Catalog(files, index, config.threads), *schema)
    return open_sources(Source._of(records, describe_files(files.files)), config, recipe)


def open_sources(data: Source | Mix, config: LoaderConfig, recipe: Recipe) -> Epochs:
    """`recipe` gets the sources' schemas, and a mix's key."""
    mix = data if isinstance(data, Mix) else None
    sources = _tolerating([data] if isinstance(data, Source) else data._sources, recipe.on_damage)
    kinds = [_kind_of(source._items) for source in sources]
    recipe = replace(recipe, kinds=kinds, key=None if mix is None else mix._key)
    _check_mixable(sources, recipe)
    reader: TableReader | StreamReader
    if config.shuffle_buffer is None:
        reader = TableReader(sources, [1] if mix is None else mix._weights, len(data), config)
    elif mix is None and sources[0]._is_whole and isinstance(items := sources[0]._items, Records):
        # Under on_damage only sound records count, and a catalog cannot tell which those are.
        counts = items.catalog.counts if recipe.on_damage is None else None
        reader = StreamReader(items.catalog.fileset, False, config.threads, counts)
    else:
        raise ValueError("shuffle_buffer reads whole files: use shuffle_window for this data")
    return Epochs(reader, recipe, DataIdentity(data), repr(data))


def _kind_of(items: Items) -> RecordSchema | Items:
    is_record = isinstance(items, Records)
    return RecordSchema(items.features, items.sequence_features) if is_record else items


def _check_mixable(sources: Sequence[Source], recipe: Recipe) -> None:
    schemas = [source._items.schema for source in sources]
    odd = [number for number, schema in enumerate(schemas) if schema != schemas[0]]
    if odd and recipe.transform is None:
        raise ValueError(
            f"sources 0 and {odd[0]} of the Mix have different schemas: give them the same one, or "
            "a transform that makes their examples alike"
        )
    if recipe.key is None:
        return
    if recipe.transform is None and schemas[0] == (None, None):
        raise ValueError("a batch of raw records cannot hold the Mix's key: give them a schema")
    for source in sources:
        with_key(source._items.features or {}, recipe.key, None)


def _tolerating(sources: Sequence[Source], on_damage: DamageHandler | None) -> Sequence[Source]:
    if on_damage is None:
        return sources
    # Slices of one source go on sharing its records.
    tolerant: dict[Items, Records] = {}
    for source in sources:
        if not isinstance(items := source._items, Records):
            raise ValueError(
                f"on_damage cannot leave out items of {source!r}, which are not records"
            )
        if items not in tolerant:
            catalog = items.catalog.tolerating(on_damage)
            tolerant[items] = Records(catalog, items.features, items.sequence_features)
    return [Source._of(tolerant[s._items], s._description, s._selection) for s in sources]
