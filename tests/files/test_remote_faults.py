"""Remote reads give the right bytes or the real cause, whatever the server does."""

import errno
import itertools
import os
import pickle
import random
import signal
import socket
import threading
import zipfile

import pytest

import tfrio
from numbered import FEATURES, ids, write_shards
from s3_server import s3_options  # noqa: F401
from streams import payloads
from support import frame, require, run_python
from tfrio._storage.clients import filesystem
from tfrio._storage.paths import as_file, fetch_ranges
from tfrio.compat import gfile
from web_server import WebServer, one_in, proxy

require("fsspec", "aiohttp")

from tfrio._storage.stores import base, web  # noqa: E402

RECORDS = payloads(400, size=4000)
DATA = frame(*RECORDS)


@pytest.fixture(autouse=True)
def small_requests_and_short_pauses(monkeypatch):
    monkeypatch.setattr(base, "_REQUEST_SIZE", 20_000)
    monkeypatch.setattr(web, "_RETRY", web._RETRY.new(backoff_factor=0.001))


@pytest.fixture
def server(tmp_path):
    (tmp_path / "a").write_bytes(DATA)
    with WebServer(tmp_path) as server:
        yield server


class Bucket:
    """A folder on S3, written to directly and read through `server`."""

    def __init__(self, name, options, server):
        self.url, self.server = f"s3://bucket/{name}", server
        self.fs = filesystem(self.url, options)[0]
        self.options = options | {"endpoint_url": server.url}

    def put(self, name, data):
        self.fs.call_s3("put_object", Bucket="bucket", Key=self.url[12:] + name, Body=data)

    def read(self, name):
        return list(tfrio.read_records(self.url + name, storage_options=self.options))


@pytest.fixture
def bucket(s3_options, tmp_path):  # noqa: F811
    with proxy(s3_options["endpoint_url"]) as server:
        yield Bucket(tmp_path.name, s3_options, server)


def read(url, **options):
    return list(tfrio.read_records(url, storage_options=options))


def once(fault, method="GET"):
    faults = [fault]
    return lambda request: faults.pop() if faults and request.method == method else None


def is_fetched_ahead(request):
    return request.range and not request.range.startswith(("bytes=0-", "bytes=512-"))


def counted(fault, faults):
    def choose(request):
        if chosen := fault(request):
            faults.append(chosen)
        return chosen

    return choose


@pytest.mark.slow
@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.filterwarnings("ignore:.*ignores Range")
def test_an_epoch_over_http_survives_one_fault_in_ten(tmp_path, server, ranges):
    paths, faults = write_shards(tmp_path, [40, 0, 60]), []
    urls = [f"{server.url}/{path.name}" for path in paths]
    server.ranges, server.fault = ranges, counted(one_in(10), faults)
    for order in [{}, {"shuffle": True}, {"shuffle_buffer": 8}]:
        local = tfrio.Loader(paths, FEATURES, 8, **order)
        assert ids(tfrio.Loader(urls, FEATURES, 8, **order)) == ids(local)
    for _ in range(10):
        assert read(f"{server.url}/a*") == RECORDS
    assert len(faults) > 5


@pytest.mark.peer
def test_an_epoch_on_s3_survives_one_fault_in_ten(tmp_path, bucket):
    paths, faults = write_shards(tmp_path, [10, 14]), []
    for path in paths:
        bucket.put(f"/t/{path.name}", path.read_bytes())
    bucket.put("/a", DATA)
    bucket.server.fault = counted(one_in(10, seed=1), faults)
    loader = tfrio.Loader(
        f"{bucket.url}/t", FEATURES, 8, shuffle=True, storage_options=bucket.options
    )
    assert ids(loader) == ids(tfrio.Loader(paths, FEATURES, 8, shuffle=True))
    assert bucket.read("/a") == RECORDS
    assert len(faults) > 5


