"""Epochs over files read from their start: compressed ones in order, or any through a buffer."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets
from tfrio._compression import Segment
from tfrio._errors import Damage
from tfrio._index import FileSet, Index, Indexes, fingerprint
from tfrio._loader.decoding import Decoding
from tfrio._loader.plan import Plan, Progress
from tfrio._loader.steps import Steps
from tfrio._loader.transform import Example, Unread, transformed_batches
from tfrio._pool import run_pipeline
from tfrio._read import decode
from tfrio._storage import FileFingerprint

_STEPS_AT_ONCE = 1024


class Streams:
    """The files are counted only once that is needed."""

    window = None

    def __init__(
        self,
        fileset: FileSet,
        index: Index,
        decoding: Decoding,
        threads: int,
        counts: list[int] | None = None,
    ) -> None:
        self.fileset = fileset = fileset.pinned(threads)
        self._ends = fileset.map(FileFingerprint.of, fileset.files, threads)
        self.fingerprint = fingerprint(self._ends)
        self.is_compressed = any(map(fileset.compression_of, self._ends))
        self._indexes = Indexes.of(fileset, index)
        self._decoding, self._threads = decoding, threads
        self._counts = counts
        self._reported: set[tuple[str, int]] = set()

    def count(self) -> int:
        return sum(self._file_counts())

    def needs_count(self, plan: Plan) -> bool:
        """Tell whether a whole epoch can only be cut into batches by knowing its length."""
        return (
            plan.world_size * plan.workers > 1
            or self.fileset.on_damage is not None
            # The records to drop must be the same whether or not the epoch is resumed.
            or (plan.drop_remainder and plan.shuffle_buffer is not None)
        )

    def uncounted_batches(self, plan: Plan, epoch: int) -> Generator[Any, None, None]:
        """Give what `batches` gives for a whole epoch, if not `needs_count`."""
        segments = self._open(self._file_order(plan, epoch), plan.threads)
        cutting = {"batch_size": plan.batch_size, "drop_remainder": plan.drop_remainder}
        return self._decode(segments, cutting, plan, epoch)

    def batches(self, plan: Plan, progress: Progress) -> Generator[Any, None, None]:
        steps, remaining = progress.steps, progress.remaining
        own = (
            steps.batches(remaining[first : first + _STEPS_AT_ONCE], plan.rank)
            for first in range(0, len(remaining), _STEPS_AT_ONCE)
        )
        if plan.shuffle_buffer is None:
            starts, _ = steps.batches(remaining[:1], plan.rank)
            span = range(int(starts[0]), self.count())
            schedule = _passing_over_gaps(own, span.start)
        else:
            span = _own_span(plan, steps)
            # The buffer's content is not in the state, so it is rebuilt by drawing again.
            drawn = len(span) - steps.records(remaining)[plan.rank]
            schedule = itertools.chain([np.array([-drawn])], (sizes for _, sizes in own))
        segments = self._segments(self._file_order(plan, progress.epoch), span, plan.threads)
        cutting = {"schedule": schedule}
        return self._decode(segments, cutting, plan, progress.epoch, len(remaining))

    def _decode(
        self,
        segments: Iterator[Segment],
        cutting: dict[str, Any],
        plan: Plan,
        epoch: int,
        least: int = 0,
    ) -> Generator[Any, None, None]:
        """Files end early only under on_damage. Empty batches then make up `least` of them."""
        handler = None if self.fileset.on_damage is None else self._report_if_new
        feed = _core.stream_feed(
            segments,
            replace(self.fileset, on_damage=handler).options(),
            shuffle_buffer=plan.shuffle_buffer or 0,
            seed=plan.key(epoch, plan.rank, plan.worker),
            **cutting,
        )
        decoding = self._decoding
        if decoding.transform is None:
            return _padded(decoding.by_batch(feed, plan.threads), least, decoding.empty_batch)
        located = _padded(run_pipeline(feed, None, 1, locates=True), least, lambda: ([], [], []))
        return transformed_batches(self._unread(located), decoding, plan, epoch)

    def _unread(self, batches: Generator[Any, None, None]) -> Generator[Unread, None, None]:
        schema = self._decoding.schema(single=True)
        numbers = {str(file): number for number, file in enumerate(self.fileset.files)}

        def read(batch: tuple[Any, ...], rows: slice) -> Iterator[Example]:
            for payload, path, record in zip(*(column[rows] for column in batch), strict=True):
                value = decode(schema, payload, path, int(record))
                yield Example(value, path, record, (0, 0, numbers[path], int(record)))

        with closing(batches):
            for batch in batches:
                yield Unread(len(batch[0]), partial(read, batch))

    def _file_order(self, plan: Plan, epoch: int) -> list[int]:
        order = np.arange(len(self._ends), dtype=np.int64)
        if plan.shuffle:
            order = _core.permute(order, len(order), plan.key(epoch))
        return list(map(int, order))

    def _open(self, numbers: Iterable[int], threads: int) -> Generator[Segment, None, None]:
        files = tuple(self.fileset.files[number] for number in numbers)
        return replace(self.fileset, files=files).segments(threads)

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
            results = self.fileset.map(self._count_file, range(len(self._ends)), self._threads)
            # No reader would meet damage that follows a file's last record, so it is told here.
            for _, found in results:
                for damage in found:
                    self._report_if_new(damage)
            self._counts = [count for count, _ in results]
        return self._counts

    def _count_file(self, number: int) -> tuple[int, list[Damage]]:
        file, found = self.fileset.files[number], list[Damage]()
        indexes, alone = self._indexes, replace(self.fileset, files=(file,))
        layout = (
            indexes.layout(file) if indexes.folder else indexes.stored(file, self._ends[number])
        )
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


def _own_span(plan: Plan, steps: Steps) -> range:
    """Return the run of records that is one reader's alone: ranks in turn, then their workers."""
    every_step = range(steps.count)
    *earlier_workers, own = (
        int(steps.records(every_step[worker :: plan.workers])[plan.rank])
        for worker in range(plan.worker + 1)
    )
    first = int(steps.records(every_step)[: plan.rank].sum()) + sum(earlier_workers)
    return range(first, first + own)


def _passing_over_gaps(
    batches: Iterable[tuple[Offsets, Offsets]], position: int
) -> Iterator[Offsets]:
    """Yield a schedule, in which n > 0 is a batch of n records and n < 0 passes over -n."""
    for starts, sizes in batches:
        ends = starts + sizes
        yield np.column_stack([np.append(position, ends[:-1]) - starts, sizes]).ravel()
        position = ends[-1]


def _padded(
    batches: Generator[Any, None, None], least: int, empty: Callable[[], Any]
) -> Generator[Any, None, None]:
    with closing(batches):
        for batch in batches:
            least -= 1
            yield batch
    for _ in range(least):
        yield empty()
