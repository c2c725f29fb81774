"""Korean reviews in a TSV file, through TextLineDataset into records."""

import tfrio.compat.v1 as tf

tf.disable_eager_execution()

with tf.gfile.GFile("ratings.tsv", "w") as file:
    file.write('id\tdocument\tlabel\r\n1\t정말 재미있다\t1\r\n2\t\t0\n3\t"그냥\t""보통"""\t')
tf.gfile.Copy("ratings.tsv", "copy.tsv")


def split(line):
    number, text, label = tf.decode_csv(line, [[0], ["없음"], [-1.0]], field_delim="\t")
    return {"id": number, "text": text}, label


files = tf.data.Dataset.from_tensor_slices(["ratings.tsv", "copy.tsv"])
lines = files.flat_map(lambda name: tf.data.TextLineDataset(name).skip(1))
rows = lines.batch(2).map(split).unbatch().enumerate(10).with_options(tf.data.Options())
names = tf.data.Dataset.from_generator(lambda: iter("가나다라"), tf.string)
(position, (review, label)), name = (
    tf.data.Dataset.zip((rows, names)).make_one_shot_iterator().get_next()
)
letters = tf.py_func(lambda text: text.decode()[:2].encode(), [review["text"]], tf.string)

with tf.Session() as sess, tf.python_io.TFRecordWriter("ratings.tfrecord") as writer:
    while True:
        try:
            text, *others = sess.run([review["text"], position, review["id"], label, name, letters])
        except tf.errors.OutOfRangeError:
            break
        print(text.decode(), others)
        example = tf.train.Example()
        example.features.feature["text"].bytes_list.value.append(text)
        writer.write(example.SerializeToString())

for record in tf.python_io.tf_record_iterator("ratings.tfrecord"):
    print(tf.train.Example.FromString(record))
