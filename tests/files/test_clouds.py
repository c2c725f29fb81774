"""The real clients of GCS and Azure, where they are installed, against servers on loopback."""

import json
import urllib.parse

import pytest

import tfrio
from streams import payloads
from support import frame
from web_server import FileHandler, WebServer

RECORDS = payloads(30, size=2000)


class GcsHandler(FileHandler):
    def serve(self):
        route, _, name = self.path.partition("?")[0].partition("/o/")
        path = self.server.root / urllib.parse.unquote(name)
        if not name:
            return self.send({"kind": "storage#objects"})
        if not path.exists():
            return self.reply(404)
        generation = self.server.headers["x-goog-generation"] = str(path.stat().st_mtime_ns)
        if route.startswith("/download"):
            self.path = f"/{name}"
            return super().serve()
        about = {"name": path.name, "size": path.stat().st_size, "generation": generation}
        return self.send({"kind": "storage#object", "bucket": "box", **about})

    def send(self, value):
        body = json.dumps(value).encode()
        self.reply(200, {}, len(body), lambda size: body)


class AzureHandler(FileHandler):
    def serve(self):
        if "comp=list" in self.path:
            body = b"<EnumerationResults><Blobs/><NextMarker/></EnumerationResults>"
            return self.reply(200, {"Content-Type": "application/xml"}, len(body), lambda _: body)
        self.path = self.path.removeprefix("/account/box")
        self.headers["Range"] = self.headers["x-ms-range"] or ""
        self.server.headers["x-ms-blob-type"] = "BlockBlob"
        return super().serve()


@pytest.fixture(params=["gs", "abfs"])
def cloud(request, tmp_path, monkeypatch):
    # With this on, gcsfs would ask Google what kind of bucket it is.
    monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    is_gcs = request.param == "gs"
    pytest.importorskip("gcsfs" if is_gcs else "adlfs")
    with WebServer(tmp_path, handler=GcsHandler if is_gcs else AzureHandler) as server:
        google = {"token": "anon", "project": "test", "endpoint_url": server.url}
        azure = f"AccountName=account;AccountKey=ZHVtbXk=;BlobEndpoint={server.url}/account"
        yield f"{request.param}://box", google if is_gcs else {"connection_string": azure}, server


@pytest.mark.parametrize("new", [RECORDS[::-1], [b"x"]], ids=["equal", "short"])
def test_a_read_is_one_request_that_notices_a_change(tmp_path, cloud, new):
    url, options, server = cloud
    (tmp_path / "a#b").write_bytes(frame(*RECORDS))
    source = tfrio.Source(f"{url}/a#b", storage_options=options)
    assert len(server.requests) <= 4
    server.clear_log()
    assert (source.record(9), len(server.requests)) == (RECORDS[9], 1)
    (tmp_path / "a#b").write_bytes(frame(*new))
    with pytest.raises(tfrio.DataLossError, match="has changed"):
        source.record(9)


def test_an_empty_object(tmp_path, cloud, caplog):
    url, options, _ = cloud
    (tmp_path / "a").touch()
    assert tfrio.count_records(f"{url}/a", storage_options=options) == 0
    assert "Traceback" not in caplog.text
