"""Sentences as raw int32, through queues and shuffle_batch."""

import numpy as np

import tfrio.compat.v1 as tf

tf.disable_eager_execution()

for shard in range(2):
    with tf.python_io.TFRecordWriter(f"sentences-{shard}") as writer:
        for number in range(shard * 5, shard * 5 + 5):
            example = tf.train.Example()
            words = np.arange(number, number + 4, dtype=np.int32)
            example.features.feature["words"].bytes_list.value.append(words.tobytes())
            example.features.feature["label"].int64_list.value.append(number)
            writer.write(example.SerializeToString())

queue = tf.train.string_input_producer(tf.train.match_filenames_once("sentences-*"), num_epochs=2)
_, serialized = tf.TFRecordReader().read(queue)
specs = {"words": tf.FixedLenFeature([], tf.string), "label": tf.FixedLenFeature([], tf.int64)}
features = tf.parse_single_example(serialized, features=specs)
sentence = tf.reshape(tf.decode_raw(features["words"], tf.int32), [4])
sentences, labels = tf.train.shuffle_batch(
    [sentence, tf.cast(features["label"], tf.int32)],
    batch_size=3,
    capacity=20,
    min_after_dequeue=5,
    num_threads=2,
    allow_smaller_final_batch=True,
)

rows = []
with tf.Session() as sess:
    sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    coord = tf.train.Coordinator()
    threads = []
    for runner in tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS):
        threads.extend(runner.create_threads(sess, coord=coord, daemon=True, start=True))
    try:
        while not coord.should_stop():
            batch, numbers = sess.run([sentences, labels])
            print(batch.shape, batch.dtype, numbers.dtype)
            rows += zip(numbers.tolist(), batch.tolist(), strict=True)
    except Exception as error:
        coord.request_stop(error)
    coord.join(threads, stop_grace_period_secs=10)
print(sorted(rows))
