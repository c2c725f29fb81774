"""What a read costs on each kind of store, and what each store's client and server really do."""

import email.utils
import gzip
import json
import os
import time
import urllib.parse
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

import tfrio
from s3_server import s3_options  # noqa: F401
from streams import payloads
from support import frame, require
from tfrio._storage import as_file, redacted, same_file
from tfrio.compat import gfile
from web_server import FileHandler, WebServer, proxy

require("fsspec", "aiohttp")

RECORDS = payloads(40, size=4000)
DATA = frame(*RECORDS)
SECRET = "dummy-secret"


def read(url, **options):
    return list(tfrio.read_records(url, storage_options=options))


@pytest.fixture
def server(tmp_path):
    (tmp_path / "a").write_bytes(DATA)
    with WebServer(tmp_path) as server:
        yield server


class HubHandler(FileHandler):
    """Serves the folder as the data set user/set."""

    def serve(self):
        path = urllib.parse.unquote(self.path.partition("?")[0])
        if "/resolve/main/" in path:
            self.path = self.path.partition("/resolve/main")[2]
            return super().serve()
        folder = self.server.root / path.partition("/tree/main")[2].strip("/")
        if not folder.is_dir():
            return self.reply(404, {"X-Error-Code": "EntryNotFound"})
        entries = [
            {
                "type": "directory" if one.is_dir() else "file",
                "size": one.stat().st_size,
                "oid": "1",
            }
            | {"path": str(one.relative_to(self.server.root))}
            for one in folder.iterdir()
        ]
        body = json.dumps(entries if "/tree/" in path else {"id": "user/set"}).encode()
        return self.reply(200, {}, len(body), lambda size: body)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    require("huggingface_hub")
    # With telemetry, the client would also call its default endpoint.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    with WebServer(tmp_path, handler=HubHandler) as server:
        yield "hf://datasets/user/set", {"endpoint": server.url, "token": False}, server


@pytest.fixture(params=["http", "s3", "hub"])
def store(request, tmp_path):
    """Gives a function that puts the files of `tmp_path` in a store, and says how to read them."""
    if request.param == "hub":
        hub = request.getfixturevalue("hub")
        yield lambda: hub
    elif request.param == "http":
        with WebServer(tmp_path) as server:
            yield lambda: (server.url, {}, server)
    else:
        url, options = f"s3://bucket/{tmp_path.name}", request.getfixturevalue("s3_options")

        def upload():
            for path in filter(os.path.isfile, tmp_path.rglob("*")):
                with as_file(f"{url}/{path.relative_to(tmp_path)}", options).open("wb") as file:
                    file.write(path.read_bytes())
            return url, options | {"endpoint_url": server.url}, server

        with proxy(options["endpoint_url"]) as server:
            yield upload


@pytest.mark.slow
@pytest.mark.parametrize(("compression", "index"), [("", True), ("", False), ("GZIP", True)])
def test_opening_takes_four_requests_and_a_read_one(tmp_path, store, compression, index):
    with tfrio.TFRecordWriter(tmp_path / "a", compression, index=index) as writer:
        for record in RECORDS:
            writer.write(record)
    url, options, server = store()
    source = tfrio.Source(f"{url}/a", storage_options=options)
    # The Hub's client also lists the folder, once for all its files.
    assert sum(not request.path.startswith("/api/") for request in server.requests) <= 4
    server.clear_log()
    assert source.record(20) == RECORDS[20]
    assert len(server.requests) == 1


@pytest.mark.slow
def test_names_with_the_characters_of_urls(tmp_path, store):
    names = ["#1", "100%", "a b", "a%20b", "what?", "é"]
    (tmp_path / "run#1").mkdir()
    for name in names:
        with tfrio.TFRecordWriter(tmp_path / "run#1" / name, index=True) as writer:
            writer.write(name * 1000)
    url, options, _ = store()
    spelled = urllib.parse.quote if url.startswith("http") else str
    folder, wanted = f"{url}/{spelled('run#1')}/", [name.encode() * 1000 for name in names]
    assert sorted(read(folder, **options)) == sorted(read(f"{folder}*", **options)) == wanted
    assert read(f"{folder}{spelled('a%')}*", **options) == [wanted[3]]
    source = tfrio.Source([folder + spelled(name) for name in names], storage_options=options)
    assert list(map(source.record, range(len(names)))) == wanted


