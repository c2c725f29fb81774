"""A data set that is open for reading epochs. `Loader` and the PyTorch classes are built on it."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, int_at_least
from tfrio._errors import DamageHandler
from tfrio._files.catalog import Catalog
from tfrio._files.compression import Options
from tfrio._files.fileset import FileSet
from tfrio._files.index import Index
from tfrio._files.paths import Paths
from tfrio._read.items import Records
from tfrio._read.loader import state as states
from tfrio._read.loader.decoding import Decoding
from tfrio._read.loader.mix import Mix
from tfrio._read.loader.numbered import Numbered, with_key
from tfrio._read.loader.plan import Place, Plan
from tfrio._read.loader.streams import Streams
from tfrio._read.loader.transform import Transform
from tfrio._read.source import Source
from tfrio._schema.nesting import Features, copy_schema


class Epochs:
    """The epochs of a data set. It holds no place in them, so readers may share it or pickle it.

    The arguments are those of `Loader`. Later plans may differ from `plan` in rank and worker.
    """

    def __init__(
        self,
        data: Paths | Source | Mix,
        plan: Plan,
        *,
        features: Features | None = None,
        sequence_features: Features | None = None,
        transform: Transform | None = None,
        index: Index = None,
        threads: int | None = None,
        prefetch: int = 2,
        compression_type: Options = None,
        storage_options: Mapping[str, Any] | None = None,
        check_crc: bool = True,
        max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
        on_damage: DamageHandler | None = None,
    ) -> None:
        for name, function in (("transform", transform), ("on_damage", on_damage)):
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function, not {function!r}")
        decoding = Decoding(
            copy_schema(features),
            copy_schema(sequence_features),
            transform,
            int_at_least(0, "prefetch", prefetch),
            on_damage,
        )
        threads = plan.threads(threads)
        self._data: Numbered | Streams
        if isinstance(data, Source | Mix):
            about_files = {
                "features": features is not None,
                "sequence_features": sequence_features is not None,
                "index": index is not None,
                "compression_type": compression_type is not None,
                "storage_options": storage_options is not None,
                "check_crc": not check_crc,
                "max_record_size": max_record_size != DEFAULT_MAX_RECORD_SIZE,
            }
            if given := [name for name, is_given in about_files.items() if is_given]:
                raise TypeError(f"a Source has its own settings: leave out {given[0]}")
            self._data = _open_sources(data, plan, decoding, threads)
            self._fingerprint = data._fingerprint
            self._is_whole_files = _is_whole_files(data)
            return
        # A wrong schema is to show before the scan, which may be long.
        decoding.schema()
        files = FileSet.of(
            data, compression_type, storage_options, check_crc, max_record_size, on_damage
        )
        self._data, self._fingerprint = _open_files(files, index, plan, decoding, threads)
        self._is_whole_files = True

    def length(self, plan: Plan) -> int:
        """Count the batches that a rank gets in a whole epoch."""
        return plan.steps(self._data.count()).count_for(plan.rank)

    def batches(
        self, plan: Plan, place: Place, threads: int
    ) -> Generator[tuple[Any, Place], None, None]:
        """Yield a reader's batches from `place` on, each with the place that follows it."""
        data, plan = self._data, self._with_window(plan)
        places: Iterator[Place]
        if isinstance(data, Streams) and not place.records and not data.needs_count(plan):
            batches = data.uncounted_batches(plan, place.epoch, threads)
            # A short last batch puts this past the end, which resumes as the end.
            places = (Place(place.epoch, n * plan.batch_size) for n in itertools.count(1))
        else:
            progress = plan.progress(data.count(), place)
            if not progress.remaining:
                return
            batches, places = data.batches(plan, progress, threads), progress.places()
        with closing(batches):
            yield from zip(batches, places, strict=False)

    def is_finished(self, plan: Plan, place: Place) -> bool:
        """Tell whether a reader has no batch left at `place`."""
        return not self._with_window(plan).progress(self._data.count(), place).remaining

    def save(self, plan: Plan, place: Place) -> dict[str, Any]:
        return states.save(self._with_window(plan), place, self._fingerprint, self._is_whole_files)

    def restore(self, plan: Plan, state: Mapping[str, Any]) -> Place:
        """Return the place in `state`, or refuse it if it means something else to this reader."""
        return states.restore(state, self.save(plan, Place(0)))

    def _with_window(self, plan: Plan) -> Plan:
        return replace(plan, shuffle_window=self._data.window)


def _open_files(
    files: FileSet, index: Index, plan: Plan, decoding: Decoding, threads: int
) -> tuple[Numbered | Streams, str]:
    if plan.shuffle_buffer is not None or not plan.shuffle:
        streams = Streams(files, index, decoding, threads)
        if plan.shuffle_buffer is not None or streams.is_compressed:
            return streams, streams.fingerprint
        files = streams.fileset
    records = Records(Catalog(files, index, threads), decoding.features, decoding.sequence_features)
    source = Source._of(records, "")
    return Numbered([source], [1], len(source), None, plan, decoding), records.fingerprint


def _open_sources(
    data: Source | Mix, plan: Plan, decoding: Decoding, threads: int
) -> Numbered | Streams:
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
        return Streams(items.catalog.fileset, False, decoding, threads, counts)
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
