"""The settings that decide which records a reader gets, and how far it has come."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import NamedTuple

from tfrio._arguments import int_at_least, positive_int, thread_count
from tfrio._loader.steps import Ending, Steps

# The versions of the order, which are those of the states that brought them.
OLD_ORDER, ORDER = 2, 3

_STAGE = re.compile(r"([1-9]\d*)x([1-9]\d*)([eud])(\d+)")


class Place(NamedTuple):
    epoch: int
    # How many of the epoch's records all ranks together have received.
    records: int = 0
    # With a window, which records those are depends on how they were shared. "32x4e10 16x2e7" is
    # 10 steps with batches of 32 on 4 ranks, and then 7 with batches of 16 on 2.
    stages: str = ""
    # A run keeps the order that it began with, since a mix's epochs carry on from each other.
    order: int = ORDER

    def start_of(self, epoch: int) -> Place:
        return Place(epoch, order=self.order)


class Stage(NamedTuple):
    """A part of an epoch that has one batch size and one number of ranks."""

    steps: Steps
    done: int


class Progress(NamedTuple):
    """An epoch's stages so far, and the steps of the last one that a reader has still to take."""

    start: Place
    stages: list[Stage]
    remaining: range

    @property
    def steps(self) -> Steps:
        return self.stages[-1].steps

    def places(self) -> Iterator[Place]:
        """Yield the place after each remaining step."""
        steps, (epoch, _, _, order) = self.steps, self.start
        earlier = "".join(f"{stage.steps.name}{stage.done} " for stage in self.stages[:-1])
        done = range(self.remaining.start + 1, self.remaining.stop + 1, self.remaining.step)
        stages = map(f"{earlier}{steps.name}%d".__mod__, done)
        # Small batches take only microseconds, so no Python code runs for each.
        fields = zip(repeat(epoch), steps.boundaries(done), stages, repeat(order))
        return map(partial(tuple.__new__, Place), fields)


@dataclass(frozen=True)
class LoaderConfig:
    """One reader's share of the work: of a rank's steps, a worker takes every `workers`-th."""

    batch_size: int
    shuffle: bool
    seed: int
    shuffle_buffer: int | None
    drop_remainder: bool
    shuffle_window: int | None
    even: bool
    stated_threads: int | None
    rank: int = 0
    world_size: int = 1
    worker: int = 0
    workers: int = 1

    def for_rank(self, rank: int, world_size: int) -> LoaderConfig:
        rank, world_size = int_at_least(0, "rank", rank), positive_int("world_size", world_size)
        if rank >= world_size:
            raise ValueError(f"rank must be below world_size={world_size}, not {rank}")
        return replace(self, rank=rank, world_size=world_size)

    @property
    def threads(self) -> int:
        """Those that were stated, or by default this reader's share of the machine's cores."""
        return thread_count(self.stated_threads, ranks=self.world_size, workers=self.workers)

    @property
    def is_elastic(self) -> bool:
        """Whether what remains of an epoch can be cut into other steps than it began with.

        A shuffle buffer's order depends on the steps, and each worker knows only its own place.
        """
        return self.shuffle_buffer is None and self.workers == 1

    def steps(self, records: int, start: int = 0) -> Steps:
        ending = Ending.EVEN if self.even else Ending.UNEVEN
        ending = Ending.DROPPED if self.drop_remainder else ending
        return Steps(start, records, self.batch_size, self.world_size, ending)

    def progress(self, records: int, place: Place) -> Progress:
        """Work out what remains at `place` of an epoch of so many records."""
        stages = [] if self.shuffle_window is None else _parse_stages(place, records)
        steps = self.steps(records, place.records if self.is_elastic else 0)
        if not stages or stages[-1].steps.name != steps.name:
            stages.append(Stage(steps, steps.before(place.records)))
        steps, done = stages[-1]
        first = done + (self.worker - done) % self.workers
        return Progress(place, stages, range(first, steps.count_for(self.rank), self.workers))

    def key(self, *purpose: int) -> int:
        """Return 64 bits that depend on the seed and `purpose` alone, in every release."""
        digest = hashlib.blake2b(repr((self.seed, *purpose)).encode(), digest_size=8).digest()
        return int.from_bytes(digest, "little")


def _parse_stages(place: Place, records: int) -> list[Stage]:
    stages, position = [], 0
    for batch_size, world_size, ending, done in _STAGE.findall(place.stages):
        steps = Steps(position, records, int(batch_size), int(world_size), Ending(ending))
        stages.append(Stage(steps, min(int(done), steps.count)))
        position = steps.boundary(int(done))
    if position != place.records:
        raise ValueError(f"the state's stages come to {position} records, not {place.records}")
    return stages
