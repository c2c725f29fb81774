"""Token features, through map_and_batch and a one-shot iterator."""

import collections

import tfrio.compat.v1 as tf

tf.disable_eager_execution()
flags = tf.flags
FLAGS = flags.FLAGS
flags.DEFINE_integer("max_length", 6, "The number of tokens in a record.")
flags.DEFINE_string("output", "tokens", "The folder for the records.")


def write(path, first):
    writer = tf.python_io.TFRecordWriter(path)
    for number in range(first, first + 3 + first % 3):
        ids = list(range(number, number + FLAGS.max_length))
        features = collections.OrderedDict()
        for name, values in [("input_ids", ids), ("label", [number % 3])]:
            features[name] = tf.train.Feature(int64_list=tf.train.Int64List(value=values))
        example = tf.train.Example(features=tf.train.Features(feature=features))
        writer.write(example.SerializeToString())
    writer.close()


def decode(record):
    specs = {
        "input_ids": tf.FixedLenFeature([FLAGS.max_length], tf.int64),
        "label": tf.FixedLenFeature([], tf.int64),
    }
    example = tf.parse_single_example(record, specs)
    for name in list(example):
        if example[name].dtype == tf.int64:
            example[name] = tf.to_int32(example[name])
    return example


def main(_):
    tf.logging.set_verbosity(tf.logging.INFO)
    tf.gfile.MkDir(FLAGS.output)
    for first in (0, 10, 20):
        write("partial", first)
        tf.gfile.Rename("partial", f"{FLAGS.output}/part-{first}")
    tf.logging.info("Wrote %d files", 3)

    experimental = tf.data.experimental
    dataset = tf.data.Dataset.list_files(f"{FLAGS.output}/part-*", shuffle=False)
    dataset = dataset.apply(experimental.parallel_interleave(tf.data.TFRecordDataset, 2, 2))
    dataset = dataset.apply(experimental.map_and_batch(decode, 5, drop_remainder=True))
    features = tf.data.make_one_shot_iterator(dataset).get_next()
    for name in sorted(features):
        print(name, features[name].shape.as_list(), features[name].dtype == tf.int32)
    labels = tf.one_hot(features["label"], depth=3, dtype=tf.float32)
    for _ in range(2):
        with tf.Session() as sess:
            try:
                while True:
                    batch, hot = sess.run((features, labels))
                    print(sorted(batch.items()), hot)
            except tf.errors.OutOfRangeError:
                print("done")


if __name__ == "__main__":
    flags.mark_flag_as_required("output")
    tf.app.run(main)
