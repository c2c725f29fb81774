"""An S3 server on loopback. Import the fixture to use it."""

import atexit
import contextlib
import functools
import http.client
import socket
import subprocess
import sys
import time

import pytest

from support import require


@functools.cache
def _port_of_server():
    """The server takes seconds to start, so all the modules share one."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    atexit.register(server.wait)
    atexit.register(server.kill)
    while server.poll() is None:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return port
        time.sleep(0.1)
    raise AssertionError("the S3 server did not start")


@pytest.fixture(scope="module")
def s3_options():
    """Give the storage options of an empty bucket that is named `bucket`."""
    require("s3fs", "moto")
    port = _port_of_server()
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/moto-api/reset")
        assert connection.getresponse().status == 200
    options = {
        "key": "testing",
        "secret": "dummy-secret",
        "endpoint_url": f"http://127.0.0.1:{port}",
        "default_block_size": 5 << 20,
    }
    fs = client(options)
    fs.invalidate_cache()
    fs.mkdir("bucket")
    return options


def client(options):
    import fsspec

    return fsspec.url_to_fs("s3://bucket", **options)[0]
