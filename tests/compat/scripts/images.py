"""Raw images the size of MNIST's, through a reader and a coordinator."""

import numpy as np

import tfrio.compat.v1 as tf

tf.disable_v2_behavior()

pixels = np.random.default_rng(0).integers(0, 256, (7, 28, 28), np.uint8)
with tf.python_io.TFRecordWriter("mnist.tfrecord") as writer:
    for digit, picture in enumerate(pixels):
        example = tf.train.Example()
        example.features.feature["image_raw"].bytes_list.value.append(picture.tobytes())
        example.features.feature["label"].int64_list.value.append(digit)
        writer.write(example.SerializeToString())

with tf.Graph().as_default():
    with tf.name_scope("input"), tf.device("/cpu:0"):
        queue = tf.train.string_input_producer(["mnist.tfrecord"], num_epochs=1)
        key, serialized = tf.TFRecordReader().read(queue)
        features = tf.parse_single_example(
            serialized,
            {
                "image_raw": tf.FixedLenFeature([], tf.string),
                "label": tf.FixedLenFeature([], tf.int64),
            },
        )
        image = tf.decode_raw(features["image_raw"], tf.uint8)
        image.set_shape([784])
        image = tf.cast(image, tf.float32) * (1.0 / 255) - 0.5
        keys, images, labels = tf.train.batch([key, image, features["label"]], batch_size=3)
    print(images.get_shape().as_list())

    config = tf.ConfigProto()
    config.gpu_options.allow_growth = True
    with tf.Session(config=config) as sess:
        tf.group(tf.global_variables_initializer(), tf.local_variables_initializer()).run()
        coord = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(sess=sess, coord=coord)
        corners = tf.reshape(images, [-1, 28, 28])[:, 0, :2]
        try:
            while not coord.should_stop():
                print(sess.run([keys, corners, 1 - tf.to_float(labels)]))
        except tf.errors.OutOfRangeError:
            print("Done")
        finally:
            coord.request_stop()
        coord.join(threads)