@pytest.mark.peer
@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_a_windowed_epoch_on_s3_survives_faults(tmp_path, bucket, compression):
    # Records this large make a block each.
    path, faults = tmp_path / "data", []
    with tfrio.TFRecordWriter(path, compression, index=True) as writer:
        for number in range(16):
            writer.write_example({"id": number, "noise": random.Random(number).randbytes(300_000)})
    for file in tmp_path.iterdir():
        bucket.put(f"/{file.name}", file.read_bytes())
    turns = iter([None, "cut", None, 503, None, None, "cut"])
    bucket.server.fault = counted(lambda request: next(turns, None), faults)
    options = {"features": FEATURES, "batch_size": 2, "shuffle_window": 4}
    loader = tfrio.Loader(f"{bucket.url}/data", storage_options=bucket.options, **options)
    assert ids(loader) == ids(tfrio.Loader(path, **options))
    assert len(faults) > 1


@pytest.mark.parametrize("omit", [(), ["Content-Length"]])
def test_a_cut_reply_is_continued_from_where_it_stopped(server, omit):
    file = as_file(f"{server.url}/a").pinned()
    server.omit = omit
    server.clear_log()
    server.fault = once("cut")
    assert file.read_range(1000, 3000) == DATA[1000:3000]
    assert [request.range for request in server.requests] == ["bytes=1000-2999", "bytes=2000-2999"]


@pytest.mark.parametrize("chain", ["", "simplecache::"])
def test_a_server_that_gives_no_length_is_refused(server, chain):
    server.ranges, server.omit = False, ["Content-Length"]
    with pytest.raises(OSError, match="no length"):
        next(tfrio.read_records(f"{chain}{server.url}/a"))


def test_a_server_that_ignores_range_gives_the_right_bytes(server):
    server.ranges, file = False, as_file(f"{server.url}/a")
    assert fetch_ranges([file] * 2, [5, 900], [50, 990]) == [DATA[5:50], DATA[900:990]]
    with pytest.warns(UserWarning, match="simplecache"):
        assert file.read_range(500_000, 10**9) == DATA[500_000:]


def test_a_whole_body_takes_few_trips_to_the_event_loop(server, monkeypatch):
    server.ranges, trips, gather = False, [], web._next_pieces
    monkeypatch.setattr(web, "_next_pieces", lambda body: trips.append(1) or gather(body))
    assert list(tfrio.read_records(f"{server.url}/a")) == RECORDS
    assert len(trips) == 2


def test_a_length_of_0_in_reply_to_head_is_not_believed(tmp_path, server):
    server.fault = lambda request: 200 if request.method == "HEAD" else None
    assert list(tfrio.read_records(f"{server.url}/a")) == RECORDS
    (tmp_path / "empty").touch()
    assert list(tfrio.read_records(f"{server.url}/empty")) == []


@pytest.mark.parametrize("status", [202, 204, 304])
def test_a_reply_that_is_not_the_file_is_not_an_empty_file(server, status):
    server.fault = lambda request: status
    with pytest.raises(OSError, match=f"HTTP {status} .*{server.url}/a"):
        tfrio.count_records(f"{server.url}/a")


def test_a_page_of_links_is_a_folder(server):
    assert list(tfrio.read_records(f"{server.url}/")) == RECORDS


def test_a_change_is_noticed_by_a_client_that_remembers_listings(tmp_path):
    from fsspec.implementations.local import LocalFileSystem

    class Remembering(LocalFileSystem):
        def info(self, path):
            listing = self.dircache.setdefault(self._parent(path), {})
            return listing.setdefault(path, super().info(path))

        def invalidate_cache(self, path):
            self.dircache.pop(path, None)

    (tmp_path / "a").write_bytes(b"old")
    store = base.Store(Remembering(), str(tmp_path / "a"), "a")
    version = store.open()
    (tmp_path / "a").write_bytes(b"longer")
    with pytest.raises(tfrio.DataLossError, match="has changed"):
        next(store.stream(version, 0))


@pytest.mark.peer
def test_a_store_that_ignores_range_is_refused(bucket):
    bucket.put("/a", DATA)
    bucket.server.ranges = False
    with pytest.raises(OSError, match=f"asked for 5 bytes at byte 5, and got {len(DATA)}"):
        as_file(f"{bucket.url}/a", bucket.options).read_range(5, 10)


