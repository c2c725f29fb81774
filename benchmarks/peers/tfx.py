"""tfx-bsl's Arrow decoder and encoder. They leave framing to Python; reading checks no CRCs."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import google_crc32c
import pyarrow  # noqa: F401  # The extension needs it loaded first.
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx_bsl.cc.tfx_bsl_extension import coders

from benchmarks.peers.arrow_batches import columns_of, record_batches
from benchmarks.peers.common import chunks, unchecked_records
from benchmarks.task import Reading, Task, Writing

VERSIONS = {"tfx-bsl": version("tfx-bsl")}

_TYPES = {"int64": schema_pb2.INT, "float32": schema_pb2.FLOAT, "string": schema_pb2.BYTES}
_SEQUENCES = "##SEQUENCE##"


def read_arrow(task: Task) -> Reading:
    schema = schema_pb2.Schema()
    for name, spec in task.context.items():
        schema.feature.add(name=name, type=_TYPES[spec[-1]])
    if task.feature_lists:
        lists = schema.feature.add(name=_SEQUENCES, type=schema_pb2.STRUCT).struct_domain
        for name, spec in task.feature_lists.items():
            lists.feature.add(name=name, type=_TYPES[spec[-1]])
        decoder = coders.SequenceExamplesToRecordBatchDecoder(
            _SEQUENCES, schema.SerializeToString()
        )
    else:
        decoder = coders.ExamplesToRecordBatchDecoder(schema.SerializeToString())

    def batches() -> Iterator[Any]:
        return map(decoder.DecodeBatch, chunks(unchecked_records(task.paths[0]), task.batch_size))

    return Reading(batches, columns_of, len)


def write_arrow(task: Task) -> Writing:
    batches = record_batches(task)
    encoder = coders.RecordBatchToExamplesEncoder()

    def write() -> None:
        with open(task.output, "wb", buffering=1 << 18) as file:
            for batch in batches:
                for record in encoder.Encode(batch):
                    length = struct.pack("<Q", len(record))
                    file.writelines((length, _masked_crc(length), record, _masked_crc(record)))

    return write


def _masked_crc(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
