"""A TensorFlow user's script. Usage: either_import.py MODULE OWN_FOLDER [OTHER_FOLDER]

It writes files into its own folder, and pickles there what it reads from them, or from the other's.
"""

import importlib
import os
import pickle
import sys

import numpy as np

tf = importlib.import_module(sys.argv[1])
folder, source = sys.argv[2], sys.argv[-1]
random = np.random.default_rng(0)
COMPRESSIONS = ["", "GZIP", "ZLIB"]
NUMBERS = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()  # noqa: SIM905
NUMBERS += ["complex64", "complex128"]
SHAPES = [(), (0,), (1,), (2, 3), (3, 0, 2), (200,), (2, 1, 2, 1, 2)]


def strings(value):
    if isinstance(value, type(tf.constant(0))):
        value = [value.numpy()]
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=value))


def floats(value):
    return tf.train.Feature(float_list=tf.train.FloatList(value=value))


def integers(value):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=value))


def example(i):
    feature = {
        "id": integers([i]),
        "ids": integers(random.integers(-(2**63), 2**63, i % 4)),
        "score": floats(random.normal(size=2)),
        "text": strings([f"글 {i}\0".encode()]),
        "pixels": strings([random.bytes(12)]),
        "tensor": strings(tf.io.serialize_tensor(random.normal(size=(2, 2)))),
        "words": strings([b"w" * n for n in range(i % 3)]),
        "": tf.train.Feature(),
    }
    return tf.train.Example(features=tf.train.Features(feature=feature))


def sequence(i):
    lists = {
        "xy": tf.train.FeatureList(feature=[floats([i, step]) for step in range(i % 3)]),
        "chars": tf.train.FeatureList(feature=[integers(range(step)) for step in range(i % 4)]),
    }
    return tf.train.SequenceExample(
        context=tf.train.Features(feature={"id": integers([i])}),
        feature_lists=tf.train.FeatureLists(feature_list=lists),
    )


def tensors():
    for name in NUMBERS:
        for shape in SHAPES:
            data = random.bytes(int(np.prod(shape)) * np.dtype(name).itemsize)
            array = (
                np.frombuffer(data, np.uint8) > 127 if name == "bool" else np.frombuffer(data, name)
            )
            yield array.reshape(shape)
    for shape in SHAPES:
        items = [random.bytes(n % 150) + b"\0" * (n % 2) for n in range(int(np.prod(shape)))]
        yield np.array(items, object).reshape(shape)
    yield np.arange(12).reshape(3, 4).T[::-1]
    yield from (1, 2**40, 1.5, True, "한글", [[1, 2]], [1, 2.5], [b"a\0", "b"], [], 1j)


def write():
    tf.io.gfile.makedirs(folder)
    for compression in COMPRESSIONS:
        options = tf.io.TFRecordOptions(compression_type=compression)
        with tf.io.TFRecordWriter(
            os.path.join(folder, f"examples{compression}"), options
        ) as writer:
            for i in range(23):
                writer.write(example(i).SerializeToString(deterministic=True))
    writer = tf.compat.v1.python_io.TFRecordWriter(os.path.join(folder, "sequences"))
    for i in range(7):
        writer.write(sequence(i).SerializeToString(deterministic=True))
    writer.close()
    with tf.io.TFRecordWriter(os.path.join(folder, "tensors")) as writer:
        for tensor in tensors():
            writer.write(tf.io.serialize_tensor(tensor).numpy())
    with tf.io.gfile.GFile(os.path.join(folder, "vocabulary"), "w") as file:
        file.write("하나\r\n")
        file.write(b"two")


