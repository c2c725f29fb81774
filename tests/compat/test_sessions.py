"""What the scripts do not show: errors, early reads, text and files."""

import gzip
import random
import zlib

import numpy as np
import pytest

import tfrio.compat.v1 as tf
from support import frame, require, run_python
from tfrio import encode_example
from tfrio.compat._streams import shuffled


def get_next(dataset):
    return dataset.make_one_shot_iterator().get_next()


def drain(fetches):
    results = []
    with tf.Session() as session, pytest.raises(tf.errors.OutOfRangeError):
        while True:
            results.append(session.run(fetches))
    return results


def test_looking_at_a_shape_loses_no_element_and_repeats_no_call():
    once, calls = iter(range(4)), []
    dataset = tf.data.Dataset.from_generator(lambda: once, tf.int64)
    value = get_next(dataset.map(lambda x: calls.append(int(x)) or x))
    batch = tf.train.batch([value + 1], 2)
    assert (batch.shape, batch.dtype) == ([2], tf.int64)
    assert [rows.tolist() for rows in drain(batch)] == [[1, 2], [3, 4]]
    assert calls == [0, 1, 2, 3]


@pytest.mark.parametrize("records", [[b"a"], [b"a", b"b"]])
def test_damage_is_raised_by_the_run_and_never_looks_like_the_end(tmp_path, records):
    (tmp_path / "f").write_bytes(frame(*records)[:-1])
    value, session = get_next(tf.data.TFRecordDataset(tmp_path / "f")), tf.Session()
    assert [session.run(value) for _ in records[1:]] == records[:-1]
    with pytest.raises(tf.errors.DataLossError):
        session.run(value)
    with pytest.raises(RuntimeError, match="after an error"):
        session.run(value)


def test_a_list_of_records_is_parsed_as_a_batch():
    dataset = tf.data.Dataset.from_tensor_slices([encode_example({"n": n}) for n in (4, 5)])

    def parse(record):
        return tf.parse_example([record], {"n": tf.FixedLenFeature([], tf.int64)})["n"]

    record = tf.data.make_one_shot_iterator(dataset=dataset).get_next()
    for fetch in (parse(record), get_next(dataset.map(parse))):
        assert [rows.tolist() for rows in drain(fetch)] == [[4], [5]]


def test_a_sparse_batch_is_split_into_rows():
    records = tf.data.Dataset.from_tensor_slices(
        [encode_example({"v": v}) for v in ([7, 8], None, 9)]
    )
    batches = records.batch(3).map(lambda r: tf.parse_example(r, {"v": tf.VarLenFeature(tf.int64)}))
    rows = drain(tf.sparse.to_dense(get_next(batches.unbatch())["v"]))
    assert [row.tolist() for row in rows] == [[7, 8], [0, 0], [9, 0]]


def test_a_deferred_value_is_never_taken_for_its_value():
    value = get_next(tf.data.Dataset.from_tensor_slices([1, 2]))
    for use in (bool, int, np.asarray):
        with pytest.raises(TypeError, match=r"Session\.run"):
            use(value)


def test_a_placeholder_gives_its_dtype_to_what_is_fed():
    sizes, text, session = (
        tf.placeholder(tf.float32, [None]),
        tf.placeholder(tf.string),
        tf.Session(),
    )
    halves, word = session.run([sizes / 2, text], {sizes: [1, 2], text: "글"})
    assert (halves.dtype, halves.tolist(), word) == (np.float32, [0.5, 1], "글".encode())
    with pytest.raises(TypeError, match="keys of feed_dict"):
        session.run(sizes, {"Placeholder:0": [1]})
    with pytest.raises(TypeError, match="cannot be fed"):
        tf.data.TFRecordDataset(text)


def test_a_python_function_with_no_results_runs_in_a_session():
    calls, number = [], tf.placeholder(tf.int32)
    tf.Session().run(tf.py_function(lambda x: calls.append(x.numpy()), [number], []), {number: 3})
    assert calls == [3]


def test_read_and_read_up_to_share_their_place(tmp_path):
    (tmp_path / "a").write_bytes(frame(b"0", b"1", b"2", b"3"))
    (tmp_path / "b").write_bytes(frame(b"4"))
    queue = tf.train.string_input_producer([tmp_path / "a", tmp_path / "b"], 1, shuffle=False)
    reader, session = tf.TFRecordReader(), tf.Session()
    (_, one), (keys, two) = reader.read(queue), reader.read_up_to(queue, 2)
    assert session.run(one) == b"0"
    assert [session.run(two).tolist() for _ in range(2)] == [[b"1", b"2"], [b"3"]]
    assert session.run(keys).tolist() == [f"{tmp_path}/b:0".encode()]


def test_each_queue_has_a_runner_in_its_graph():
    def names():
        return [runner.name for runner in tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)]

    tf.reset_default_graph()
    _, record = tf.TFRecordReader().read(tf.train.string_input_producer(["unread"]))
    with tf.Graph().as_default():
        tf.train.batch([record], 2)
        tf.train.shuffle_batch([record], 2, 9, 4, name="mixed")
        assert names() == ["batch", "mixed"]
    assert names() == ["input_producer"]


