"""Reading the user's own files, by an inferred schema."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.jobs import ONE, TENSORFLOW, TWO
from benchmarks.processes import PeerError
from benchmarks.results import Table
from tfrio._compression import compression_of
from tfrio._storage import resolve

TITLE, UNIT = "Reading your files", "thousands of records a second"

_BATCH_SIZE = 64
# For each feature, its dtype and its shape, or None if its length varies.
Forms = dict[str, tuple[str, "list[int] | None"]]


@dataclass(frozen=True)
class Sample:
    """The first batches of some files. Every side reads the same ones."""

    paths: Sequence[str]
    compression: str
    context: Forms
    feature_lists: Forms
    batches: int | None = None
    records: int = 0

    def schemas(self, api: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """Write the context and the feature lists with the classes of `tf.io` or `tfrio`."""

        def schema(forms: Forms, dense: Any) -> dict[str, Any]:
            return {
                name: api.RaggedFeature(dtype) if shape is None else dense(shape, dtype)
                for name, (dtype, shape) in forms.items()
            }

        return (
            schema(self.context, api.FixedLenFeature),
            schema(self.feature_lists, api.FixedLenSequenceFeature),
        )

    def timed(self, read: Callable[[], Iterable[object]]) -> Callable[[], float]:
        def thousands() -> float:
            if (count := sum(1 for _ in itertools.islice(read(), self.batches))) != self.batches:
                raise PeerError(f"it read {count} of {self.batches} batches")
            return self.records / 1000

        return thousands


def by_tfrio(sample: Sample, threads: int) -> Callable[[], float]:
    return sample.timed(lambda: _batches(sample, threads))


def _batches(sample: Sample, threads: int) -> Iterable[object]:
    context, lists = sample.schemas(tfrio)
    return tfrio.read_batches(
        sample.paths, context, _BATCH_SIZE, sequence_features=lists or None, threads=threads
    )


def by_tensorflow(sample: Sample, threads: int) -> Callable[[], float]:
    import tensorflow as tf

    context, lists = sample.schemas(tf.io)

    def parse(records: Any) -> Any:
        if lists:
            parsed = tf.io.parse_sequence_example(records, context, lists)
        else:
            parsed = tf.io.parse_example(records, context)
        # Left whole, a RaggedTensor would be turned into NumPy one row at a time.
        return tuple(tf.nest.flatten(parsed, expand_composites=True))

    dataset = tf.data.TFRecordDataset(sample.paths, sample.compression).batch(_BATCH_SIZE)
    if threads == 1:
        dataset = dataset.map(parse)
    else:
        dataset = dataset.map(parse, num_parallel_calls=threads).prefetch(threads)
    options = tf.data.Options()
    options.autotune.enabled = False
    return sample.timed(dataset.with_options(options).as_numpy_iterator)


def _forms(features: dict[str, Any] | None) -> Forms:
    """A tensor with a stored shape is read as the two lists that TensorFlow would see."""
    forms: Forms = {}
    for name, spec in (features or {}).items():
        dtype = "string" if spec.dtype.kind == "O" else spec.dtype.name
        if isinstance(spec, tfrio.ShapedFeature):
            forms[name] = "string" if spec.raw else dtype, None
            forms[f"{name}_shape"] = "int64", None
        elif isinstance(spec, tfrio.RaggedFeature) or getattr(spec, "allow_missing", False):
            forms[name] = dtype, None
        else:
            forms[name] = dtype, list(spec.shape)
    return forms


def sample_of(paths: Sequence[str], seconds: float) -> Sample:
    """Take as many batches as tfrio reads in `seconds`, so that any data set is quick to time."""
    files = resolve(paths, None)
    features = tfrio.infer_features(paths)
    sample = Sample(
        [str(file) for file in files],
        compression_of(files[0], None),
        _forms(features),
        _forms(features.sequence_features),
    )
    batches, deadline = 0, time.perf_counter() + seconds
    for _ in _batches(sample, threads=1):
        batches += 1
        if time.perf_counter() > deadline:
            break
    records = itertools.islice(tfrio.read_records(sample.paths), batches * _BATCH_SIZE)
    return replace(sample, batches=batches, records=sum(1 for _ in records))


def run(bench: Bench, table: Table, paths: Sequence[str]) -> None:
    sample = sample_of(paths, bench.seconds)
    column = f"the first {sample.records:,} records"
    sides = {
        ONE: Call("tfrio", by_tfrio, sample, 1),
        TWO: Call("tfrio", by_tfrio, sample, 2),
        "TensorFlow, map": Call("tensorflow", by_tensorflow, sample, 1),
        "TensorFlow, parallel map": Call("tensorflow", by_tensorflow, sample, 2),
    }
    bench.race(table, column, sides)
    if theirs := [row[column] for label, row in table.rows.items() if label.startswith(TENSORFLOW)]:
        table.add(TENSORFLOW, column, max(theirs, key=lambda cell: cell.best))
    for label in ONE, TWO:
        table.compare(label, TENSORFLOW)