FEATURES = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "ids": tf.io.VarLenFeature(tf.int64),
    "score": tf.io.FixedLenFeature([2], tf.float32),
    "text": tf.io.FixedLenFeature([], tf.string),
    "pixels": tf.io.FixedLenFeature([], tf.string),
    "tensor": tf.io.FixedLenFeature([], tf.string),
    "words": tf.io.VarLenFeature(tf.string),
    "absent": tf.io.FixedLenFeature([], tf.int64, default_value=-1),
}
CONTEXT = {"id": tf.io.FixedLenFeature([], tf.int64)}
STEPS = {
    "xy": tf.io.FixedLenSequenceFeature([2], tf.float32),
    "chars": tf.io.RaggedFeature(tf.int64),
}


def parse(record):
    return tf.io.parse_single_example(record, FEATURES)


def decode(record):
    parsed = parse(record)
    image = tf.reshape(tf.io.decode_raw(parsed["pixels"], tf.uint8), tf.stack([2, -1, 3]))
    return {
        "scaled": image / 255,
        "centred": tf.cast(image, tf.float32) * 0.5 - 1,
        "label": tf.cast(parsed["id"], tf.int32) + 1,
        "half": tf.cast(parsed["id"], tf.float32) * 0.5,
        "first": parsed["score"][0],
        "size": tf.shape(image),
        "swapped": tf.io.decode_raw(parsed["pixels"], tf.int32, little_endian=False),
        "padded": tf.io.decode_raw(parsed["text"], tf.int16, fixed_length=10),
        "tensor": tf.ensure_shape(tf.io.parse_tensor(parsed["tensor"], tf.float64), [2, None]),
    }


def densify(record):
    parsed = parse(record)
    return tf.sparse.to_dense(parsed["ids"]), tf.sparse.to_dense(parsed["words"], b"?")


def pipelines():
    paths = [os.path.join(source, name) for name in ("examples", "sequences", "examples")]
    records, sequences = map(tf.data.TFRecordDataset, paths[:2])
    for compression in COMPRESSIONS:
        yield tf.data.TFRecordDataset(paths[0] + compression, compression_type=compression)
    yield records.map(parse)
    yield records.map(parse).batch(5)
    yield records.batch(5, drop_remainder=True).map(lambda b: tf.io.parse_example(b, FEATURES))
    yield records.map(decode).repeat(2).skip(3).shard(3, 1).take(9).batch(4).prefetch(2)
    yield records.map(parse).filter(lambda x: x["text"] == "글 3\0").map(lambda x: x["id"])
    yield records.map(densify).padded_batch(4)
    yield records.map(densify).padded_batch(4, ([5], [None]), (np.int64(-1), "pad"))
    yield records.map(densify).map(lambda ids, words: [words, ids]).take(4)
    single = sequences.map(lambda r: tf.io.parse_single_sequence_example(r, CONTEXT, STEPS))
    yield single
    yield single.map(lambda context, steps: steps["chars"]).batch(3)
    yield single.map(lambda context, steps: steps["chars"].to_tensor())
    yield sequences.batch(3).map(lambda b: tf.io.parse_sequence_example(b, CONTEXT, STEPS))
    yield tf.data.TFRecordDataset(paths, num_parallel_reads=2)
    names = tf.data.Dataset.from_tensor_slices(paths)
    yield names.interleave(tf.data.TFRecordDataset, cycle_length=2, block_length=7)
    yield tf.data.TFRecordDataset(tf.data.Dataset.list_files(source + "/seq*", shuffle=False))


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tf.SparseTensor):
        return "sparse", plain((value.indices, value.values, value.dense_shape))
    if isinstance(value, tf.RaggedTensor):
        return "ragged", value.to_list(), plain((value.flat_values, value.row_splits))
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    array = value.numpy()
    contents = array if isinstance(array, bytes) else array.tolist()
    return type(array).__name__, str(getattr(array, "dtype", "")), value.shape.as_list(), contents


write()
results = [[plain(element) for element in dataset] for dataset in pipelines()]
with tf.io.gfile.GFile(os.path.join(source, "vocabulary")) as file:
    results.append([file.size(), *file])
with open(os.path.join(folder, "results.pickle"), "wb") as file:
    pickle.dump(results, file)
