"""Which rank this process is."""

from __future__ import annotations

from typing import NamedTuple

import torch

from tfrio._internal import Plan


class Ranks(NamedTuple):
    """A plan whose rank is either given, or that of `torch.distributed`."""

    given: Plan
    follows_group: bool

    @classmethod
    def of(cls, plan: Plan, rank: int | None, world_size: int | None) -> Ranks:
        if rank is None and world_size is None:
            return cls(plan, True)
        if rank is None or world_size is None:
            raise ValueError("give both rank and world_size, or neither for torch.distributed's")
        return cls(plan.for_rank(rank, world_size), False)

    def plan(self) -> Plan:
        """Ask for the rank each time, since a trainer may make the process group late."""
        group = torch.distributed
        if self.follows_group and group.is_available() and group.is_initialized():
            return self.given.for_rank(group.get_rank(), group.get_world_size())
        return self.given
