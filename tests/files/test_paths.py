import gzip
import io
import os
import pickle
import subprocess
import threading

import pytest

import tfrio
from streams import COMPRESS, Trickle, payloads
from support import frame, require
from tfrio._storage.paths import fetch_ranges, resolve


@pytest.fixture(params=["local", "memory"])
def folder(request, tmp_path):
    """A folder's name, and a function that puts files in it; each holds its name unless told."""
    if request.param == "memory":
        require("fsspec")
        import fsspec

        root, store = f"memory:/{tmp_path}", fsspec.filesystem("memory").pipe_file
    else:
        root = str(tmp_path)

        def store(path, data):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(data)

    def put(*names, data=None):
        for name in names:
            store(f"{root}/{name}", frame(name.encode()) if data is None else data)

    return root, put


def names(paths):
    return [record.decode() for record in tfrio.read_records(paths)]


def test_patterns_are_sorted_and_pass_over_hidden_files_and_indexes(folder):
    root, put = folder
    put("b", "a", "c", ".hidden", "a.index", "sub/d", ".staging/e")
    assert names(f"{root}/*") == ["a", "b", "c"]
    assert names(f"{root}/**") == ["a", "b", "c", "sub/d"]
    assert names(f"{root}/.h*") == [".hidden"]
    assert names(f"{root}/su?") == ["sub/d"]
    assert [file.name for file in resolve(f"{root}/[ab]")] == [f"{root}/a", f"{root}/b"]


def test_lists_keep_their_order_and_repeats(folder):
    root, put = folder
    put("a", "b1", "b2")
    assert names([f"{root}/b*", f"{root}/a", f"{root}/a"]) == ["b1", "b2", "a", "a"]
    assert names({f"{root}/b2", f"{root}/a", f"{root}/b1"}) == ["a", "b1", "b2"]


def test_an_existing_file_wins_over_a_pattern(folder):
    root, put = folder
    put("x[1]", "x1", "y@2")
    assert names([f"{root}/x[1]", f"{root}/y@2"]) == ["x[1]", "y@2"]


def test_folders_pass_over_what_is_plainly_something_else(folder):
    root, put = folder
    put("data", "more.tfrecord", ".hidden", "data.index")
    put("packed.bin", data=gzip.compress(frame(b"packed.bin")))
    put("_SUCCESS", data=b"")
    put("info.json", "more.tfrecord.json", data=b'{"records": 2}')
    put("README", data="Données d'entraînement\n".encode("latin-1"))
    put("labels.csv.gz", data=gzip.compress(b"a,b\n1,2\n"))
    assert names(root) == names(root + "/") == ["data", "more.tfrecord", "packed.bin"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("b.tfrecord", b"<html>Forbidden</html>"),
        ("b-00000-of-00001", b"upload failed\n"),
        ("b", b"version https://git-lfs.github.com/spec/v1\n"),
        ("b", b"\xff" + frame(b"damaged")[1:]),
    ],
)
def test_folders_do_not_hide_broken_shards(folder, name, data):
    root, put = folder
    put("a")
    put(name, data=data)
    with pytest.raises(tfrio.DataLossError) as caught:
        names(root)
    assert caught.value.path == f"{root}/{name}"


def test_sharded_names_need_every_shard(folder):
    root, put = folder
    shards = ["t-00000-of-00002", "t-00001-of-00002"]
    put(*shards, "t-00000-of-00003", "t-00002-of-00003", "t-00000-of-00001.tfr")
    assert names(f"{root}/t@2") == shards
    assert names(f"{root}/t@1.tfr") == ["t-00000-of-00001.tfr"]
    with pytest.raises(FileNotFoundError, match="t-00001-of-00003"):
        tfrio.read_records(f"{root}/t@3")


