"""DALI's reader on the CPU, which needs an index, checks no CRCs and reads no feature lists."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from nvidia import dali
from nvidia.dali import tfrecord

from benchmarks.peers.common import dense_name
from benchmarks.task import Reading, Task
from benchmarks.workloads import Columns

VERSIONS = {"dali": dali.__version__}

_TYPES = {
    "int64": (tfrecord.int64, 0),
    "float32": (tfrecord.float32, 0.0),
    "string": (tfrecord.string, ""),
}


def read_batches(task: Task) -> Reading:
    features = {
        name: tfrecord.VarLenFeature(*_TYPES[spec[-1]])
        if spec[0] == "ragged"
        else tfrecord.FixedLenFeature(list(spec[1]), *_TYPES[spec[-1]])
        for name, spec in task.spec.items()
    }
    pipeline = dali.Pipeline(task.batch_size, num_threads=task.threads, device_id=None)
    with pipeline:
        outputs = dali.fn.readers.tfrecord(
            path=task.paths[0],
            index_path=task.index,
            features=features,
            name="reader",
            pad_last_batch=True,
        )
        pipeline.set_outputs(*(outputs[name] for name in features))
    pipeline.build()
    records = pipeline.epoch_size("reader")

    def batches() -> Iterator[Columns]:
        # The reader never ends: it pads the last batch, and starts again.
        for start in range(0, records, task.batch_size):
            size = min(task.batch_size, records - start)
            yield {
                name: _column(tensors, size)
                for name, tensors in zip(features, pipeline.run(), strict=True)
            }

    name = dense_name(task)
    return Reading(batches, size=lambda batch: len(batch[name]))


def _column(tensors: Any, size: int) -> Any:
    if tensors.is_dense_tensor():
        return tensors.as_array()[:size]
    return [tensors.at(row) for row in range(size)]
