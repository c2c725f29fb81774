"""Tensors that are stored flat, each beside its shape."""

import numpy as np

import tfrio.compat.v1 as tf

tf.disable_eager_execution()

with tf.python_io.TFRecordWriter("shaped.tfrecord") as writer:
    for rows in (1, 2, 3):
        matrix = np.arange(rows * 2, dtype=np.float32).reshape(rows, 2)
        cube = np.full((rows, 1, 2), rows, np.uint8)
        feature = {
            "matrix": tf.train.Feature(float_list=tf.train.FloatList(value=matrix.reshape(-1))),
            "matrix_shape": tf.train.Feature(int64_list=tf.train.Int64List(value=matrix.shape)),
            "cube": tf.train.Feature(bytes_list=tf.train.BytesList(value=[cube.tobytes()])),
            "cube_shape": tf.train.Feature(int64_list=tf.train.Int64List(value=cube.shape)),
        }
        example = tf.train.Example(features=tf.train.Features(feature=feature))
        writer.write(example.SerializeToString())


def parse(record):
    parsed = tf.parse_single_example(
        record,
        {
            "matrix": tf.VarLenFeature(dtype=np.dtype("float32")),
            "matrix_shape": tf.FixedLenFeature(shape=(2,), dtype=tf.int64),
            "cube": tf.FixedLenFeature(shape=(), dtype=tf.string),
            "cube_shape": tf.FixedLenFeature(shape=(3,), dtype=tf.int64),
        },
    )
    parsed["sparse"] = parsed["matrix"]
    dense = tf.sparse_tensor_to_dense(parsed["matrix"])
    parsed["matrix"] = tf.reshape(dense, parsed["matrix_shape"])
    parsed["cube"] = tf.reshape(tf.decode_raw(parsed["cube"], tf.uint8), parsed["cube_shape"])
    return parsed


element = tf.data.TFRecordDataset("shaped.tfrecord").map(parse).make_one_shot_iterator().get_next()
tiled = tf.tile(tf.expand_dims(tf.squeeze(element["cube"], [1]), 0), [2, 1, 1])
sess = tf.InteractiveSession()
while True:
    try:
        print(sess.run([element["matrix"], element["sparse"], element["sparse"].values, tiled]))
    except tf.errors.OutOfRangeError:
        print("End of dataset")
        break
sess.close()