@pytest.mark.parametrize("name", ["absent", "absent*", "absent@2", "notes"])
def test_no_match_fails_at_the_call(folder, name):
    root, put = folder
    put("notes/a.txt", data=b"nothing here\n")
    with pytest.raises(FileNotFoundError, match=name[:5]):
        tfrio.read_records(f"{root}/{name}")


def test_files_survive_pickling_and_serve_ranges(folder):
    root, put = folder
    put("a", data=b"0123456789")
    [file] = pickle.loads(pickle.dumps(resolve(f"{root}/a")))
    stream = io.BytesIO(b"..abcdef")
    stream.seek(2)
    files = [file, *resolve(stream), file, file]
    assert fetch_ranges(files, [1, 1, 8, 4], [3, 3, 20, 4]) == [b"12", b"bc", b"89", b""]
    assert [file.size() for file in files[:2]] == [10, 6]
    assert not any(file.sibling(".index").exists() for file in files)


def test_every_spelling_of_a_local_path(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9")
    path.write_bytes(frame(b"x"))
    assert names([path, str(path), bytes(path), f"file://{path}"]) == ["x"] * 4
    assert names(tmp_path.iterdir()) == ["x"]


def test_wrong_arguments(tmp_path):
    with pytest.raises(FileNotFoundError, match="empty"):
        tfrio.read_records([])
    with pytest.raises(TypeError, match="not int"):
        tfrio.read_records(3)
    with pytest.raises(TypeError, match="binary mode"):
        tfrio.read_records(io.StringIO("text"))
    with pytest.raises(ValueError, match="SNAPPY"):
        tfrio.read_records(io.BytesIO(), compression_type="SNAPPY")


def test_a_file_object_is_read_from_where_it_stands_and_left_open():
    stream = io.BytesIO(b"preamble" + frame(b"a", b"b"))
    stream.seek(8)
    assert names(stream) == ["a", "b"]
    assert not stream.closed


@pytest.mark.parametrize("compression", COMPRESS)
@pytest.mark.parametrize("step", [1, 7, 1000])
def test_short_reads(compression, step):
    records = payloads(50)
    stream = Trickle(COMPRESS[compression](frame(*records)), step)
    assert list(tfrio.read_records(stream)) == records


@pytest.mark.parametrize("compression", COMPRESS)
def test_pipes(tmp_path, compression):
    records = payloads(3000, size=300)
    source, fifo = tmp_path / "source", tmp_path / "fifo"
    source.write_bytes(COMPRESS[compression](frame(*records)))
    with subprocess.Popen(["cat", source], stdout=subprocess.PIPE) as cat:
        assert list(tfrio.read_records(cat.stdout)) == records

    def feed():
        with tfrio.TFRecordWriter(fifo, compression, atomic=True) as writer:
            for record in records:
                writer.write(record)

    os.mkfifo(fifo)
    feeder = threading.Thread(target=feed, daemon=True)
    feeder.start()
    assert list(tfrio.read_records(fifo)) == records
    feeder.join()
    assert fifo.is_fifo()


@pytest.mark.timeout(20)
@pytest.mark.parametrize("compression", COMPRESS)
def test_a_flushed_record_comes_through_a_pipe_that_stays_open(compression):
    out, into = os.pipe()
    with open(out, "rb") as source, open(into, "wb") as sink:
        with tfrio.TFRecordWriter(sink, compression) as writer:
            records = tfrio.read_records(source)
            for record in (b"first", b"second"):
                writer.write(record)
                writer.flush()
                assert next(records) == record
        sink.close()
        assert list(records) == []


def test_a_stream_is_not_silently_empty_the_second_time():
    files = resolve(Trickle(frame(b"a"), 100))
    assert names(files) == ["a"]
    with pytest.raises(ValueError, match="only once"):
        names(files)


def test_a_non_blocking_pipe_is_not_taken_for_ended():
    out, into = os.pipe()
    os.set_blocking(out, False)
    with open(out, "rb") as source, open(into, "wb"), pytest.raises(BlockingIOError):
        names(source)
