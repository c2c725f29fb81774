"""What makes batches of records, whichever way they were read."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._errors import DamageHandler
from tfrio._pool import run_pipeline
from tfrio._read.loader.plan import Plan
from tfrio._read.loader.transform import Row, Transform, transformed_batches
from tfrio._schema.compiler import compile_schema
from tfrio._schema.nesting import Features


@dataclass(frozen=True)
class Decoding:
    features: Features | None
    sequence_features: Features | None
    transform: Transform | None
    prefetch: int
    on_damage: DamageHandler | None

    def schema(self, *, single: bool = False) -> _core.Schema | None:
        if self.features is None and self.sequence_features is None:
            return None
        return compile_schema(self.features, self.sequence_features, single=single)

    def by_batch(
        self, feed: _core.Feed, threads: int, *, locates: bool = False
    ) -> Generator[Any, None, None]:
        """Decode in the core, as `run_pipeline` does."""
        return run_pipeline(feed, self.schema(), threads, self.prefetch, locates=locates)

    def empty_batch(self) -> Any:
        schema = self.schema()
        return np.empty(0, object) if schema is None else schema.parse([])

    def by_record(
        self, batches: Generator[list[Row], None, None], plan: Plan, epoch: int, threads: int
    ) -> Generator[Any, None, None]:
        return transformed_batches(
            batches,
            self.transform,
            plan.key(epoch),
            self.on_damage,
            threads,
            self.prefetch,
            plan.batch_size,
        )
