"""The settings that decide which records a reader gets, and the state that saves its place."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tfrio._arguments import int_at_least, positive_int
from tfrio._read.loader.steps import Steps

_STATE_VERSION = 1


class Place(NamedTuple):
    epoch: int
    # How many of the epoch's records all ranks together have received.
    records: int = 0


@dataclass(frozen=True)
class Plan:
    """One reader's share of the work: of a rank's steps, a worker takes every `workers`-th."""

    batch_size: int
    shuffle: bool
    seed: int
    shuffle_buffer: int | None
    drop_remainder: bool
    rank: int = 0
    world_size: int = 1
    worker: int = 0
    workers: int = 1

    def for_rank(self, rank: int, world_size: int) -> Plan:
        rank, world_size = int_at_least(0, "rank", rank), positive_int("world_size", world_size)
        if rank >= world_size:
            raise ValueError(f"rank must be below world_size={world_size}, not {rank}")
        return replace(self, rank=rank, world_size=world_size)

    @property
    def is_elastic(self) -> bool:
        """Whether what remains of an epoch can be cut into other steps than it began with.

        A shuffle buffer's order depends on the steps, and each worker knows only its own place.
        """
        return self.shuffle_buffer is None and self.workers == 1

    def steps(self, records: int, start: int = 0) -> Steps:
        return Steps(start, records, self.batch_size, self.world_size, self.drop_remainder)

    def remaining(self, records: int, received: int) -> tuple[Steps, range]:
        """Return the epoch's steps, and those of them that this reader has still to take."""
        received = min(received, records)
        steps = self.steps(records, received if self.is_elastic else 0)
        done = steps.before(received)
        return steps, range(done + (self.worker - done) % self.workers, steps.count, self.workers)

    def key(self, *purpose: int) -> int:
        """Return 64 bits that depend on the seed and `purpose` alone, in every release."""
        digest = hashlib.blake2b(repr((self.seed, *purpose)).encode(), digest_size=8).digest()
        return int.from_bytes(digest, "little")

    def save(self, place: Place, data: str) -> dict[str, Any]:
        return {"version": _STATE_VERSION, "data": data, **place._asdict(), **self._fixed()}

    def restore(self, state: Mapping[str, Any], data: str) -> Place:
        """Return the place in `state`, or refuse it if it means something else to this reader."""
        if not isinstance(state, Mapping):
            raise TypeError(f"state must be a dict from state_dict, not {type(state).__name__}")
        if (version := state.get("version")) != _STATE_VERSION:
            raise ValueError(
                f"expected a loader's state of version {_STATE_VERSION}, not {version}"
            )
        if state.get("data") != data:
            raise ValueError("the state is from other data: the files or their order have changed")
        for name, value in self._fixed().items():
            if (saved := state.get(name, "another")) != value:
                raise ValueError(f"the state cannot resume with {name}={value}: it has {saved}")
        if missing := [name for name in Place._fields if name not in state]:
            raise ValueError(f"the state lacks {missing[0]!r}")
        return Place(*(int_at_least(0, name, state[name]) for name in Place._fields))

    def _fixed(self) -> dict[str, Any]:
        """Return the settings that must stay the same for a place to keep its meaning."""
        names = ["shuffle_buffer", "shuffle", "workers", "worker"]
        if self.shuffle:
            names += ["seed"]
        if not self.is_elastic:
            names += ["batch_size", "world_size", "drop_remainder"]
        return {name: getattr(self, name) for name in names}


def checked_plan(
    batch_size: int, shuffle: bool, seed: int, shuffle_buffer: int | None, drop_remainder: bool
) -> Plan:
    if not hasattr(seed, "__index__"):
        raise TypeError(f"seed must be an integer, the same on every rank, not {seed!r}")
    return Plan(
        positive_int("batch_size", batch_size),
        bool(shuffle) or shuffle_buffer is not None,
        int(operator.index(seed)),
        None if shuffle_buffer is None else positive_int("shuffle_buffer", shuffle_buffer),
        bool(drop_remainder),
    )
