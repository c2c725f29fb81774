"""What makes batches of records, whichever way they were read."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._errors import DamageHandler
from tfrio._pool import run_pipeline
from tfrio._read.items import optional_schema
from tfrio._read.loader.plan import Plan
from tfrio._read.loader.transform import Transform, Unread, transformed_batches
from tfrio._schema.compiler import has_images
from tfrio._schema.nesting import Features


@dataclass(frozen=True)
class Decoding:
    features: Features | None
    sequence_features: Features | None
    transform: Transform | None
    prefetch: int
    on_damage: DamageHandler | None

    def schema(self, threads: int = 1, *, single: bool = False) -> _core.Schema | None:
        return optional_schema(
            self.features, self.sequence_features, single=single, threads=threads
        )

    def by_batch(
        self, feed: _core.Feed, threads: int, *, locates: bool = False
    ) -> Generator[Any, None, None]:
        """Decode in the core, as `run_pipeline` does."""
        schema = self.schema(threads)
        if has_images(self.features, self.sequence_features):
            # The schema spreads one batch over the threads. With a batch for each thread, the
            # first would be late and the others would pile up.
            threads = min(threads, 2)
        return run_pipeline(feed, schema, threads, self.prefetch, locates=locates)

    def empty_batch(self) -> Any:
        schema = self.schema()
        return np.empty(0, object) if schema is None else schema.parse([])

    def by_record(
        self, batches: Generator[Unread, None, None], plan: Plan, epoch: int, threads: int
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
