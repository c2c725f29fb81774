"""A detection set, whose images are decoded eagerly for their sizes."""

import zlib

import numpy as np

import tfrio.compat as tf

random = np.random.default_rng(0)


def feature_of(kind, values):
    lists = {"bytes": tf.train.BytesList, "float": tf.train.FloatList, "int64": tf.train.Int64List}
    return tf.train.Feature(**{f"{kind}_list": lists[kind](value=values)})


with tf.io.TFRecordWriter("boxes.gz") as writer:
    for number in range(5):
        scene = tf.image.convert_image_dtype(random.random((24, 30 + number, 3)), tf.uint8)
        data = tf.io.encode_jpeg(scene) if number else tf.io.encode_png(scene)
        image = tf.io.decode_jpeg(data, channels=3)
        height, width, _ = image.shape
        boxes = random.integers(0, 24, (number, 2))
        thumbnail = tf.image.resize(tf.image.convert_image_dtype(image, tf.float32), (2, 2))
        feature = {
            "image/size": feature_of("int64", [height, width]),
            "image/is_jpeg": feature_of("int64", [int(tf.io.is_jpeg(data))]),
            "image/checksum": feature_of("int64", [zlib.crc32(image.numpy())]),
            "image/thumbnail": feature_of("float", tf.reshape(thumbnail, [-1])),
            "image/object/bbox/xmin": feature_of("float", boxes[:, 0] / width),
            "image/object/bbox/ymin": feature_of("float", [y / height for y in boxes[:, 1]]),
            "image/object/class/text": feature_of("bytes", [b"kite"] * number),
        }
        if number:
            feature["image/shape"] = feature_of("int64", tf.image.extract_jpeg_shape(data))
        example = tf.train.Example(features=tf.train.Features(feature=feature))
        writer.write(example.SerializeToString())

for record in tf.data.TFRecordDataset("boxes.gz", compression_type=""):
    print(sorted(tf.train.Example.FromString(record.numpy()).features.feature.items()))