def test_shuffle_batch_mixes_the_records(tmp_path):
    records = [b"%02d" % number for number in range(40)]
    (tmp_path / "f").write_bytes(frame(*records))
    _, record = tf.TFRecordReader().read(tf.train.string_input_producer([tmp_path / "f"], 1))
    found = np.concatenate(drain(tf.train.shuffle_batch([record], 4, 30, 10, seed=1))).tolist()
    assert found != sorted(found) == records


@pytest.mark.parametrize("size", [1, 2, 7, 8, 50, 99])
def test_a_seed_gives_the_order_of_a_plain_buffer(size):
    generator, buffer, expected = random.Random(3), [], []
    for item in range(50):
        buffer.append(item)
        if len(buffer) == size:
            chosen = generator.randrange(size)
            buffer[chosen], buffer[-1] = buffer[-1], buffer[chosen]
            expected.append(buffer.pop())
    generator.shuffle(buffer)
    assert list(shuffled(range(50), size, random.Random(3))) == expected + buffer


def test_a_cache_keeps_only_a_whole_pass_and_is_not_changed_by_its_readers():
    cached = tf.data.Dataset.from_tensor_slices({"a": [1, 2]}).cache()
    next(iter(cached))
    popped = cached.repeat(3).map(lambda element: element.pop("a"))
    assert list(popped.as_numpy_iterator()) == [1, 2] * 3


def test_a_coordinator_raises_the_error_that_stopped_it():
    coordinator = tf.train.Coordinator()
    coordinator.request_stop(KeyError("first"))
    with pytest.raises(KeyError, match="first"):
        coordinator.join()


@pytest.mark.parametrize(("kind", "codec"), [("GZIP", gzip), ("ZLIB", zlib)])
def test_compressed_lines(tmp_path, kind, codec):
    (tmp_path / "f").write_bytes(codec.compress(b"a\r\n\nb"))
    lines = tf.data.TextLineDataset(tmp_path / "f", kind)
    assert list(lines.as_numpy_iterator()) == [b"a", b"", b"b"]


@pytest.mark.parametrize(("kind", "codec"), [("GZIP", gzip), ("ZLIB", zlib)])
def test_joined_streams_of_lines_are_read_and_damaged_ones_refused(tmp_path, kind, codec):
    data = codec.compress(b"a\nb") + codec.compress(b"c\nd")
    lines = tf.data.TextLineDataset(tmp_path / "f", kind)
    (tmp_path / "f").write_bytes(data)
    assert list(lines.as_numpy_iterator()) == [b"a", b"bc", b"d"]
    for damaged in (data[:-1], data + b"more"):
        (tmp_path / "f").write_bytes(damaged)
        with pytest.raises(tf.errors.DataLossError, match="f: "):
            list(lines)


@pytest.mark.parametrize("line", ["1", "1,2,3", "x,2", "1_0,2", "3000000000,2", "1,", '1,"2'])
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "f").write_text(f"1,2\n{line}\n")
    lines = tf.data.TextLineDataset(tmp_path / "f").batch(2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="f: line 2: "):
        list(lines.map(lambda batch: tf.decode_csv(batch, [[0], []])))


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_copy_and_rename_overwrite_only_when_told(tmp_path, scheme):
    if scheme:
        require("fsspec")
    folder = f"{scheme}{tmp_path}/d"
    a, b = f"{folder}/a", f"{folder}/b"
    tf.gfile.MkDir(folder)
    with tf.gfile.Open(a, "w") as file:
        file.write("text")
    tf.gfile.Copy(a, b)
    for function in (tf.gfile.Copy, tf.gfile.Rename):
        with pytest.raises(tf.errors.AlreadyExistsError):
            function(a, b)
        function(a, a, overwrite=True)
    tf.gfile.Rename(a, b, overwrite=True)
    assert (tf.gfile.ListDirectory(folder), tf.read_file(b).numpy()) == (["b"], b"text")
    tf.gfile.DeleteRecursively(folder)
    assert not tf.gfile.Exists(folder)


def test_list_files_sorts_all_matches_together(tmp_path):
    for name in ("t-0", "t-1", "t-2"):
        (tmp_path / name).touch()
    names = tf.data.Dataset.list_files([f"{tmp_path}/t-2", f"{tmp_path}/t-[^02]"], shuffle=False)
    assert [name[-3:] for name in names.as_numpy_iterator()] == [b"t-1", b"t-2"]


def test_flags_are_loaded_late_and_parsed_on_use():
    script = """
        import sys
        import tfrio.compat.v1 as tf
        assert "absl" not in sys.modules
        tf.app.flags.DEFINE_integer("size", 1, "")
        settings = tf.contrib.training.HParams(size=tf.flags.FLAGS.size)
        tf.enable_eager_execution()
        iterator = tf.data.Dataset.from_tensor_slices([7]).make_one_shot_iterator()
        print(settings.values(), iterator.get_next().numpy())
    """
    assert run_python(script, "--size=3") == "{'size': 3} 7\n"