@pytest.mark.parametrize(
    ("status", "kind", "gets"),
    [(401, PermissionError, 1), (403, PermissionError, 1), (400, OSError, 1), (503, OSError, 8)],
)
@pytest.mark.parametrize("chain", ["", "simplecache::"])
def test_an_error_has_the_url_and_the_cause_but_no_password(server, status, kind, gets, chain):
    server.fault = lambda request: status
    url = chain + server.url.replace("://", "://user:secret@") + "/a"
    with pytest.raises(OSError, match=f"HTTP {status}") as caught:
        read(url)
    assert type(caught.value) is kind
    assert caught.value.filename == url.replace("secret", "***")
    assert "secret" not in repr(as_file(url)) + str(caught.getrepr(style="native"))
    assert sum(request.method == "GET" for request in server.requests) == gets


def test_errors_about_records_hide_the_password(tmp_path, server):
    (tmp_path / "cut").write_bytes(DATA[:-1])
    url = server.url.replace("://", "://user:secret@")
    with pytest.raises(tfrio.DataLossError, match=r"user:\*\*\*@"):
        read(f"{url}/cut")
    with pytest.raises(tfrio.ParseError, match=r"user:\*\*\*@"):
        tfrio.Source(f"{url}/a", FEATURES)[0]


def test_a_refused_connection_is_not_a_missing_file():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionRefusedError, match="127.0.0.1"):
            read(f"http://127.0.0.1:{unheard.getsockname()[1]}/a")


def test_a_silent_server_is_asked_again(server, monkeypatch):
    import aiohttp

    monkeypatch.setattr(web, "_TIMEOUT", aiohttp.ClientTimeout(sock_read=0.3))
    server.fault = once("hang")
    assert read(f"{server.url}/a") == RECORDS


def test_a_signed_url_needs_only_get(tmp_path, server):
    (tmp_path / "empty").touch()
    server.fault = lambda request: 403 if request.method == "HEAD" else None
    assert read([f"{server.url}/empty?key=1", f"{server.url}/a?key=1"]) == RECORDS
    with pytest.raises(FileNotFoundError, match="No such file"):
        read(f"{server.url}/b?key=1")


@pytest.mark.peer
def test_a_client_that_retries_is_not_retried_again(bucket):
    bucket.put("/a", DATA)
    options = bucket.options | {"config_kwargs": {"retries": {"total_max_attempts": 2}}}
    file = as_file(f"{bucket.url}/a", options).pinned()
    bucket.server.clear_log()
    bucket.server.fault = lambda request: 500
    with pytest.raises(OSError, match="500|Internal") as caught:
        file.read_range(1000, 1010)
    assert (caught.value.errno, caught.value.filename) == (errno.EIO, file.name)
    assert len(bucket.server.requests) == 2


def test_ranges_are_fetched_together_and_each_byte_once(server):
    def meet(request):
        # The next three after those that are made alone each wait for the others.
        if is_fetched_ahead(request) and next(turns, None):
            barrier.wait(60)

    barrier, turns = threading.Barrier(3), iter([1, 2, 3])
    server.fault = meet
    assert read(f"{server.url}/a") == RECORDS
    assert (barrier.broken, server.sent) == (False, len(DATA))


@pytest.fixture(params=["http", "s3", "memory"])
def changing(request, tmp_path):
    """A remote file, and a function that replaces it, or with None removes it."""
    if request.param == "s3":
        bucket = request.getfixturevalue("bucket")
        file = as_file(f"{bucket.url}/a", bucket.options)
    elif request.param == "http":
        file = as_file(request.getfixturevalue("server").url + "/a")
    else:
        file = as_file(f"memory:/{tmp_path}/a")

    def replace(data):
        target = as_file(tmp_path / "a") if request.param == "http" else file
        if data is None:
            return target.remove()
        with tfrio.TFRecordWriter(target, atomic=True) as writer:
            for record in data:
                writer.write(record)

    replace(RECORDS)
    return file, replace


@pytest.mark.slow
@pytest.mark.parametrize("records", [RECORDS[::-1], [b"x"], None], ids=["equal", "short", "gone"])
def test_a_reader_gets_the_version_that_it_opened_or_an_error(changing, records):
    file, replace = changing
    pinned, chunks = pickle.loads(pickle.dumps(file.pinned())), file.chunks()
    assert DATA.startswith(next(chunks))
    replace(records)
    for attempt in (lambda: pinned.read_range(5000, 6000), lambda: list(chunks)):
        with pytest.raises(tfrio.DataLossError, match="since it was opened") as caught:
            attempt()
        assert caught.value.path == file.name


