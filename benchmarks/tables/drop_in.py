"""Loops as people write them for TensorFlow, run under its import and under `tfrio.compat`."""

from __future__ import annotations

import importlib
import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.processes import PeerError
from benchmarks.results import Table
from tfrio import proto

TITLE, UNIT = "A script with its import changed", "thousands of records a second"

_MODULES = {"tfrio": "tfrio.compat.v1", "tensorflow": "tensorflow.compat.v1"}
_RECORDS = {
    "mnist": 4000,
    "token lists": 2000,
    "token arrays": 2000,
    "embedding": 1000,
    "tabular": 1000,
    "sequence": 250,
}
_TOKEN_KEYS = ("input_ids", "input_mask", "segment_ids", "labels")


class Script:
    """A method for each workload, which yields its messages."""

    def __init__(self, peer: str, count: int) -> None:
        self.tf: Any = importlib.import_module(_MODULES[peer])
        random = np.random.default_rng(0)
        self.images = random.integers(256, size=(count, 28, 28), dtype=np.uint8)
        self.labels = random.integers(10, size=count)
        self.tokens = random.integers(30_000, size=(count, 128))
        self.token_rows = self.tokens.tolist()
        self.vectors = random.random((count, 768), np.float32)
        self.table = [{f"x{n}": x for n, x in enumerate(row[:40].tolist())} for row in self.vectors]
        self.words = random.integers(100, size=(128, 16)).tolist()

    def int64_feature(self, values: Any) -> Any:
        return self.tf.train.Feature(int64_list=self.tf.train.Int64List(value=values))

    def float_feature(self, values: Any) -> Any:
        return self.tf.train.Feature(float_list=self.tf.train.FloatList(value=values))

    def bytes_feature(self, value: bytes) -> Any:
        return self.tf.train.Feature(bytes_list=self.tf.train.BytesList(value=[value]))

    def example(self, feature: dict[str, Any]) -> Any:
        return self.tf.train.Example(features=self.tf.train.Features(feature=feature))

    def mnist(self) -> Any:
        for image, label in zip(self.images, self.labels, strict=True):
            feature = {
                "height": self.int64_feature([image.shape[0]]),
                "label": self.int64_feature([label]),
                "image": self.bytes_feature(image.tobytes()),
            }
            yield self.example(feature)

    def token_lists(self) -> Any:
        for row in self.token_rows:
            yield self.example({key: self.int64_feature(list(row)) for key in _TOKEN_KEYS})

    def token_arrays(self) -> Any:
        for row in self.tokens:
            yield self.example({key: self.int64_feature(row) for key in _TOKEN_KEYS})

    def embedding(self) -> Any:
        for n, vector in enumerate(self.vectors):
            yield self.example({"id": self.int64_feature([n]), "v": self.float_feature(vector)})

    def tabular(self) -> Any:
        for row in self.table:
            yield self.example({name: self.float_feature([x]) for name, x in row.items()})

    def sequence(self) -> Any:
        train = self.tf.train
        for row in self.token_rows:
            steps = train.FeatureList(feature=[self.int64_feature(word) for word in self.words])
            yield train.SequenceExample(
                context=train.Features(feature={"ids": self.int64_feature(row)}),
                feature_lists=train.FeatureLists(feature_list={"characters": steps}),
            )


def writing(peer: str, workload: str, count: int, folder: Path) -> Callable[[], float]:
    script = Script(peer, count)
    messages = getattr(script, workload.replace(" ", "_"))
    # Each pass has a file of its own, as deleting one can take longer than writing it.
    paths = (str(folder / f"{peer}-{number}") for number in itertools.count())

    def write() -> float:
        with script.tf.python_io.TFRecordWriter(next(paths)) as writer:
            for message in messages():
                writer.write(message.SerializeToString())
        return count / 1000

    return write


def reading(peer: str, count: int, folder: Path) -> Callable[[], float]:
    writing(peer, "mnist", count, folder)()
    script, path = Script(peer, count), folder / f"{peer}-0"
    tf, expected = script.tf, int(script.labels.sum()) + script.images.size

    def read() -> float:
        total = 0
        for record in tf.python_io.tf_record_iterator(str(path)):
            example = tf.train.Example()
            example.ParseFromString(record)
            total += example.features.feature["label"].int64_list.value[0]
            total += len(example.features.feature["image"].bytes_list.value[0])
        if total != expected:
            raise PeerError("its values differ from the file's")
        return count / 1000

    return read


def _messages_in(path: Path) -> list[Any]:
    # An Example is a SequenceExample with only a context.
    return list(map(proto.SequenceExample.FromString, tfrio.read_records(path)))


def run(bench: Bench, table: Table) -> None:
    for workload, records in _RECORDS.items():
        with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
            arguments = workload, bench.scaled(records), Path(folder)
            sides = {
                "tfrio, writing": Call("tfrio", writing, "tfrio", *arguments),
                "TensorFlow": Call("tensorflow", writing, "tensorflow", *arguments),
            }
            bench.race(table, workload, sides)
            written = list(map(_messages_in, Path(folder).glob("*-0")))
        if any(messages != written[0] for messages in written):
            raise PeerError(f"{workload}: the two imports wrote different values")
    digits = bench.scaled(_RECORDS["mnist"]), bench.scratch
    sides = {
        "tfrio, reading": Call("tfrio", reading, "tfrio", *digits),
        "TensorFlow": Call("tensorflow", reading, "tensorflow", *digits),
    }
    bench.race(table, "reading mnist", sides)
    table.compare("tfrio, writing", "TensorFlow")
    table.compare("tfrio, reading", "TensorFlow")
