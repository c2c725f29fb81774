import errno
import gzip
import io
import os
import pickle
import random
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfrio
from streams import COMPRESS, DECOMPRESS, flipped, payloads, read_until_error
from support import frame, run_python

needs_full_disk = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


def write(path, records, options=None, **arguments):
    with tfrio.TFRecordWriter(path, options, **arguments) as writer:
        for record in records:
            writer.write(record)
    return writer


def test_the_bytes_are_tensorflows(path):
    writer = write(path, [b"hello", b""])
    assert path.read_bytes() == bytes.fromhex(
        "0500000000000000 eab2043e 68656c6c6f bb1f1c19 0000000000000000 29039807 d8ea82a2"
    )
    assert writer.records_written == 2


def test_records_of_every_type_and_size(path):
    large = np.random.default_rng(0).bytes(3 << 20)
    write(path, [b"a", large, bytearray(b"b"), memoryview(b"xc")[1:], "é"])
    assert path.read_bytes() == frame(b"a", large, b"b", b"c", "é".encode())


def test_every_method_writes_what_the_encoder_gives(path):
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_example(values={"x": 1})
        writer.write_batch({"x": np.array([2, 3])})
        writer.write_sequence_example({"x": 4}, {"steps": [[1], [2, 3]]})
        writer.write_sequence_batch(None, {"steps": np.array([[[5], [6]]])})
    assert list(tfrio.read_records(path)) == [
        *(tfrio.encode_example({"x": x}) for x in (1, 2, 3)),
        tfrio.encode_sequence_example({"x": 4}, {"steps": [[1], [2, 3]]}),
        tfrio.encode_sequence_example({}, {"steps": [[5], [6]]}),
    ]


def test_one_schema_serves_both_directions(path):
    features = {"image": tfrio.RawFeature([2, 2], "uint8"), "y": tfrio.FixedLenFeature([], "int64")}
    images = np.arange(12, dtype=np.uint8).reshape(3, 2, 2)
    with tfrio.TFRecordWriter(path, features=features) as writer:
        writer.write_example({"image": images[0], "y": 0})
        with pytest.raises(ValueError, match="image"):
            writer.write_example({"image": images, "y": 0})
        writer.write_batch({"image": images[1:], "y": [1, 2]})
    [batch] = tfrio.read_batches(path, features, 10)
    np.testing.assert_array_equal(batch["image"], images)


def test_feature_lists_are_stored_by_their_schema(path):
    lists = {"position": tfrio.RawFeature([2], "float64")}
    positions = np.random.default_rng(0).random((3, 4, 2))
    with tfrio.TFRecordWriter(path, sequence_features=lists) as writer:
        writer.write_sequence_example({"id": 0}, {"position": positions[0]})
        with pytest.raises(ValueError, match="position"):
            writer.write_sequence_example(None, {"position": np.zeros((4, 3))})
        writer.write_sequence_batch({"id": [1, 2]}, {"position": positions[1:]})
    read = [steps["position"] for _, steps in tfrio.read_examples(path, sequence_features=lists)]
    np.testing.assert_array_equal(read, positions)


def test_a_name_says_how_a_file_is_compressed_unless_options_do(tmp_path):
    for name, options, found in [("a.gz", None, "GZIP"), ("a.zz", None, "ZLIB"), ("a.gz", "", "")]:
        write(tmp_path / name, [b"a"], options)
        assert DECOMPRESS[found]((tmp_path / name).read_bytes()) == frame(b"a")


def test_a_call_that_fails_on_its_input_writes_nothing(path):
    with tfrio.TFRecordWriter(path) as writer:
        writer.write(b"before")
        with pytest.raises(TypeError):
            writer.write(None)
        with pytest.raises(ValueError, match="'x'"):
            writer.write_batch({"x": [*range(100_000), 2**70]})
        writer.write(b"after")
    assert (path.read_bytes(), writer.records_written) == (frame(b"before", b"after"), 2)