@pytest.mark.slow
def test_the_hub_is_listed_once_and_a_change_is_noticed(tmp_path, hub):
    url, options, server = hub
    for number in range(3):
        (tmp_path / f"t-{number}-of-3").write_bytes(DATA)
    source = tfrio.Source(url, storage_options=options)
    server.clear_log()
    assert list(map(source.record, range(0, 120, 7))) == (RECORDS * 3)[::7]
    assert not any(request.path.startswith("/api/") for request in server.requests)
    (tmp_path / "t-0-of-3").write_bytes(frame(*RECORDS[::-1]))
    with pytest.raises(tfrio.DataLossError, match="has changed"):
        source.record(5)


def test_on_gcs_the_version_is_the_generation(tmp_path, monkeypatch):
    from fsspec.implementations.memory import MemoryFileSystem

    def info(self, path, original=MemoryFileSystem.info):
        return original(self, path) | about

    about, url = {"etag": "a", "generation": "1"}, f"memory:/{tmp_path}/a"
    MemoryFileSystem().pipe_file(url, DATA)
    monkeypatch.setattr(MemoryFileSystem, "info", info)
    source = tfrio.Source(url)
    about["etag"] = "b"
    assert source.record(3) == RECORDS[3]
    about["generation"] = "2"
    with pytest.raises(tfrio.DataLossError, match="has changed"):
        source.record(3)


@pytest.mark.parametrize("folder", [False, True])
def test_threads_that_share_a_cache_download_each_byte_once(tmp_path, server, folder):
    options = {"simplecache": {"cache_storage": str(tmp_path / "cache")}} if folder else {}
    server.latency = 0.02
    with ThreadPoolExecutor(4) as threads:
        results = threads.map(lambda _: read(f"simplecache::{server.url}/a", **options), range(4))
        assert list(results) == [RECORDS] * 4
    assert server.sent == len(DATA)


def test_a_download_that_fails_leaves_no_copy(tmp_path, server):
    url, options = f"simplecache::{server.url}/a", {"simplecache": {"cache_storage": str(tmp_path)}}
    faults = ["cut"]
    server.fault = lambda request: request.method == "GET" and (faults.pop() if faults else 403)
    with pytest.raises(PermissionError):
        read(url, **options)
    server.fault = None
    assert read(url, **options) == RECORDS


def test_a_cache_tells_versions_apart_without_an_etag(tmp_path, server):
    server.omit = ["ETag"]
    assert read(f"simplecache::{server.url}/a") == RECORDS
    (tmp_path / "a").write_bytes(frame(*RECORDS[::-1]))
    assert read(f"simplecache::{server.url}/a") == RECORDS[::-1]


def test_a_block_cache_fetches_only_the_blocks_that_are_read(server, monkeypatch):
    monkeypatch.setattr("tfrio._storage.stores.cache._BLOCK_SIZE", 1000)
    file = as_file(f"blockcache::{server.url}/a")
    assert (
        file.read_range(2500, 4100) + file.read_range(3000, 3010)
        == DATA[2500:4100] + DATA[3000:3010]
    )
    assert server.sent == 3000


def test_a_cache_may_decompress(tmp_path, server):
    import bz2

    (tmp_path / "a.bz2").write_bytes(bz2.compress(DATA))
    assert read(f"simplecache::{server.url}/a.bz2", simplecache={"compression": "infer"}) == RECORDS


