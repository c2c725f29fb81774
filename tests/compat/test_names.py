"""Tensors, operations, files and the spellings of TensorFlow 1."""

import pickle

import numpy as np
import pytest

import tfrio
import tfrio.compat as tf
from support import require


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (tf, "Variable"),
        (tf.train, "Saver"),
        (tf.io, "decode_gif"),
        (tf.image, "rot90"),
        (tf.compat.v1.image, "rot90"),
        (tf.io.gfile, "walk"),
        (tf.data.experimental, "CsvDataset"),
        (tf.errors, "AbortedError"),
        (tf.sparse, "add"),
        (tf.python_io, "Reader"),
        (tf.data.TFRecordDataset("unread"), "window"),
        (tf.data.Dataset, "from_tensors"),
        (tf.Session(), "as_default"),
        (tf.train.Coordinator(), "stop_on_exception"),
        (tf.TFRecordReader(), "reset"),
    ],
)
def test_another_name_says_what_is_covered(owner, name):
    with pytest.raises(AttributeError, match=rf"has no tf\S*\.{name}\. It covers"):
        getattr(owner, name)


def test_tensorflow_1_spellings(tmp_path):
    path = str(tmp_path / "f")
    options = tf.python_io.TFRecordOptions(tf.python_io.TFRecordCompressionType.ZLIB)
    with tf.compat.v1.python_io.TFRecordWriter(path, options) as writer:
        writer.write_example({"raw": b"\1\0\2\0", "words": [tf.compat.as_bytes("글")]})
    (record,) = tf.python_io.tf_record_iterator(path, options)
    features = {"raw": tf.FixedLenFeature([], tf.string), "words": tf.VarLenFeature(tf.string)}
    parsed = tf.parse_single_example(record, features=features)
    assert tf.decode_raw(parsed["raw"], tf.int16).numpy().tolist() == [1, 2]
    assert tf.compat.as_str(tf.sparse_tensor_to_dense(parsed["words"], "")[0].numpy()) == "글"


def test_dtypes_mix_with_numpys():
    assert tf.int32 == np.int32 and tf.int32 != tf.int64 and tf.string != "no dtype"
    assert tf.constant("a").dtype == tf.string
    assert np.zeros(1, tf.uint8).dtype == tf.uint8.as_numpy_dtype
    assert {tf.float32: 1}[tf.constant(1.0).dtype] == 1


@pytest.mark.parametrize(
    ("tensor", "dtype", "expected"),
    [
        (tf.constant([[1, 2]])[0, 1], "int32", 2),
        (tf.constant(1.0) * 0.5, "float32", 0.5),
        (1 - tf.constant(3), "int32", -2),
        (tf.constant([255], tf.uint8) / 255, "float32", [1]),
        (tf.constant([1.0, 2.0]) - [0.5, 0.5], "float32", [0.5, 1.5]),
        (tf.constant(["a", "b"]) == "a", "bool", [True, False]),
        (tf.constant(7, shape=[2]), "int32", [7, 7]),
        (tf.cast([-1.9, 1.9], tf.int64), "int64", [-1, 1]),
        (tf.cast(257, tf.uint8), "uint8", 1),
        (tf.reshape([1, 2], [tf.constant(2), -1]), "int32", [[1], [2]]),
        (tf.reshape([1], []), "int32", 1),
        (tf.concat(tf.constant([[1], [2]]), 0), "int32", [[1], [2]]),
        (tf.squeeze([[1]], squeeze_dims=[0]), "int32", [1]),
        (tf.decode_raw(bytes=b"ab", out_type=tf.uint8), "uint8", [97, 98]),
        (tf.stack([tf.constant(1, tf.int64), 2]), "int64", [1, 2]),
        (tf.sparse.to_dense(tf.cast(tf.SparseTensor([[1]], [2], [2]), tf.int8)), "int8", [0, 2]),
    ],
)
def test_results_have_numpy(tensor, dtype, expected):
    plain = tensor.numpy()
    assert not isinstance(plain, tf.Tensor)
    assert (plain.dtype, plain.tolist()) == (dtype, expected)


def test_a_tensor_does_not_change_under_its_holder():
    array = np.array([1, 2])
    kept = changed = tf.constant(array)
    array[0] = 9
    changed += 1
    kept.numpy()[1] = 9
    assert (kept.tolist(), changed.tolist()) == ([1, 2], [2, 3])


