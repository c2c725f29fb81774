import functools
import http.server
import json
import os
import pickle
import sys
import threading
import zipfile

import pytest

import tfrio
from s3_server import s3_options  # noqa: F401
from streams import COMPRESS, payloads
from support import frame, require, run_python
from tfrio._storage.clients import filesystem
from tfrio._storage.paths import fetch_ranges, resolve
from web_server import proxy

require("fsspec")

RECORDS = payloads(600, size=4000)


class Folder:
    def __init__(self, url, options):
        self.url, self.options = url, {"storage_options": options}
        self.fs, self.path = filesystem(url, options)

    def names(self):
        self.fs.invalidate_cache()
        return [path.removeprefix(f"{self.path}/") for path in self.fs.find(self.path)]

    def read(self, name):
        return list(tfrio.read_records(f"{self.url}/{name}", **self.options))

    def write(self, name, records, writer_class=tfrio.TFRecordWriter, **arguments):
        with writer_class(f"{self.url}/{name}", **arguments, **self.options) as writer:
            for record in records:
                writer.write(record)
        return writer


@pytest.fixture
def s3(s3_options, tmp_path):  # noqa: F811
    return Folder(f"s3://bucket/{tmp_path.name}", s3_options)


@pytest.fixture(params=["memory", "s3"])
def remote(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("s3")
    return Folder(f"memory:/{tmp_path}", {})


def failing(records):
    yield from records
    raise KeyError


@pytest.mark.slow
def test_round_trip_by_name_pattern_and_folder(remote):
    remote.write("a.tfrecord", RECORDS, index=True)
    remote.write("b", RECORDS, options="GZIP")
    remote.write("c", [])
    remote.fs.pipe({f"{remote.path}/_SUCCESS": b"", f"{remote.path}/notes": b"some notes\n"})
    assert remote.names() == ["_SUCCESS", "a.tfrecord", "a.tfrecord.index", "b", "c", "notes"]
    assert remote.read("a.tfrecord") == RECORDS
    assert remote.read("[abc]*") == remote.read("") == RECORDS * 2
    assert tfrio.verify(remote.url, **remote.options) == (1200, [])
    with pytest.raises(FileNotFoundError):
        remote.read("absent")


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 10], ids=["one request", "several parts"])
def test_an_exception_publishes_nothing(remote, copies):
    remote.write("a", [b"old"])
    with pytest.raises(KeyError):
        remote.write("a", failing(RECORDS * copies), index=True)
    assert (remote.names(), remote.read("a")) == (["a"], [b"old"])
    if remote.url.startswith("s3"):
        assert remote.fs.list_multipart_uploads("bucket") == []
    remote.write("a", RECORDS * copies)
    assert remote.read("a") == RECORDS * copies


@pytest.mark.slow
def test_append_and_repair(remote):
    remote.fs.pipe(f"{remote.path}/cut", frame(b"a", b"b")[:-1])
    with pytest.raises(tfrio.DataLossError, match="repair"):
        remote.write("cut", [b"c"], append=True)
    with pytest.raises(ValueError, match="source"):
        tfrio.repair(f"{remote.url}/cut", f"{remote.url}/cut", **remote.options)
    report = tfrio.repair(f"{remote.url}/cut", f"{remote.url}/mended", **remote.options)
    assert [damage.path for damage in report.damage] == [f"{remote.url}/cut"]
    remote.write("mended", [b"c"], append=True)
    assert remote.read("mended") == [b"a", b"c"]


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [{"shards": 2}, {"max_records": 300}])
def test_shards(remote, arguments):
    remote.write("t", RECORDS[:3], tfrio.ShardedWriter, shards=3)
    before = remote.names()
    with pytest.raises(KeyError):
        remote.write("t", failing(RECORDS), tfrio.ShardedWriter, **arguments)
    assert remote.names() == before
    writer = remote.write("t", RECORDS, tfrio.ShardedWriter, index=True, **arguments)
    shards = ["t-00000-of-00002", "t-00001-of-00002"]
    assert writer.paths == [f"{remote.url}/{name}" for name in shards]
    assert remote.names() == [name + suffix for name in shards for suffix in ("", ".index")]
    assert sorted(remote.read("t@2")) == sorted(RECORDS)


@pytest.mark.peer
def test_a_failed_range_is_raised_and_credentials_stay_out_of_sight(s3):
    s3.write("a", [b"hello"])
    [file] = pickle.loads(pickle.dumps(resolve(f"{s3.url}/a", **s3.options)))
    assert "dummy-secret" not in repr(file)
    assert fetch_ranges([file], [12], [17]) == [b"hello"]
    with pytest.raises(FileNotFoundError):
        fetch_ranges([file, file.sibling("bsent")], [0, 0], [5, 5])


@pytest.mark.peer
def test_the_first_record_does_not_fetch_the_whole_object(s3):
    s3.write("a", RECORDS * 5)
    options = s3.options["storage_options"]
    with proxy(options["endpoint_url"]) as server:
        options = options | {"endpoint_url": server.url}
        assert next(tfrio.read_records(f"{s3.url}/a", storage_options=options)) == RECORDS[0]
        assert 0 < server.sent < 1 << 20


@pytest.mark.peer
def test_fork_and_exit(s3):
    script = """
        import json, os, sys
        import tfrio
        from tfrio._storage.paths import resolve
        url, options = sys.argv[1], json.loads(sys.argv[2])
        files = resolve(url + "/a", options)
        writer = tfrio.TFRecordWriter(url + "/b", storage_options=options)
        writer.write(b"unclosed")
        writer.flush()
        if os.fork() == 0:
            del writer
            os._exit(list(tfrio.read_records(files)) != [b"x"])
        assert os.wait()[1] == 0
    """
    s3.write("a", [b"x"])
    run_python(script, s3.url, json.dumps(s3.options["storage_options"]))
    assert s3.read("b") == [b"unclosed"]
    assert s3.fs.list_multipart_uploads("bucket") == []


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_web_server_without_ranges(tmp_path):
    require("aiohttp", "requests")
    (tmp_path / "a.gz").write_bytes(COMPRESS["GZIP"](frame(*RECORDS)))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/a.gz?download=1"
            assert list(tfrio.read_records(url)) == RECORDS
            assert tfrio.verify(url) == (len(RECORDS), [])
        finally:
            server.shutdown()


def test_chained_urls(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in ("b", "a"):
            archive.writestr(f"train/{name}.tfr", frame(name.encode()))
    url = f"zip://train/*.tfr::{os.fspath(tmp_path)}/all.zip"
    assert list(tfrio.read_records(url)) == [b"a", b"b"]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(ModuleNotFoundError, match=r"tfrio\[remote\]"):
        tfrio.read_records("memory://a")
