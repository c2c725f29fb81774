"""What makes batches of records, whichever way they were read."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._errors import DamageHandler
from tfrio._pool import run_pipeline
from tfrio._read import optional_schema
from tfrio._schema import Features, has_images


@dataclass(frozen=True)
class Decoding:
    features: Features | None
    sequence_features: Features | None
    transform: Callable[[Any, Any], Any] | None
    prefetch: int
    on_damage: DamageHandler | None

    def __post_init__(self) -> None:
        for name, function in (("transform", self.transform), ("on_damage", self.on_damage)):
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function, not {function!r}")
        # A wrong schema is to show before the scan, which may be long.
        self.schema()

    def schema(self, threads: int = 1, *, single: bool = False) -> _core.Schema | None:
        return optional_schema(
            self.features, self.sequence_features, single=single, threads=threads
        )

    def by_batch(self, feed: _core.Feed, threads: int) -> Generator[Any, None, None]:
        """Decode in the core, as `run_pipeline` does."""
        schema = self.schema(threads)
        if has_images(self.features, self.sequence_features):
            # The schema spreads one batch over the threads. With a batch for each thread, the
            # first would be late and the others would pile up.
            threads = min(threads, 2)
        return run_pipeline(feed, schema, threads, self.prefetch)

    def empty_batch(self) -> Any:
        schema = self.schema()
        return np.empty(0, object) if schema is None else schema.parse([])