def test_an_open_file_streams_and_seeks(server):
    with as_file(f"{server.url}/a").open() as stream:
        assert stream.read(10) == DATA[:10]
        assert stream.seek(-7, os.SEEK_END) == len(DATA) - 7
        assert stream.read() == DATA[-7:]
        stream.seek(0)
        assert stream.read() == DATA


def test_ctrl_c_ends_a_wait_for_a_silent_server(server):
    def interrupt(request):
        if is_fetched_ahead(request):
            if next(waiting) == base._REQUESTS_AHEAD + 1:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return "hang"

    server.fault, waiting = interrupt, itertools.count(1)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        read(f"{server.url}/a")
    for worker in set(threading.enumerate()) - before:
        if worker.name.startswith("tfrio"):
            worker.join(20)
            assert not worker.is_alive()


@pytest.mark.slow
def test_a_forked_child_leaves_its_parents_connections_alone(server):
    script = """
        import gc, os, sys
        import aiohttp, tfrio
        options = {"timeout": aiohttp.ClientTimeout(sock_read=5)}
        count = lambda: tfrio.count_records(sys.argv[1], storage_options=options)
        assert count() == 400
        if os.fork() == 0:
            found = count()
            gc.collect()
            os._exit(found != 400)
        assert os.wait()[1] == 0
        assert count() == 400
    """
    run_python(script, f"{server.url}/a")
    assert server.sent == 3 * len(DATA)


@pytest.mark.peer
def test_credentials_that_may_only_get_objects(tmp_path, bucket):
    def refuse(request):
        return None if request.path.endswith("of-00001") else 403

    bucket.put("/t-00000-of-00001", DATA)
    bucket.server.fault = refuse
    assert bucket.read("/t@1") == RECORDS
    assert not as_file(f"{bucket.url}/t-00000-of-00001.index", bucket.options).is_visible()
    with pytest.raises(PermissionError):
        bucket.read("/t-*")


@pytest.mark.peer
def test_an_empty_object_does_not_hide_the_folder_of_its_name(bucket):
    bucket.put("/d/a", DATA)
    bucket.put("/d", b"")
    bucket.put("/d/", b"")
    assert bucket.read("/d") == bucket.read("/d/") == bucket.read("/*/*") == RECORDS


@pytest.mark.parametrize("cache", ["simplecache", "filecache", "blockcache"])
def test_a_cache_fetches_a_file_once(tmp_path, server, cache):
    options = {cache: {"cache_storage": str(tmp_path / "cache")}}
    assert read(f"{cache}::{server.url}/a", **options) == RECORDS
    server.clear_log()
    assert read(f"{cache}::{server.url}/a", **options) == RECORDS
    assert server.sent == 0
    (tmp_path / "a").write_bytes(frame(b"new"))
    assert read(f"{cache}::{server.url}/a", **options) == [b"new"]
    (tmp_path / "a").write_bytes(frame(b"NEW"))
    assert read(f"{cache}::{server.url}/a", **options) == [b"NEW"]
    copies = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert [copy.read_bytes() for copy in copies] == [frame(b"NEW")]


def test_the_root_of_an_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", DATA)
    assert read(f"zip://::{tmp_path}/all.zip") == read(f"zip://*::{tmp_path}/all.zip") == RECORDS


def test_the_root_of_a_wrapped_folder(tmp_path):
    (tmp_path / "a").write_bytes(DATA)
    assert read(f"dir://*::file://{tmp_path}") == RECORDS


@pytest.mark.peer
def test_gfile_on_s3(bucket, monkeypatch):
    import fsspec.config

    monkeypatch.setitem(fsspec.config.conf, "s3", bucket.options)
    bucket.put("/a", b"old")
    assert gfile.listdir(bucket.url) == ["a"]
    bucket.put("/a", b"longer")
    bucket.put("/b", b"")
    assert gfile.exists(f"{bucket.url}/b")
    assert gfile.glob(f"{bucket.url}/[^a]") == [f"{bucket.url}/b"]
    with gfile.GFile(f"{bucket.url}/a") as file:
        assert file.read() == "longer"
    gfile.makedirs("s3://mistyped/out")
    assert not bucket.fs.exists("mistyped")
    with pytest.raises(FileNotFoundError):
        gfile.remove(f"{bucket.url}/c")