def test_a_tensor_serves_as_an_array():
    tensor = tf.constant([[1, 2], [3, 4]])
    assert tensor.shape == [2, 2] == tensor.shape.as_list()
    assert (np.mean(tensor), f"{tensor[0][1]:02d}") == (2.5, "02")
    assert [row.numpy().tolist() for row in pickle.loads(pickle.dumps(tensor))] == tensor.tolist()
    assert repr(tensor[0]) == "Tensor([1 2], shape=(2,), dtype=int32)"
    assert tf.train.Int64List(value=tensor[1]).value == [3, 4]


@pytest.mark.parametrize(
    "function",
    [
        np.median,
        np.std,
        np.unique,
        np.cov,
        lambda x: np.percentile(x, [10, 90]),
        lambda x: np.concatenate([x, x]),
        lambda x: np.pad(x, 1, "reflect"),
        lambda x: x.std(axis=0),
        lambda x: x.mean(),
        lambda x: x.clip(2, 3) @ x.T,
        lambda x: x[x > 2],
    ],
)
def test_numpy_computes_the_same_on_a_tensor(function):
    array = np.float32([[1, 7, 3], [4, 2, 9]])
    np.testing.assert_array_equal(np.asarray(function(tf.constant(array))), function(array))


def test_results_can_be_written_again(tmp_path):
    features = {"r": tf.io.RaggedFeature(tf.int64), "s": tf.io.FixedLenFeature([], tf.string)}
    records = [tfrio.encode_example({"r": r, "s": b"\0"}) for r in ([1], [2, 3])]
    batch = tf.io.parse_example(records, features)
    assert [row.tolist() for row in batch["r"].numpy()] == [[1], [2, 3]]
    assert (batch["r"].shape, batch["r"].row_lengths().tolist()) == ([2, None], [1, 2])
    assert batch["r"].to_tensor(9, shape=[None, 3]).numpy().tolist() == [[1, 9, 9], [2, 3, 9]]
    with tf.io.TFRecordWriter(tmp_path / "f") as writer:
        writer.write_batch(batch)
        writer.write_example(tf.io.parse_single_example(records[0], features))
        writer.write(tf.constant(records[1]).numpy())
    assert list(tfrio.read_records(tmp_path / "f")) == records * 2


@pytest.mark.parametrize(
    ("function", "arguments", "error"),
    [
        (tf.reshape, ([1, 2, 3], [2, -1]), tf.errors.InvalidArgumentError),
        (tf.ensure_shape, ([1, 2], [3]), tf.errors.InvalidArgumentError),
        (
            tf.io.decode_png,
            (tf.io.encode_png(np.zeros((1, 1, 4), "u1")), 1, tf.float32),
            tf.errors.InvalidArgumentError,
        ),
        (tf.io.encode_jpeg, (np.zeros((2, 2, 3)),), TypeError),
        (tf.image.resize, (np.zeros((2, 2, 3)), (1, 0)), ValueError),
        (tf.cast, ("1", tf.int32), TypeError),
        (tf.constant, (1.5, tf.int32), TypeError),
        (tf.constant, (300, tf.uint8), ValueError),
        (tf.sparse.to_dense, ([1],), TypeError),
    ],
)
def test_bad_operations_are_refused(function, arguments, error):
    with pytest.raises(error):
        function(*arguments)


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_gfile(tmp_path, scheme):
    if scheme:
        require("fsspec")
    gfile, folder = tf.io.gfile, f"{scheme}{tmp_path}/a/b"
    assert not gfile.exists(folder)
    for _ in range(2):
        gfile.makedirs(folder)
    with gfile.GFile(f"{folder}/x.txt", "w") as file:
        file.write("하나\r\n")
        file.write(b"two")
    (path,) = gfile.glob(f"{folder}/*.txt")
    with tf.gfile.Open(path) as file:
        assert (file.size(), file.readlines()) == (11, ["하나\n", "two"])
    assert tf.io.read_file(tf.constant(path)).numpy() == "하나\r\ntwo".encode()
    assert gfile.isdir(folder) and gfile.listdir(folder) == ["x.txt"]
    gfile.remove(path)
    with pytest.raises(tf.errors.NotFoundError):
        gfile.GFile(path)