@pytest.mark.parametrize(
    "arguments", [{"options": "zip"}, {"threads": 0, "index": True}, {"features": {"x": 1}}]
)
def test_wrong_arguments_leave_the_file_alone(path, arguments):
    path.write_bytes(b"precious")
    with pytest.raises((TypeError, ValueError)):
        tfrio.TFRecordWriter(path, **arguments)
    assert (path.read_bytes(), os.listdir(path.parent)) == (b"precious", ["data"])


@pytest.mark.parametrize("arguments", [{}, {"atomic": True}, {"index": True}])
def test_a_bad_destination_fails_at_once(path, arguments):
    with pytest.raises(FileNotFoundError, match="data/a"):
        tfrio.TFRecordWriter(path / "a", **arguments)
    path.mkdir()
    with pytest.raises(IsADirectoryError):
        tfrio.TFRecordWriter(path, **arguments)
    assert os.listdir(path.parent) == ["data"]


def test_a_closed_writer(path):
    writer = write(path, [b"a"])
    writer.close()
    for call in (lambda: writer.write(b"b"), lambda: writer.write_example({}), writer.flush):
        with pytest.raises(ValueError, match="closed"):
            call()
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(writer)


def test_an_exception_keeps_what_was_written_in_place(path):
    with pytest.raises(KeyError), tfrio.TFRecordWriter(path, "GZIP", atomic=False) as writer:
        writer.write(b"a")
        raise KeyError
    assert gzip.decompress(path.read_bytes()) == frame(b"a")


def test_file_objects_that_take_little_or_return_nothing():
    class Raw(io.RawIOBase):
        data = b""

        def writable(self):
            return True

        def write(self, data):
            self.data += bytes(data[:3])
            return min(len(data), 3)

    class Simple:
        data = b""

        def write(self, data):
            self.data += data

    for stream in (Raw(), Simple()):
        write(stream, [b"hello"])
        assert stream.data == frame(b"hello")
    with pytest.raises(ValueError, match="file object"):
        tfrio.TFRecordWriter(io.BytesIO(), atomic=True)
    with open(__file__, "rb") as stream, pytest.raises(ValueError, match="not open for writing"):
        tfrio.TFRecordWriter(stream)


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_threads_share_a_writer(path, compression):
    def work(thread):
        for start in range(0, 2000, 4):
            writer.write_example({"id": [thread, start], "pad": bytes(500)})
            writer.write_batch({"id": [[thread, start + i] for i in (1, 2, 3)]})
            if start % 400 == 0:
                writer.flush()

    with tfrio.TFRecordWriter(path, compression) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    ids = np.array([example["id"] for example in tfrio.read_examples(path)])
    for thread in range(4):
        assert ids[ids[:, 0] == thread, 1].tolist() == list(range(2000))


def test_atomic_replaces_the_file_only_on_a_clean_close(path):
    write(path, [b"old"])
    path.chmod(0o600)
    with pytest.raises(KeyError), tfrio.TFRecordWriter(path, atomic=True, index=True) as writer:
        writer.write(b"lost")
        writer.flush()
        assert list(tfrio.read_records(path.parent)) == [b"old"]
        raise KeyError
    assert (os.listdir(path.parent), path.read_bytes()) == (["data"], frame(b"old"))
    write(path, [b"new"], atomic=True)
    assert (os.listdir(path.parent), path.read_bytes()) == (["data"], frame(b"new"))
    assert path.stat().st_mode & 0o777 == 0o600


