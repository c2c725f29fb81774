import itertools
import threading

import numpy as np
import pytest

import tfrio
import tfrio.compat as tf
from support import frame

ID = {"id": tf.io.FixedLenFeature([], tf.int64)}


def numbers(count):
    return tf.data.Dataset.from_tensor_slices(np.arange(count))


def listed(dataset):
    return [element.numpy().tolist() for element in dataset]


@pytest.fixture
def paths(tmp_path):
    paths = [tmp_path / "a.tfrecord", tmp_path / "b.tfrecord"]
    for first, path in zip((0, 5), paths, strict=True):
        with tf.io.TFRecordWriter(path, "GZIP" if first else None) as writer:
            for i in range(first, first + 5):
                writer.write_example({"id": i, "ids": [i] * (i % 3), "rare": None if i == 7 else 1})
    return paths


def ids(records):
    return listed(records.map(lambda record: tf.io.parse_single_example(record, ID)["id"]))


def test_records_are_scalar_tensors_and_keep_trailing_zeros(tmp_path):
    (tmp_path / "f").write_bytes(frame(b"a\0", b""))
    dataset = tf.data.TFRecordDataset(tmp_path / "f")
    assert [record.numpy() for record in dataset] == [b"a\0", b""]
    assert [type(record) for record in dataset.as_numpy_iterator()] == [bytes, bytes]
    assert listed(dataset.batch(2)) == [[b"a\0", b""]]


def test_every_way_to_name_files_lasts_for_many_passes(paths):
    texts = list(map(str, paths))
    pattern = str(paths[0].parent / "*.tfrecord")
    for names in (paths, iter(paths), tf.constant(texts), np.array(texts), pattern):
        assert ids(tf.data.TFRecordDataset(names).repeat(2)) == [*range(10)] * 2
    assert sorted(ids(tf.data.TFRecordDataset(tf.data.Dataset.list_files(pattern)))) == [*range(10)]


def test_files_are_interleaved(paths):
    dataset = tf.data.TFRecordDataset(paths, num_parallel_reads=tf.data.AUTOTUNE)
    assert ids(dataset) == [0, 5, 1, 6, 2, 7, 3, 8, 4, 9]


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [
        (numbers(3).repeat().take(7), [0, 1, 2, 0, 1, 2, 0]),
        (numbers(3).repeat(0), []),
        (numbers(0).repeat(), []),
        (numbers(3).take(-1), [0, 1, 2]),
        (numbers(3).skip(-1), []),
        (numbers(7).skip(1).shard(3, 2), [3, 6]),
        (numbers(5).filter(lambda x: x % 2 == 0), [0, 2, 4]),
        (numbers(3).batch(2), [[0, 1], [2]]),
        (numbers(3).batch(2, drop_remainder=True), [[0, 1]]),
        (numbers(2).map(lambda x: (x, 1)).map(lambda x, y: x + y), [1, 2]),
        (numbers(3).prefetch(10**9), [0, 1, 2]),
        (
            numbers(3).map(lambda n: np.ones(int(n), int)).padded_batch(3),
            [[[0, 0], [1, 0], [1, 1]]],
        ),
        (numbers(2).padded_batch(2), [[0, 1]]),
    ],
)
def test_transformations(dataset, expected):
    assert listed(dataset) == listed(dataset) == expected


def test_shuffling_is_seeded_and_differs_by_epoch():
    order = listed(numbers(50).shuffle(10, seed=1).repeat(2))
    assert order == listed(numbers(50).shuffle(10, seed=1).repeat(2))
    assert sorted(order[:50]) == sorted(order[50:]) == [*range(50)]
    assert order[:50] != order[50:]
    assert all(value < place + 10 for place, value in enumerate(order[:50]))
    fixed = numbers(50).shuffle(99, reshuffle_each_iteration=False)
    assert listed(fixed) == listed(fixed) != [*range(50)]


def test_prefetch_works_on_a_thread_that_ends_with_the_loop():
    threads = set()

    def note(x):
        threads.add(threading.current_thread())
        return x

    assert listed(numbers(3).repeat().map(note).prefetch(2).take(4)) == [0, 1, 2, 0]
    (thread,) = threads
    thread.join(30)
    assert not thread.is_alive()


def test_prefetch_yields_what_came_before_an_error(tmp_path):
    (tmp_path / "f").write_bytes(frame(b"a", b"b", b"c")[:-1])
    records = tf.data.TFRecordDataset(tmp_path / "f").prefetch(8).as_numpy_iterator()
    assert list(itertools.islice(records, 2)) == [b"a", b"b"]
    with pytest.raises(tf.errors.DataLossError):
        next(records)


@pytest.mark.parametrize("batched", [False, True])
def test_a_parse_error_names_the_file_and_record(paths, batched):
    records = tf.data.TFRecordDataset(paths).shuffle(10, seed=0)
    features = {"rare": tf.io.FixedLenFeature([], tf.int64)}
    dataset = (records.batch(4) if batched else records).map(
        lambda serialized: tf.io.parse_example(serialized, features)
    )
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        list(dataset)
    error = caught.value
    assert (error.path, error.record, error.feature) == (str(paths[1]), 2, "rare")
    assert str(error).startswith(f"{paths[1]}: record 2: feature 'rare': ")


