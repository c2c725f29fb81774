"""A data set that is open for reading epochs. `Loader` and the PyTorch dataset are faces of it."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from tfrio._arguments import int_at_least, thread_count
from tfrio._files.paths import Paths, resolve
from tfrio._files.segments import compression_of
from tfrio._pool import run_pipeline
from tfrio._read.loader.feeds import Checks, RandomAccess, Streams
from tfrio._read.loader.plan import Place, Plan
from tfrio._read.table import fingerprint, in_parallel, rereadable
from tfrio._schema.compiler import Features, compile_schema

if TYPE_CHECKING:
    from tfrio._files.compression import Options


class Epochs:
    """It keeps no place of its own, so any number of readers may use it."""

    def __init__(
        self,
        paths: Paths,
        plan: Plan,
        checks: Checks,
        *,
        features: Features | None,
        sequence_features: Features | None,
        threads: int | None,
        prefetch: int,
        compression_type: Options,
        storage_options: Mapping[str, Any] | None,
    ) -> None:
        self._features = None if features is None else dict(features)
        self._sequence_features = None if sequence_features is None else dict(sequence_features)
        self._prefetch = int_at_least(0, "prefetch", prefetch)
        # Wrong arguments are to show before the scan, which may be long.
        compile_schema(features, sequence_features)
        checks.options()
        threads = thread_count(threads)

        files = rereadable(resolve(paths, storage_options))
        kinds = in_parallel(lambda file: compression_of(file, compression_type), files, threads)
        compressed = [file.name for file, kind in zip(files, kinds, strict=True) if kind]
        self._data: RandomAccess | Streams
        if plan.shuffle_buffer is None and not compressed:
            self._data = RandomAccess(files, checks, threads)
        elif plan.shuffle_buffer is None and plan.shuffle:
            raise ValueError(
                f"shuffle=True reads records at random, and {compressed[0]} is compressed. Pass "
                "shuffle_buffer=N to shuffle while reading in order, or write it uncompressed"
            )
        else:
            self._data = Streams(files, kinds, checks, threads)
        self.fingerprint = fingerprint(files, threads)

    def length(self, plan: Plan) -> int:
        """Count the batches that a rank gets in a whole epoch."""
        return plan.steps(self._data.count()).count

    def batches(
        self, plan: Plan, place: Place, threads: int
    ) -> Generator[tuple[Any, Place], None, None]:
        """Yield a reader's batches from `place` on, each with the place that follows it."""
        data, (epoch, received) = self._data, place
        schema = compile_schema(self._features, self._sequence_features)
        if isinstance(data, Streams) and not received and not data.needs_count(plan):
            uncounted = run_pipeline(
                data.uncounted_feed(plan, epoch), schema, threads, self._prefetch
            )
            with closing(uncounted):
                for number, batch in enumerate(uncounted, 1):
                    # A short last batch puts this past the end, which resumes as the end.
                    yield batch, Place(epoch, number * plan.batch_size)
            return

        steps, remaining = plan.remaining(data.count(), received)
        if not remaining:
            return
        batches = run_pipeline(
            data.feed(plan, epoch, steps, remaining), schema, threads, self._prefetch
        )
        with closing(batches):
            for step in remaining:
                # Files end early only under on_damage. Empty batches then keep the ranks in step.
                batch = next(batches, None)
                if batch is None:
                    batch = schema.parse([])
                yield batch, Place(epoch, steps.boundary(step + 1))
            # No batch is left, but an error may be: a file with more records than were counted.
            next(batches, None)
