"""A folder of images in mixed formats, recoded as JPEG through placeholders on several threads."""

import threading
import zlib

import numpy as np
from PIL import Image

import tfrio.compat.v1 as tf

tf.disable_v2_behavior()

random = np.random.default_rng(0)
for number in range(12):
    folder = f"photos/{('cat', 'dog')[number % 2]}"
    tf.gfile.MakeDirs(folder)
    picture = Image.fromarray(random.integers(0, 256, (20 + number, 30, 3), np.uint8))
    mode, extension = [("RGB", "jpg"), ("RGBA", "png"), ("CMYK", "jpg"), ("L", "jpg")][number % 4]
    picture.convert(mode).save(f"{folder}/{number:02d}.{extension}")

encoded = tf.placeholder(dtype=tf.string)
from_png, from_jpeg = tf.image.decode_png(encoded, channels=3), tf.image.decode_jpeg(encoded, 3)
pixels = tf.placeholder(tf.uint8, [None, None, 3], name="pixels")
small = tf.cast(tf.image.resize_images(pixels, [16, 16]), tf.uint8)
as_jpeg = tf.image.encode_jpeg(small, format="rgb", quality=100)
session = tf.Session()


def write_shard(shard, names):
    with tf.python_io.TFRecordWriter(f"photos-{shard}") as writer:
        for name in names:
            with tf.gfile.FastGFile(name, "rb") as file:
                decoder = from_png if name.endswith(".png") else from_jpeg
                image = session.run(decoder, feed_dict={encoded: file.read()})
            jpeg = session.run(as_jpeg, {pixels: image})
            feature = {
                "size": tf.train.Feature(int64_list=tf.train.Int64List(value=image.shape)),
                "image": tf.train.Feature(bytes_list=tf.train.BytesList(value=[jpeg])),
            }
            example = tf.train.Example(features=tf.train.Features(feature=feature))
            writer.write(example.SerializeToString())


names = sorted(tf.gfile.Glob("photos/*/*"))
threads = [threading.Thread(target=write_shard, args=(n, names[n::3])) for n in range(3)]
for thread in threads:
    thread.start()
tf.train.Coordinator().join(threads)

queue = tf.train.string_input_producer([f"photos-{n}" for n in range(3)], 1, shuffle=False)
keys, records = tf.TFRecordReader().read_up_to(queue, 3)
features = {"size": tf.FixedLenFeature([3], tf.int64), "image": tf.FixedLenFeature([], tf.string)}
parsed = tf.parse_example(records, features)
runners, coordinator = tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS), tf.train.Coordinator()
print(len(runners), pixels.shape.as_list())
session.run(tf.local_variables_initializer())
threads = [t for one in runners for t in one.create_threads(session, coordinator, True, True)]
try:
    while True:
        places, batch = session.run([keys, parsed])
        images = [session.run(from_jpeg, {encoded: image}) for image in batch["image"]]
        print(len(places), batch["size"].tolist(), [zlib.crc32(image) for image in images])
except tf.errors.OutOfRangeError:
    coordinator.request_stop()
coordinator.join(threads)

for feed in ({}, {pixels: np.zeros((2, 2))}):
    try:
        session.run(as_jpeg, feed)
    except tf.errors.InvalidArgumentError:
        print("not fed")
    except ValueError:
        print("of another shape")
