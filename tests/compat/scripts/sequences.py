"""SequenceExamples, through padded_batch and an initializable iterator."""

import tfrio.compat.v1 as tf

tf.disable_eager_execution()

with tf.python_io.TFRecordWriter("sequences.tfrecord") as writer:
    for tokens in [[1, 2, 3], [4, 5], [6]]:
        example = tf.train.SequenceExample()
        example.context.feature["length"].int64_list.value.append(len(tokens))
        for token in tokens:
            example.feature_lists.feature_list["tokens"].feature.add().int64_list.value.append(
                token
            )
        writer.write(example.SerializeToString())


def parse(serialized):
    context, lists = tf.parse_single_sequence_example(
        serialized=serialized,
        context_features={"length": tf.FixedLenFeature([], dtype=tf.int64)},
        sequence_features={"tokens": tf.FixedLenSequenceFeature([], dtype=tf.int64)},
    )
    return context["length"], tf.concat([[9], lists["tokens"]], axis=0)


records = tf.data.TFRecordDataset(["sequences.tfrecord"])
dataset = records.map(parse).cache().padded_batch(2, padded_shapes=([], tf.TensorShape([None])))
iterator = dataset.make_initializable_iterator()
lengths, padded = iterator.get_next()
length, whole = parse(records.make_one_shot_iterator().get_next())

with tf.Session() as sess:
    for epoch in range(2):
        sess.run(iterator.initializer)
        while True:
            try:
                print(epoch, sess.run([lengths, tf.transpose(padded), tf.shape(padded)[1]]))
            except tf.errors.OutOfRangeError:
                break
    print(whole[:length].eval(), sess.run({"twice": 2 * length}))
