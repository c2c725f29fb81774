"""Seeded property tests in both directions. TensorFlow runs once, in a process of its own."""

import pickle

import numpy as np
import pytest

import tfrio
from support import require, run_python

require("tensorflow")
pytestmark = pytest.mark.peer

DATA_SETS = 40
RECORDS = 6
KEYS = {"정수": "int64", "flöat": "float32", "字\0符": "string"}
EDGE_INTEGERS = [0, -1, 127, 128, 2**31, -(2**31) - 1, 2**53 + 1, 2**63 - 1, -(2**63)]
# Both zeros, a denormal, infinity, and quiet NaNs with and without a payload and a sign.
EDGE_FLOAT_BITS = [0, 0x80000000, 1, 0x7F800000, 0x7FC00000, 0x7FC00001, 0xFFC12345]

TENSORFLOW = """
    import pickle
    import sys
    from pathlib import Path

    import numpy as np
    import tensorflow as tf
    import tfrio

    def feature(values):
        if values.dtype == object:
            return tf.train.Feature(bytes_list={"value": values.tolist()})
        if values.dtype == np.int64:
            return tf.train.Feature(int64_list={"value": values.tolist()})
        return tf.train.Feature(float_list={"value": values.tolist()})

    def sequence_example(context, lists):
        steps = {key: {"feature": map(feature, lists[key])} for key in lists}
        return tf.train.SequenceExample(
            context={"feature": {key: feature(context[key]) for key in context}},
            feature_lists={"feature_list": steps},
        )

    def arrays(ragged):
        return ragged.flat_values.numpy(), [splits.numpy() for splits in ragged.nested_row_splits]

    folder = Path(sys.argv[1])
    keys, data_sets = pickle.loads((folder / "input").read_bytes())
    specs = {key: tf.io.RaggedFeature(tf.as_dtype(dtype)) for key, dtype in keys.items()}
    results = {}
    for number, records in enumerate(data_sets):
        with (
            tf.io.TFRecordWriter(f"{folder}/{number}.theirs.examples") as examples,
            tf.io.TFRecordWriter(f"{folder}/{number}.theirs.sequences") as sequences,
        ):
            for context, lists in records:
                message = sequence_example(context, lists)
                sequences.write(message.SerializeToString())
                examples.write(tf.train.Example(features=message.context).SerializeToString())

        def read(name):
            return list(tf.compat.v1.io.tf_record_iterator(f"{folder}/{number}.ours.{name}"))

        parsed = tf.io.parse_example(read("examples"), specs)
        context, lists, _ = tf.io.parse_sequence_example(read("sequences"), specs, specs)
        results[number] = [{k: arrays(v) for k, v in p.items()} for p in (parsed, context, lists)]

    partitions = [tf.io.RaggedFeature.RowLengths("p"), tf.io.RaggedFeature.UniformRowLength(2)]
    their_specs = {
        "a": tf.io.FixedLenFeature(tf.TensorShape([2]), tf.float32, tf.constant([1.0, 2.0])),
        "b": tf.io.VarLenFeature(tf.string),
        "c": tf.io.FixedLenSequenceFeature([], tf.int32, allow_missing=True, default_value=3),
        "d": tf.io.RaggedFeature(tf.int64, partitions=partitions),
        "e": tf.io.SparseFeature("i", "v", tf.float32, 4),
    }
    values = {"b": tf.constant([b"x\\0"]), "c": tf.constant([5]), "d": [[[1, 2]]]}
    records = tf.constant([tfrio.encode_example(values, their_specs), b""])
    results["their specs"] = tfrio.parse_example(records, their_specs)
    (folder / "output").write_bytes(pickle.dumps(results))
"""


