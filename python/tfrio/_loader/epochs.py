"""A data set that is open for reading epochs. `Loader` and the PyTorch classes are built on it."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from tfrio._errors import DamageHandler
from tfrio._index import Catalog, FileSet, Index
from tfrio._loader import state as states
from tfrio._loader.decoding import Decoding
from tfrio._loader.mix import Mix
from tfrio._loader.numbered import Numbered, with_key
from tfrio._loader.plan import Place, Plan
from tfrio._loader.streams import Streams
from tfrio._read import Records, Source


@dataclass(frozen=True)
class Epochs:
    """The epochs of a data set. It holds no place in them, so readers may share it or pickle it.

    The plans that it is given have `data.window`, and may differ in rank and worker.
    """

    data: Numbered | Streams
    fingerprint: str
    is_whole_files: bool

    def length(self, plan: Plan) -> int:
        """Count the batches that a rank gets in a whole epoch."""
        return plan.steps(self.data.count()).count_for(plan.rank)

    def batches(self, plan: Plan, place: Place) -> Generator[tuple[Any, Place], None, None]:
        """Yield a reader's batches from `place` on, each with the place that follows it."""
        data = self.data
        places: Iterator[Place]
        if isinstance(data, Streams) and not place.records and not data.needs_count(plan):
            batches = data.uncounted_batches(plan, place.epoch)
            # A short last batch puts this past the end, which resumes as the end.
            places = (Place(place.epoch, n * plan.batch_size) for n in itertools.count(1))
        else:
            progress = plan.progress(data.count(), place)
            if not progress.remaining:
                return
            batches, places = data.batches(plan, progress), progress.places()
        with closing(batches):
            yield from zip(batches, places, strict=False)

    def is_finished(self, plan: Plan, place: Place) -> bool:
        """Tell whether a reader has no batch left at `place`."""
        return not plan.progress(self.data.count(), place).remaining

    def save(self, plan: Plan, place: Place) -> dict[str, Any]:
        return states.save(plan, place, self.fingerprint, self.is_whole_files)

    def restore(self, plan: Plan, state: Mapping[str, Any]) -> Place:
        """Return the place in `state`, or refuse it if it means something else to this reader."""
        return states.restore(state, self.save(plan, Place(0)))


def open_files(files: FileSet, index: Index, plan: Plan, decoding: Decoding) -> Epochs:
    if plan.shuffle_buffer is not None or not plan.shuffle:
        streams = Streams(files, index, decoding, plan.threads)
        if plan.shuffle_buffer is not None or streams.is_compressed:
            return Epochs(streams, streams.fingerprint, is_whole_files=True)
        files = streams.fileset
    catalog = Catalog(files, index, plan.threads)
    records = Records(catalog, decoding.features, decoding.sequence_features)
    return open_sources(Source._of(records, ""), plan, decoding)


def open_sources(data: Source | Mix, plan: Plan, decoding: Decoding) -> Epochs:
    return Epochs(_reader_of(data, plan, decoding), data._fingerprint, _is_whole_files(data))


def _reader_of(data: Source | Mix, plan: Plan, decoding: Decoding) -> Numbered | Streams:
    given = data._sources if isinstance(data, Mix) else [data]
    sources = [_tolerating(source, decoding.on_damage) for source in given]
    schemas = [source._items.schema for source in sources]
    odd = [number for number, schema in enumerate(schemas) if schema != schemas[0]]
    if odd and decoding.transform is None:
        raise ValueError(
            f"sources 0 and {odd[0]} of the Mix have different schemas: give them the same one, or "
            "a transform that makes their examples alike"
        )
    items = sources[0]._items
    if isinstance(items, Records):
        decoding = replace(
            decoding, features=items.features, sequence_features=items.sequence_features
        )
    if plan.shuffle_buffer is not None:
        if not isinstance(items, Records) or not _is_whole_files(data):
            raise ValueError("shuffle_buffer reads whole files: use shuffle_window for this data")
        # Under on_damage only sound records count, and a catalog cannot tell which those are.
        counts = items.catalog.counts if decoding.on_damage is None else None
        return Streams(items.catalog.fileset, False, decoding, plan.threads, counts)
    if not isinstance(data, Mix):
        return Numbered(sources, [1], len(data), None, plan, decoding)
    if data._key is not None:
        if decoding.transform is None and schemas[0] == (None, None):
            raise ValueError("a batch of raw records cannot hold the Mix's key: give them a schema")
        for source in sources:
            with_key(getattr(source._items, "features", None) or {}, data._key, None)
    return Numbered(sources, data._weights, len(data), data._key, plan, decoding)


def _is_whole_files(data: Source | Mix) -> bool:
    return isinstance(data, Source) and data._is_whole and isinstance(data._items, Records)


def _tolerating(source: Source, on_damage: DamageHandler | None) -> Source:
    items = source._items
    if on_damage is None:
        return source
    if not isinstance(items, Records):
        raise ValueError(f"on_damage cannot leave out items of {source!r}, which are not records")
    records = Records(items.catalog.tolerating(on_damage), items.features, items.sequence_features)
    return Source._of(records, source._description, source._selection)
