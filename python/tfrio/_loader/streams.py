"""Feeding the core with whole files: compressed ones in order, or any through a shuffle buffer."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets
from tfrio._compression import Segment
from tfrio._errors import Damage
from tfrio._index import FileSet, Index, Indexes, Layout, fingerprint
from tfrio._loader.config import LoaderConfig, Place, Progress
from tfrio._loader.recipe import Fetched, FetchedPairs, Read, Row
from tfrio._loader.steps import Steps
from tfrio._storage import FileFingerprint

_STEPS_AT_ONCE = 1024


class StreamReader:
    """Reads files from their start. It needs no index, and counts them only once it must."""

    window = None

    def __init__(
        self, fileset: FileSet, index: Index, threads: int, counts: list[int] | None = None
    ) -> None:
        self._indexes = Indexes.of(fileset.pinned(threads), index)
        self.fileset = fileset = self._indexes.fileset
        self._ends = fileset.map(FileFingerprint.of, fileset.files, threads)
        self.fingerprint = fingerprint(self._ends)
        self.is_compressed = any(map(fileset.compression_of, self._ends))
        self._threads = threads
        self._counts = counts
        self._reported: set[tuple[str, int]] = set()

    def count(self) -> int:
        return sum(self._file_counts())

    def size_in_place(self, config: LoaderConfig) -> None:
        """Nothing is read in place, as a `TableReader` may."""

    def fetch(
        self, config: LoaderConfig, first: Place, later: Iterable[Place], read: Read
    ) -> FetchedPairs:
        """Yield the batches from `first` on, and then those of the `later` epochs."""
        numbers = {str(file): number for number, file in enumerate(self.fileset.files)}

        def rows(fetched: Fetched) -> list[Row]:
            found = zip(fetched.batch.tolist(), *fetched.origins, strict=True)
            return [
                (0, 0, numbers[path], record, payload, path, offset)
                for payload, path, record, offset in found
            ]

        for start in itertools.chain([first], later):
            place = start
            places, feed = self._epoch(config, start)
            with closing(read(feed)) as batches:
                for batch, kept, origins in batches:
                    place = next(places, None) or place._replace(records=place.records + len(kept))
                    yield (batch, kept, origins), (0, place, rows)
            if not place.records:
                return

    def _epoch(self, config: LoaderConfig, start: Place) -> tuple[Iterator[Place], _core.Feed]:
        """Return the place after each batch, if the files had to be counted, and the feed."""
        order = self._file_order(config, start.epoch)
        handler = None if self.fileset.on_damage is None else self._report_if_new
        feed = partial(
            _core.stream_feed,
            options=replace(self.fileset, on_damage=handler).options(),
            shuffle_buffer=config.shuffle_buffer or 0,
            seed=config.key(start.epoch, config.rank, config.worker),
        )
        if not start.records and not self._needs_count(config):
            segments = self._open(order, config.threads)
            batch_size, drop_remainder = config.batch_size, config.drop_remainder
            return iter(()), feed(segments, batch_size=batch_size, drop_remainder=drop_remainder)
        progress = config.progress(self.count(), start)
        span, schedule = _schedule(config, progress, self.count())
        parts = self._segments(order, span, config.threads)
        return progress.places(), feed(parts, schedule=schedule)

    def _needs_count(self, config: LoaderConfig) -> bool:
        """Tell whether a whole epoch can only be cut into batches by knowing its length."""
        return (
            config.world_size * config.workers > 1
            or self.fileset.on_damage is not None
            # The records to drop must be the same whether or not the epoch is resumed.
            or (config.drop_remainder and config.shuffle_buffer is not None)
        )

    def _file_order(self, config: LoaderConfig, epoch: int) -> list[int]:
        order = np.arange(len(self._ends), dtype=np.int64)
        if config.shuffle:
            order = _core.permute(order, len(order), config.key(epoch))
        return list(map(int, order))

    def _open(self, numbers: Iterable[int], threads: int) -> Generator[Segment, None, None]:
        files = tuple(self.fileset.files[number] for number in numbers)
        return self.fileset.only(files).segments(threads)

    def _segments(self, order: Iterable[int], span: range, threads: int) -> Iterator[Segment]:
        """Yield the parts of the files that hold `span`, counting records through `order`."""
        counts, first = self._file_counts(), 0
        parts: dict[int, range] = {}
        for number in order:
            if part := range(max(span.start - first, 0), min(span.stop - first, counts[number])):
                parts[number] = part
            first += counts[number]
        with closing(self._open(parts, threads)) as segments:
            for segment, (number, part) in zip(segments, parts.items(), strict=True):
                takes_last = part.stop == counts[number]
                yield segment._replace(skip=part.start, take=len(part), takes_last=takes_last)

    def _file_counts(self) -> list[int]:
        if self._counts is None:
            # A folder gets the index of each file that has none.
            layouts = self._indexes.layouts(self._threads) if self._indexes.folder else None
            count = partial(self._count_file, layouts)
            results = self.fileset.map(count, range(len(self._ends)), self._threads)
            # No reader would meet damage that follows a file's last record, so it is told here.
            for _, found in results:
                for damage in found:
                    self._report_if_new(damage)
            self._counts = [count for count, _ in results]
        return self._counts

    def _count_file(self, layouts: list[Layout] | None, number: int) -> tuple[int, list[Damage]]:
        file, found = self.fileset.files[number], list[Damage]()
        layout = layouts[number] if layouts else self._indexes.stored(file, self._ends[number])
        alone = self.fileset.only([file])
        if alone.on_damage is not None:
            # Only sound records count, and an index cannot tell which those are.
            return replace(alone, on_damage=found.append).count(), found
        if layout is not None:
            return len(layout.offsets) - 1, found
        # Payloads are checked when they are read.
        return replace(alone, check_crc=False).count(), found

    def _report_if_new(self, damage: Damage) -> None:
        place = damage.path, damage.start
        if self.fileset.on_damage is not None and place not in self._reported:
            self.fileset.on_damage(damage)
            self._reported.add(place)


def _schedule(
    config: LoaderConfig, progress: Progress, count: int
) -> tuple[range, Iterator[Offsets]]:
    """Return the records to read, counted through the files, and how to cut them into batches."""
    steps, remaining = progress.steps, progress.remaining
    if not remaining:
        return range(0), iter(())
    own = (
        steps.batches(remaining[first : first + _STEPS_AT_ONCE], config.rank)
        for first in range(0, len(remaining), _STEPS_AT_ONCE)
    )
    if config.shuffle_buffer is None:
        starts, _ = steps.batches(remaining[:1], config.rank)
        return range(int(starts[0]), count), _passing_over_gaps(own, int(starts[0]))
    span = _own_span(config, steps)
    # The buffer's content is not in the state, so it is rebuilt by drawing again.
    drawn = len(span) - steps.records(remaining)[config.rank]
    return span, itertools.chain([np.array([-drawn])], (sizes for _, sizes in own))


def _own_span(config: LoaderConfig, steps: Steps) -> range:
    """Return the run of records that is one reader's alone: ranks in turn, then their workers."""
    every_step = range(steps.count)
    *earlier_workers, own = (
        int(steps.records(every_step[worker :: config.workers])[config.rank])
        for worker in range(config.worker + 1)
    )
    first = int(steps.records(every_step)[: config.rank].sum()) + sum(earlier_workers)
    return range(first, first + own)


def _passing_over_gaps(
    batches: Iterable[tuple[Offsets, Offsets]], position: int
) -> Iterator[Offsets]:
    """Yield a schedule, in which n > 0 is a batch of n records and n < 0 passes over -n."""
    for starts, sizes in batches:
        ends = starts + sizes
        yield np.column_stack([np.append(position, ends[:-1]) - starts, sizes]).ravel()
        position = ends[-1]