@pytest.mark.parametrize("chain", ["", "simplecache::"])
@pytest.mark.parametrize("is_redirected", [False, True])
def test_a_signed_url_is_sent_as_it_was_signed(server, is_redirected, chain):
    signed = "/%61?type=a%2Fb%3A%7e&Signature=c%2B%3d"
    server.headers["Location"] = signed
    server.fault = lambda request: {"/latest": 302, signed: None}.get(request.path, 403)
    assert read(chain + server.url + ("/latest" if is_redirected else signed)) == RECORDS


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://h/a b?X-Amz-Signature=s&name=b", "https://h/a b?X-Amz-Signature=***&name=b"),
        ("https://h/a?f=UTF-8''x; y&sig=s", "https://h/a?f=***&sig=***"),
        ("url='https://h/a?sig=s', and more", "url='https://h/a?sig=***', and more"),
        ("https://token@h:80/a?c2VjcmV0==", "https://***@h:80/a?***"),
        ("zip://a::https://u:p@ss@h/t@2", "zip://a::https://u:***@h/t@2"),
        ("s3://key:sec/ret@bucket/t@4", "s3://key:***@bucket/t@4"),
        ("abfs://box@account/a?sv=1&sig=s", "abfs://box@account/a?sv=***&sig=***"),
        *[(url, url) for url in ["http://h:80/t@4", "http://[::1]/t@2", "s3://b/a?c"]],
    ],
)
def test_how_a_url_is_shown(url, shown):
    assert redacted(url) == redacted(shown) == shown


@pytest.mark.parametrize("fault", ["cut file", "refusal", "redirect", "parse"])
def test_no_error_shows_a_signature(tmp_path, server, fault):
    url = signed = f"{server.url}/a?Signature={SECRET}"
    if fault == "cut file":
        (tmp_path / "a").write_bytes(DATA[:-1])
    elif fault != "parse":
        url = f"{server.url}/latest" if fault == "redirect" else signed
        server.headers["Location"] = signed
        server.fault = lambda request: 302 if request.path == "/latest" else 403
    with pytest.raises((OSError, tfrio.ParseError)) as caught:
        tfrio.Source(url, {"id": tfrio.FixedLenFeature([], "int64")})[0]
    assert SECRET not in f"{caught.getrepr(style='native')} {vars(caught.value)} {as_file(url)!r}"


def test_a_web_server_cannot_be_written_to(server):
    with pytest.raises(NotImplementedError, match=": this storage does not support"):
        tfrio.TFRecordWriter(f"{server.url}/b")


def test_a_query_is_part_of_a_files_identity_but_its_signature_is_not():
    one, signed, other = (as_file(f"http://h/get?{q}") for q in ["id=1", "id=1&sig=s", "id=2"])
    assert same_file(one, signed) and one.address == signed.address
    assert not same_file(one, other) and one.address != other.address


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("layers", [1, 2])
def test_a_content_encoding_is_undone_and_checked(tmp_path, server, layers, ranges):
    server.ranges, server.headers["Content-Encoding"] = ranges, "gzip"
    content = gzip.compress(DATA) if layers == 2 else DATA
    (tmp_path / "a").write_bytes(gzip.compress(content))
    assert list(tfrio.read_records(f"{server.url}/a", compression_type="GZIP")) == RECORDS
    assert tfrio.Source("simplecache::" * (layers - 1) + f"{server.url}/a").record(9) == RECORDS[9]
    stream = zlib.compressobj(wbits=31)
    (tmp_path / "a").write_bytes(stream.compress(content) + stream.flush(zlib.Z_SYNC_FLUSH))
    with pytest.raises(tfrio.DataLossError, match="cut"):
        read(f"{server.url}/a")


def test_text_with_a_content_encoding(tmp_path, server):
    (tmp_path / "a").write_bytes(gzip.compress(b"some text"))
    server.headers["Content-Encoding"] = "gzip"
    with gfile.GFile(f"{server.url}/a") as file:
        assert file.read() == "some text"
    assert as_file(f"{server.url}/a").read_range(2, 6) == b"me t"
    server.headers["Content-Encoding"] = "br"
    with pytest.raises(OSError, match="Content-Encoding br"):
        read(f"{server.url}/a")


@pytest.mark.parametrize(
    ("asked", "least", "most"),
    [("7", 7, 7), ("date", 20, 30), ("100000", 60, 60), ("soon", 0, 0)],
)
def test_retry_after(server, monkeypatch, asked, least, most):
    async def sleep(seconds):
        pauses.append(seconds)

    date = email.utils.formatdate(time.time() + 30, usegmt=True)
    server.headers["Retry-After"], faults, pauses = date if asked == "date" else asked, [503], []
    server.fault = lambda request: faults.pop() if faults else None
    monkeypatch.setattr("tfrio._storage.stores.web.asyncio.sleep", sleep)
    assert read(f"{server.url}/a") == RECORDS
    assert least <= max(pauses) <= most
