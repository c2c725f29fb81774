"""A dataset mapped through `py_function` into a writer, and read back past its errors."""

import numpy as np

import tfrio.compat as tf


def serialize(number, name, weight):
    if number == 3:
        raise ValueError("a bad row")
    feature = {
        "number": tf.train.Feature(int64_list=tf.train.Int64List(value=[number])),
        "name": tf.train.Feature(bytes_list=tf.train.BytesList(value=[name.numpy()])),
        "weight": tf.train.Feature(
            float_list=tf.train.FloatList(value=[weight] * int(number != 5))
        ),
    }
    return tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()


@tf.py_function(Tout=[tf.int64, tf.float32])
def doubled(number, weight):
    return 2 * number, 2 * weight.numpy()


columns = np.arange(9), np.array([b"ant", b"bee", b"cow"] * 3), np.linspace(0, 1, 9)
rows = tf.data.Dataset.from_tensor_slices(columns)
records = rows.map(lambda *row: tf.reshape(tf.py_function(serialize, row, tf.string), ()))
tf.data.experimental.TFRecordWriter("animals", "GZIP").write(records.ignore_errors())

features = {
    "number": tf.io.FixedLenFeature([], tf.int64),
    "weight": tf.io.FixedLenFeature([], tf.float32),
}
stored = tf.data.TFRecordDataset("animals", "GZIP")
parsed = stored.map(lambda record: tf.io.parse_single_example(record, features))
numbers = parsed.map(lambda example: example["number"])
for dataset in (
    parsed.map(lambda example: doubled(example["number"], example["weight"])),
    numbers.enumerate(),
    numbers.repeat(2).skip(3).take(8).prefetch(2),
    numbers.shard(2, 1).cache().filter(lambda number: number > 0),
    stored.batch(3).map(lambda batch: tf.io.parse_example(batch, features)["number"]).unbatch(),
    tf.data.Dataset.from_tensor_slices([1, 2]).interleave(lambda _: numbers, 2),
):
    survivors = dataset.apply(tf.data.experimental.ignore_errors())
    print([np.asarray(element).tolist() for element in survivors.as_numpy_iterator()])

with tf.io.TFRecordWriter("events") as writer:
    events = tf.compat.v1.io.tf_record_iterator("events")
    for event in (b"first", b"second"):
        writer.write(event)
        writer.flush()
        print(list(events), list(events))