def test_atomic_syncs_the_file_before_the_rename_and_the_folder_after(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    write(path, [b"a"], atomic=True)
    assert synced == [(path.stat().st_ino, False), (path.parent.stat().st_ino, True)]


def test_atomic_follows_links_long_names_and_a_change_of_folder(tmp_path, monkeypatch):
    target = tmp_path / ("n" * 255)
    (tmp_path / "link").symlink_to(target)
    monkeypatch.chdir(tmp_path)
    with tfrio.TFRecordWriter("link", atomic=True) as writer:
        monkeypatch.chdir("..")
        writer.write(b"a")
    assert target.read_bytes() == frame(b"a")


@pytest.mark.parametrize("atomic", [False, True])
@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_append(path, compression, atomic):
    write(path, [b"a"], compression, append=True, atomic=atomic)
    before = path.read_bytes()
    write(path, [], append=True, atomic=atomic)
    assert path.read_bytes() == before
    assert write(path, [b"b", b"c"], append=True, atomic=atomic).records_written == 2
    assert DECOMPRESS[compression](path.read_bytes()) == frame(b"a", b"b", b"c")


@pytest.mark.parametrize(
    "data",
    [
        frame(b"a", b"b")[:-1],
        frame(b"a", b"b")[:20],
        frame(b"a") + bytes(16),
        flipped(frame(b"a", b"b"), 8 * 29),
        gzip.compress(flipped(frame(b"a", b"b"), 8 * 29)),
        gzip.compress(frame(b"a"))[:-1],
        b"id,label\n1,cat\n",
    ],
    ids=range(7),
)
def test_append_refuses_a_damaged_tail(path, data):
    path.write_bytes(data)
    with pytest.raises(tfrio.DataLossError, match="repair") as caught:
        tfrio.TFRecordWriter(path, append=True)
    assert (caught.value.path, path.read_bytes()) == (str(path), data)


@pytest.mark.parametrize(("existing", "options"), [("", "GZIP"), ("GZIP", ""), ("ZLIB", None)])
def test_append_refuses_what_would_not_read_back(path, existing, options):
    path.write_bytes(COMPRESS[existing](frame(b"a")))
    with pytest.raises(ValueError, match="cannot append"):
        tfrio.TFRecordWriter(path, options, append=True)


def test_append_refuses_an_empty_member_at_which_tensorflow_stops(path):
    path.write_bytes(data := COMPRESS["GZIP"](frame(b"a")) + COMPRESS["GZIP"](b""))
    with pytest.raises(ValueError, match="empty GZIP member.*repair"):
        write(path, [b"b"], append=True)
    assert path.read_bytes() == data
    write(path, [], "GZIP")
    write(path, [b"b"], append=True)
    assert zlib.decompress(path.read_bytes(), 31) == frame(b"b")


def test_the_index_covers_every_record_also_when_appending(path):
    records = payloads(3000, size=1000)
    write(path, records[:1000])
    write(path, records[1000:], append=True, index=True)
    lines = np.loadtxt(f"{path}.index", dtype=int)
    data = path.read_bytes()
    assert [data[start : start + size] for start, size in lines] == [frame(r) for r in records]
    write(path, [b"hello", b""], index=True)
    assert path.with_suffix(".index").read_text() == "0 21\n21 16\n"


@pytest.mark.parametrize("compression", COMPRESS)
def test_dropping_a_writer_closes_it(path, compression):
    tfrio.TFRecordWriter(path, compression).write(b"a")
    assert DECOMPRESS[compression](path.read_bytes()) == frame(b"a")


def test_dropping_an_atomic_writer_discards_it_with_a_warning(path):
    with pytest.warns(RuntimeWarning, match="never closed"):
        tfrio.TFRecordWriter(path, atomic=True).write(b"a")
    assert os.listdir(path.parent) == []


def test_exit_flushes_once_and_a_forked_child_never(tmp_path):
    script = """
        import os, sys
        import tfrio
        os.chdir(sys.argv[1])
        writers = [
            tfrio.TFRecordWriter("plain"),
            tfrio.TFRecordWriter("gzip", "GZIP"),
            tfrio.TFRecordWriter(open("object", "wb")),
            tfrio.TFRecordWriter("atomic", atomic=True),
        ]
        for writer in writers:
            writer.write(b"a")
            writer.flush()
            writer.write(b"b")
        for drop in (False, True):
            if os.fork() == 0:
                try:
                    writer.write(b"child")
                except RuntimeError:
                    if drop:
                        del writers, writer
                    sys.exit()
                sys.exit("the child could write")
            assert os.wait()[1] == 0
        writers[-1].close()
        writers[0].cycle = writers
    """
    run_python(script, tmp_path)
    assert list(tfrio.read_records(tmp_path)) == [b"a", b"b"] * 4


@needs_full_disk
def test_a_full_disk_is_an_error_and_ends_the_writer():
    writer = tfrio.TFRecordWriter("/dev/full")
    writer.write(b"a")
    with pytest.raises(OSError, match="/dev/full") as caught:
        writer.flush()
    assert caught.value.errno == errno.ENOSPC
    for call in (lambda: writer.write(b"b"), writer.flush, writer.close):
        with pytest.raises(OSError, match="earlier"):
            call()


@needs_full_disk
@pytest.mark.parametrize("size", [1, 8 << 20])
@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_a_with_block_ends_in_the_disks_own_error(compression, size):
    with pytest.raises(OSError, match="No space") as caught:
        write("/dev/full", [random.Random(0).randbytes(size)] * 2, compression)
    assert caught.value.errno == errno.ENOSPC


@needs_full_disk
def test_a_failure_on_drop_or_at_exit_is_reported_once():
    script = """
import tfrio
tfrio.TFRecordWriter("/dev/full").write(b"dropped")
kept = tfrio.TFRecordWriter("/dev/full")
kept.write(b"open at exit")
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.count("No space left on device") == 2


def test_an_atomic_writer_that_runs_out_of_room_keeps_the_old_file(path):
    write(path, [b"old"])
    script = """
        import resource, sys
        import tfrio
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        try:
            with tfrio.TFRecordWriter(sys.argv[1], atomic=True, index=True) as writer:
                writer.write(bytes(2 << 20))
        except OSError as error:
            print(error.errno)
    """
    assert int(run_python(script, path)) == errno.EFBIG
    assert (os.listdir(path.parent), path.read_bytes()) == (["data"], frame(b"old"))


ENDLESS_WRITER = """
import itertools, os, sys
import tfrio
os.chdir(sys.argv[1])
writers = [
    tfrio.TFRecordWriter("plain"),
    tfrio.TFRecordWriter("gzip", "GZIP"),
    tfrio.TFRecordWriter("kept/atomic", atomic=True),
    tfrio.ShardedWriter("kept/shard", max_records=500),
]
for number in itertools.count():
    for writer in writers:
        writer.write(b"%d " % number * 100)
        if number == 99:
            writer.flush()
    if number == 99:
        print(flush=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_a_killed_writer_leaves_a_sound_prefix_or_the_old_file(tmp_path, seed):
    (tmp_path / "kept").mkdir()
    write(tmp_path / "kept" / "atomic", [b"old"])
    write(tmp_path / "kept" / "shard-00000-of-00001", [b"old shard"])
    command = [sys.executable, "-c", ENDLESS_WRITER, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        time.sleep(random.Random(seed).uniform(0, 0.1))
        process.kill()

    for paths in ("kept", "kept/*", "kept/**"):
        assert list(tfrio.read_records(tmp_path / paths)) == [b"old", b"old shard"]
    for name in ("plain", "gzip"):
        records, error = read_until_error(tmp_path / name)
        assert len(records) >= 100
        assert records == [b"%d " % number * 100 for number in range(len(records))]
        assert error or (tmp_path / name).read_bytes() == frame(*records)
        assert tfrio.repair(tmp_path / name, tmp_path / "mended").records == len(records)
        write(tmp_path / "mended", [b"more"], append=True)
        assert list(tfrio.read_records(tmp_path / "mended")) == [*records, b"more"]


@pytest.mark.slow
def test_a_record_that_readers_would_refuse_is_written_with_a_warning():
    with tfrio.TFRecordWriter(os.devnull) as writer:
        with pytest.warns(RuntimeWarning, match="2147483649 bytes.*max_record_size"):
            writer.write(np.zeros(2**31 + 1, np.uint8))
        writer.write(bytes(2 << 20))
    assert writer.records_written == 2
