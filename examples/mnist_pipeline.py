"""Store MNIST-shaped images as raw bytes and read them through a tf.data pipeline.

Only the import differs from the TensorFlow version. Usage: python mnist_pipeline.py [mnist.npz]
The file holds `x_train` and `y_train`, as Keras's does; without one, the images are random.
"""

import os
import sys
import tempfile

import numpy as np

import tfrio.compat as tf

FEATURES = {
    "image_raw": tf.io.FixedLenFeature([], tf.string),
    "label": tf.io.FixedLenFeature([], tf.int64),
}


def write(path: str, images: np.ndarray, labels: np.ndarray) -> None:
    with tf.io.TFRecordWriter(path) as writer:
        for image, label in zip(images, labels, strict=True):
            feature = {
                "image_raw": tf.train.Feature(
                    bytes_list=tf.train.BytesList(value=[image.tobytes()])
                ),
                "label": tf.train.Feature(int64_list=tf.train.Int64List(value=[label])),
            }
            example = tf.train.Example(features=tf.train.Features(feature=feature))
            writer.write(example.SerializeToString())


def decode(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    parsed = tf.io.parse_single_example(record, FEATURES)
    image = tf.reshape(tf.io.decode_raw(parsed["image_raw"], tf.uint8), [28, 28])
    return tf.cast(image, tf.float32) / 255, tf.cast(parsed["label"], tf.int32)


if len(sys.argv) > 1:
    with np.load(sys.argv[1]) as mnist:
        images, labels = mnist["x_train"], mnist["y_train"]
else:
    random = np.random.default_rng(0)
    images, labels = random.integers(0, 256, (500, 28, 28), np.uint8), random.integers(0, 10, 500)

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "train.tfrecord")
    write(path, images, labels)
    dataset = (
        tf.data.TFRecordDataset(path)
        .map(decode, num_parallel_calls=tf.data.AUTOTUNE)
        .shuffle(1000, seed=0)
        .repeat(2)
        .batch(100)
        .prefetch(tf.data.AUTOTUNE)
    )
    seen = np.zeros(10, np.int64)
    for step, (image_batch, label_batch) in enumerate(dataset):
        seen += np.bincount(label_batch.numpy(), minlength=10)
        if step == 0:
            print("a batch:", image_batch.shape, image_batch.numpy().dtype)
    print("labels seen in two epochs:", seen.tolist())
