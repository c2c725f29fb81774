"""The writers, and reading a file that is still being written."""

import gzip

import pytest

import tfrio
import tfrio.compat as tf
from support import frame


@pytest.mark.parametrize("options", [None, 0, tf.io.TFRecordOptions()])
def test_the_writer_works_in_place_and_ignores_the_name(tmp_path, options):
    path = tmp_path / "a.gz"
    path.write_bytes(frame(b"old"))
    with pytest.raises(KeyError), tf.io.TFRecordWriter(path, options) as writer:
        assert path.read_bytes() == b""
        writer.write(b"new")
        raise KeyError
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, frame(b"new"))]


def test_a_dataset_is_written_if_it_holds_scalar_strings(tmp_path):
    writer = tf.data.experimental.TFRecordWriter(tf.constant(str(tmp_path / "a")), "GZIP")
    strings = tf.data.Dataset.from_tensor_slices([b"a\0", b""])
    writer.write(strings)
    assert gzip.decompress((tmp_path / "a").read_bytes()) == frame(b"a\0", b"")
    for dataset in (strings.batch(2), strings.map(lambda _: 1), strings.enumerate(), [b"a"]):
        with pytest.raises(TypeError, match="expected a"):
            writer.write(dataset)


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_the_iterator_goes_on_when_its_file_has_grown(tmp_path, compression):
    (path := tmp_path / "events").touch()
    records = tf.compat.v1.io.tf_record_iterator(path)
    for added in ([], [b"a", b"bc"], [], [b""], [b"d"]):
        with tfrio.TFRecordWriter(path, compression, append=True) as writer:
            for record in added:
                writer.write(record)
        assert (list(records), list(records)) == (added, [])


def test_a_cut_record_is_an_error_until_it_is_whole(tmp_path):
    path, data = tmp_path / "events", frame(b"a", b"bc", b"d")
    path.write_bytes(data[:30])
    records = tf.io.tf_record_iterator(path)
    assert next(records) == b"a"
    for _ in range(2):
        with pytest.raises(tf.errors.DataLossError):
            next(records)
    with path.open("ab") as file:
        file.write(data[30:])
    assert list(records) == [b"bc", b"d"]


@pytest.mark.parametrize("other", [frame(b"x", b"y", b"z"), frame(b"a"), frame(b"longer") * 3])
def test_the_records_of_another_file_do_not_follow(tmp_path, other):
    (path := tmp_path / "events").write_bytes(frame(b"a", b"b"))
    records = tf.io.tf_record_iterator(path)
    assert list(records) == [b"a", b"b"]
    path.write_bytes(other)
    with pytest.raises(tf.errors.DataLossError):
        next(records)
    records.close()
    assert list(records) == []
