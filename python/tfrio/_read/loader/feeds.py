"""The two ways to get an epoch's records: each by its offset, or streaming past."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from tfrio import _core
from tfrio._arguments import read_options
from tfrio._arrays.columns import Offsets
from tfrio._errors import Damage, DamageHandler
from tfrio._files.index import find_offsets, index_beside
from tfrio._files.paths import File
from tfrio._files.segments import Segment, open_segments
from tfrio._read.loader.plan import Plan
from tfrio._read.loader.steps import Steps
from tfrio._read.table import in_parallel, open_table

if TYPE_CHECKING:
    from tfrio._files.compression import Options


@dataclass(frozen=True)
class Checks:
    """What `ReadOptions` holds, in a form that can be pickled."""

    check_crc: bool
    max_record_size: int
    on_damage: DamageHandler | None

    def options(self) -> _core.ReadOptions:
        return read_options(self.check_crc, self.max_record_size, self.on_damage)


class RandomAccess:
    """Uncompressed files, of which a reader touches only its own records."""

    def __init__(self, files: Sequence[File], checks: Checks, threads: int) -> None:
        def locate(file: File) -> Offsets:
            return find_offsets(
                file,
                index_beside(file),
                check_crc=checks.check_crc,
                max_record_size=checks.max_record_size,
                recover=checks.on_damage is not None,
            )

        self._checks = checks
        self._files = files
        self._offsets = in_parallel(locate, files, threads)

    def count(self) -> int:
        return sum(len(offsets) - 1 for offsets in self._offsets)

    def feed(self, plan: Plan, epoch: int, steps: Steps, remaining: range) -> _core.Feed:
        count, key = self.count(), plan.key(epoch)

        def indices() -> Iterator[tuple[Offsets, Offsets]]:
            for starts, sizes in steps.blocks(remaining, plan.rank):
                positions = np.arange(sizes.sum(), dtype=np.int64)
                positions += np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
                yield _core.permute(positions, count, key) if plan.shuffle else positions, sizes

        # Each iteration has its own table, so that its files are closed when it ends.
        table = open_table(self._files, self._offsets)
        return _core.table_feed(self._checks.options(), ((table, *pair) for pair in indices()))


class Streams:
    """Files that are read from their start. They are counted only once that is needed."""

    def __init__(
        self, files: Sequence[File], compressions: Sequence[Options], checks: Checks, threads: int
    ) -> None:
        self._files = files
        self._compressions = compressions
        self._checks = checks
        self._threads = threads
        self._counts: list[int] | None = None
        self._reported: set[tuple[str, int]] = set()

    def count(self) -> int:
        return sum(self._file_counts())

    def needs_count(self, plan: Plan) -> bool:
        """Tell whether a whole epoch can only be cut into batches by knowing its length."""
        return (
            plan.world_size * plan.workers > 1
            or self._checks.on_damage is not None
            # The records to drop must be the same whether or not the epoch is resumed.
            or (plan.drop_remainder and plan.shuffle_buffer is not None)
        )

    def uncounted_feed(self, plan: Plan, epoch: int) -> _core.Feed:
        """Give what `feed` gives for a whole epoch, if not `needs_count`."""
        order = self._file_order(plan, epoch)
        return _core.stream_feed(
            (segment for number in order for segment in self._open(number)),
            self._checks.options(),
            batch_size=plan.batch_size,
            drop_remainder=plan.drop_remainder,
            shuffle_buffer=plan.shuffle_buffer or 0,
            seed=plan.key(epoch, plan.rank, plan.worker),
        )

    def feed(self, plan: Plan, epoch: int, steps: Steps, remaining: range) -> _core.Feed:
        blocks = steps.blocks(remaining, plan.rank)
        if plan.shuffle_buffer is None:
            span = range(steps.batch(remaining.start, plan.rank).start, self.count())
            schedule = _passing_over_gaps(blocks, span.start)
        else:
            span = _own_span(plan, steps)
            # The buffer's content is not in the state, so it is rebuilt by drawing again.
            schedule = _passing_over_first(blocks, len(span) - steps.records(remaining, plan.rank))
        handler = None if self._checks.on_damage is None else self._report_if_new
        return _core.stream_feed(
            self._segments(self._file_order(plan, epoch), span),
            replace(self._checks, on_damage=handler).options(),
            schedule=schedule,
            shuffle_buffer=plan.shuffle_buffer or 0,
            seed=plan.key(epoch, plan.rank, plan.worker),
        )

    def _file_order(self, plan: Plan, epoch: int) -> list[int]:
        order = np.arange(len(self._files), dtype=np.int64)
        if plan.shuffle:
            order = _core.permute(order, len(order), plan.key(epoch))
        return list(map(int, order))

    def _open(self, number: int) -> Generator[Segment, None, None]:
        return open_segments([self._files[number]], self._compressions[number])

    def _segments(self, order: Iterable[int], span: range) -> Iterator[Segment]:
        """Yield the parts of the files that hold `span`, counting records through `order`."""
        counts = self._file_counts()
        first = 0
        for number in order:
            skip = max(span.start - first, 0)
            take = min(span.stop - first, counts[number]) - skip
            first += counts[number]
            if take > 0:
                for segment in self._open(number):
                    yield segment._replace(
                        skip=skip, take=take, takes_last=skip + take == counts[number]
                    )

    def _file_counts(self) -> list[int]:
        if self._counts is None:
            results = in_parallel(self._count_file, range(len(self._files)), self._threads)
            # No reader would meet damage that follows a file's last record, so it is told here.
            for _, found in results:
                for damage in found:
                    self._report_if_new(damage)
            self._counts = [count for count, _ in results]
        return self._counts

    def _count_file(self, number: int) -> tuple[int, list[Damage]]:
        file = self._files[number]
        found: list[Damage] = []
        if self._checks.on_damage is not None:
            checks = replace(self._checks, on_damage=found.append)
        elif not self._compressions[number] and (index := index_beside(file)) is not None:
            return len(find_offsets(file, index)) - 1, found
        else:
            # Payloads are checked when they are read.
            checks = replace(self._checks, check_crc=False)
        with closing(self._open(number)) as segments:
            return _core.count_records(segments, checks.options()), found

    def _report_if_new(self, damage: Damage) -> None:
        place = damage.path, damage.start
        if self._checks.on_damage is not None and place not in self._reported:
            self._checks.on_damage(damage)
            self._reported.add(place)


def _own_span(plan: Plan, steps: Steps) -> range:
    """Return the run of records that is one reader's alone: ranks in turn, then their workers."""
    every_step = range(steps.count)
    earlier_ranks = sum(steps.records(every_step, rank) for rank in range(plan.rank))
    *earlier_workers, own = (
        steps.records(every_step[worker :: plan.workers], plan.rank)
        for worker in range(plan.worker + 1)
    )
    first = earlier_ranks + sum(earlier_workers)
    return range(first, first + own)


# In a schedule, n > 0 is a batch of n records and n < 0 passes over -n.


def _passing_over_gaps(
    blocks: Iterable[tuple[Offsets, Offsets]], position: int
) -> Iterator[Offsets]:
    for starts, sizes in blocks:
        ends = starts + sizes
        gaps = starts - np.append(position, ends[:-1])
        schedule = np.column_stack([-gaps, sizes]).ravel()
        yield schedule[schedule != 0]
        position = ends[-1]


def _passing_over_first(
    blocks: Iterable[tuple[Offsets, Offsets]], records: int
) -> Iterator[Offsets]:
    if records:
        yield np.array([-records], np.int64)
    for _, sizes in blocks:
        yield sizes