def draw_list(rng, dtype):
    count = rng.choice([0, 1, 2, 7, 150])
    if dtype == "string":
        values = np.empty(count, object)
        values[:] = [rng.bytes(rng.integers(5)) + bytes(rng.integers(3).item()) for _ in values]
    elif dtype == "int64":
        values = rng.integers(-(2**63), 2**63, count) >> rng.integers(64, size=count)
        values = np.where(rng.random(count) < 0.2, rng.choice(EDGE_INTEGERS, count), values)
    else:
        bits = rng.standard_normal(count, np.float32).view(np.uint32)
        edges = rng.choice(EDGE_FLOAT_BITS, count).astype(np.uint32)
        values = np.where(rng.random(count) < 0.3, edges, bits).view(np.float32)
    return values.repeat(2)[:: rng.choice([2, -2])]  # Not contiguous.


def draw_record(rng):
    context = {key: draw_list(rng, dtype) for key, dtype in KEYS.items()}
    lists = {key: [draw_list(rng, KEYS[key]) for _ in range(rng.integers(4))] for key in KEYS}
    return context, lists


def columns_of(records):
    """The records' context columns, and their feature list columns."""
    return [{key: [record[part][key] for record in records] for key in KEYS} for part in (0, 1)]


def exact(value):
    """Nested lists that are equal only if the dtypes and the bits are."""
    if isinstance(value, dict):
        return {key: exact(item) for key, item in value.items()}
    if not isinstance(value, np.ndarray):
        return [exact(item) for item in value]
    return value.dtype, value.tolist() if value.dtype == object else value.tobytes()


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensorflow")
    rng = np.random.default_rng(0)
    data_sets = [[draw_record(rng) for _ in range(RECORDS)] for _ in range(DATA_SETS)]
    for number, records in enumerate(data_sets):
        with (
            tfrio.TFRecordWriter(folder / f"{number}.ours.examples") as examples,
            tfrio.TFRecordWriter(folder / f"{number}.ours.sequences") as sequences,
        ):
            for context, lists in records[:2]:
                examples.write_example(context)
                sequences.write_sequence_example(context, lists)
            examples.write_batch(columns_of(records[2:])[0])
            sequences.write_sequence_batch(*columns_of(records[2:]))
    (folder / "input").write_bytes(pickle.dumps((KEYS, data_sets)))
    run_python(TENSORFLOW, folder, timeout=280)
    return folder, data_sets, pickle.loads((folder / "output").read_bytes())


@pytest.mark.parametrize("number", range(DATA_SETS))
def test_tensorflow_reads_what_we_write(exchange, number):
    _, data_sets, results = exchange
    context, lists = columns_of(data_sets[number])
    parsed = [{key: tfrio.Ragged(*part[key]) for key in part} for part in results[number]]
    assert exact(parsed) == exact([context, context, lists])


@pytest.mark.parametrize("number", range(DATA_SETS))
def test_we_read_what_tensorflow_writes(exchange, number):
    folder, data_sets, _ = exchange
    records = data_sets[number]
    context, lists = columns_of(records)
    examples, sequences = (folder / f"{number}.theirs.{name}" for name in ("examples", "sequences"))
    specs = {key: tfrio.RaggedFeature(dtype) for key, dtype in KEYS.items()}

    assert exact(tfrio.read_batches(examples, specs, RECORDS)) == exact([context])
    assert exact(tfrio.read_examples(examples)) == exact([context for context, _ in records])
    batches = tfrio.read_batches(sequences, specs, RECORDS, sequence_features=specs)
    assert exact(batches) == exact([(context, lists, {})])
    assert exact(tfrio.read_examples(sequences, specs, sequence_features=specs)) == exact(records)
    assert exact(map(tfrio.decode_sequence_example, tfrio.read_records(sequences))) == exact(
        records
    )


def test_tensorflows_own_specs_and_tensors_are_accepted(exchange):
    parsed = exchange[2]["their specs"]
    assert parsed["a"].tolist() == [[1, 2], [1, 2]]
    assert parsed["b"].to_dense().tolist() == [[b"x\0"], [b""]]
    np.testing.assert_array_equal(parsed["c"], np.int32([[5], [3]]), strict=True)
    assert parsed["d"].to_list() == [[[[1, 2]]], []]
    assert parsed["e"].dense_shape.tolist() == [2, 4]