def test_sparse_results_are_batched_and_come_out_plain(paths):
    features = {"ids": tf.io.VarLenFeature(tf.int64)}
    dataset = tf.data.TFRecordDataset(paths).map(lambda r: tf.io.parse_example(r, features))
    batch = dataset.batch(3).as_numpy_iterator().next()["ids"]
    assert (type(batch), type(batch.values)) == (tfrio.Sparse, np.ndarray)
    assert batch.to_dense().tolist() == [[0, 0], [1, 0], [2, 2]]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda n: np.zeros(int(n)), r"shape \[0\] with \[1\]"),
        (lambda n: 1.5 if n else 1, "int32 with float32"),
        (lambda n: {"a": 1, "b": 2} if n else {"a": 1}, "keys"),
    ],
)
def test_unlike_elements_are_not_batched(make, reason):
    with pytest.raises(ValueError, match=reason):
        list(numbers(2).map(make).batch(2))


def test_padding_never_cuts():
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot pad"):
        list(numbers(4).batch(4).padded_batch(1, [3]))


@pytest.mark.parametrize(
    ("method", "arguments"),
    [("batch", [0]), ("shuffle", [0]), ("shard", [2, 2]), ("take", [-2]), ("prefetch", [-2])],
)
def test_bad_arguments_fail_at_once(method, arguments):
    with pytest.raises(ValueError, match="must be"):
        getattr(numbers(1), method)(*arguments)


def test_errors_have_tensorflows_names(tmp_path):
    with pytest.raises(tf.errors.NotFoundError):
        list(tf.data.TFRecordDataset(tmp_path / "absent"))
    iterator = iter(numbers(1))
    assert iterator.get_next().numpy() == 0
    with pytest.raises(tf.errors.OutOfRangeError):
        iterator.get_next()


def test_the_iteration_goes_on_after_a_batch_that_fails():
    rows = tf.data.Dataset.from_tensor_slices([1, 2, 1, 1]).map(lambda n: np.zeros(int(n)))
    batches = iter(rows.batch(2))
    with pytest.raises(tf.errors.InvalidArgumentError):
        next(batches)
    assert listed(batches) == [[[0], [0]]]


def thirds_fail(count):
    return numbers(count).map(lambda n: tf.reshape(n, [2]) if n % 3 == 0 else n)


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [
        (thirds_fail(6), [1, 2, 4, 5]),
        (thirds_fail(8).batch(3), [[1, 2, 4], [5, 7]]),
        (thirds_fail(8).skip(1).take(3), [2, 4, 5]),
        (thirds_fail(3).cache().repeat(2).prefetch(1), [1, 2, 1, 2]),
        (thirds_fail(1).repeat(), []),
        (thirds_fail(5).flat_map(numbers), [0, 0, 1, 0, 1, 2, 3]),
        (tf.data.Dataset.zip(thirds_fail(5), numbers(5)).map(lambda a, b: a * b), [1, 4, 16]),
    ],
)
def test_ignore_errors_drops_only_the_elements_that_fail(dataset, expected):
    assert listed(dataset.ignore_errors()) == expected


@pytest.mark.parametrize("size", [1, 4, 100])
def test_a_shuffle_loses_nothing_to_an_error(size):
    found = listed(thirds_fail(30).shuffle(size, seed=0).ignore_errors())
    assert sorted(found) == [n for n in range(30) if n % 3]


def test_ignore_errors_goes_on_with_the_next_file(tmp_path, caplog):
    (tmp_path / "a").write_bytes(frame(b"a", b"cut")[:-1])
    (tmp_path / "b").write_bytes(frame(b"b"))
    paths = [str(tmp_path / name) for name in ("a", "absent", "b")]
    names = tf.data.Dataset.from_tensor_slices(paths)
    for records in (tf.data.TFRecordDataset(paths[::2]), tf.data.TFRecordDataset(names)):
        assert list(records.ignore_errors(log_warning=True).as_numpy_iterator()) == [b"a", b"b"]
    assert len(caplog.records) == 3


def test_ignore_errors_hides_no_mistake_in_the_script(tmp_path):
    with pytest.raises(tf.errors.NotFoundError):
        list(tf.data.TFRecordDataset(tmp_path / "absent").map(len).repeat(2).ignore_errors())
    with pytest.raises(AttributeError):
        list(numbers(2).map(lambda n: n.misspelled).ignore_errors())
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(numbers(2).map(lambda n: next(iter(()))).ignore_errors())


def test_a_list_of_tensors_and_other_rows_keeps_their_dtype():
    c, image = tf.constant, np.zeros((2, 2), np.uint8)
    assert c([c([1.0, 2.0]), [c(1.0), c(2.0)]]).dtype == tf.float32
    assert c([np.float32([1]), c([2.0])]).dtype == tf.float32
    assert c([c(1), np.int32(2)]).dtype == tf.int32
    assert c([image, c(image)]).dtype == tf.uint8
