"""TensorFlow, free to use every core."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from benchmarks.peers.common import dense_name, schema, unchecked_records
from benchmarks.task import Reading, Spec, Task, Writing
from benchmarks.values import Row, record_row, split_rows
from benchmarks.workloads import Columns

VERSIONS = {"tensorflow": tf.__version__}


def read_batches(task: Task) -> Reading:
    return _parsed(tf.data.TFRecordDataset(list(task.paths), task.compression), task)


def read_shuffled(task: Task) -> Reading:
    return _parsed(tf.data.TFRecordDataset(list(task.paths)).shuffle(10_000), task)


def _parsed(records: Any, task: Task) -> Reading:
    context, lists = schema(tf.io, task.context), schema(tf.io, task.feature_lists)

    def parse(serialized: Any) -> Columns:
        if lists:
            features, sequences, _ = tf.io.parse_sequence_example(serialized, context, lists)
            return {**features, **sequences}
        # Left whole, a RaggedTensor would be turned into NumPy one row at a time.
        return {
            name: (value.values, value.row_splits) if isinstance(value, tf.RaggedTensor) else value
            for name, value in tf.io.parse_example(serialized, context).items()
        }

    def columns(batch: Columns) -> Columns:
        return {
            name: split_rows(*value) if isinstance(value, tuple) else value
            for name, value in batch.items()
        }

    dataset = records.batch(task.batch_size)
    if task.setting == "map":
        dataset = dataset.map(parse)
    else:
        calls = tf.data.AUTOTUNE if task.setting == "autotune" else task.threads
        dataset = dataset.map(parse, num_parallel_calls=calls).prefetch(calls)
    # The tuner's thread holds up the end of a short run, so it runs only where it is the setting.
    options = tf.data.Options()
    options.autotune.enabled = task.setting == "autotune"
    name = dense_name(task)
    batches = dataset.with_options(options).as_numpy_iterator
    return Reading(batches, columns, lambda batch: len(batch[name]), opens_untimed=True)


def read_records(task: Task) -> Reading:
    return Reading(lambda: tf.compat.v1.io.tf_record_iterator(task.paths[0]), record_row)


def write_examples(task: Task) -> Writing:
    rows = list(task.rows())
    context, lists = task.context, task.feature_lists

    def write() -> None:
        with tf.io.TFRecordWriter(task.output) as writer:
            for row in rows:
                writer.write(_message(row, context, lists).SerializeToString())

    return write


def _message(row: Row, context: Spec, lists: Spec) -> Any:
    features = tf.train.Features(
        feature={name: _feature(row[name], spec[-1]) for name, spec in context.items()}
    )
    if not lists:
        return tf.train.Example(features=features)
    steps = {
        name: tf.train.FeatureList(feature=[_feature(step, spec[-1]) for step in row[name]])
        for name, spec in lists.items()
    }
    return tf.train.SequenceExample(
        context=features, feature_lists=tf.train.FeatureLists(feature_list=steps)
    )


# Looked up once, to keep the lookups out of the time.
_Feature, _Bytes = tf.train.Feature, tf.train.BytesList
_Floats, _Ints = tf.train.FloatList, tf.train.Int64List


def _feature(value: Any, dtype: str) -> Any:
    if dtype == "string":
        return _Feature(bytes_list=_Bytes(value=[value]))
    values = value.tolist() if value.ndim else [value.item()]
    if dtype == "float32":
        return _Feature(float_list=_Floats(value=values))
    return _Feature(int64_list=_Ints(value=values))


def write_gzip(task: Task) -> Writing:
    return write_records(task, tf.io.TFRecordOptions("GZIP", compression_level=1))


def write_records(task: Task, options: Any = None) -> Writing:
    records = list(unchecked_records(task.paths[0]))

    def write() -> None:
        with tf.io.TFRecordWriter(task.output, options) as writer:
            for record in records:
                writer.write(record)

    return write
