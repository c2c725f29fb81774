"""An S3 server on loopback. Import the fixture to use it."""

import contextlib
import socket
import subprocess
import sys
import time

import pytest

from support import require
from tfrio._storage.clients import filesystem


@pytest.fixture(scope="module")
def s3_options():
    require("s3fs", "moto")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            assert server.poll() is None, "the S3 server did not start"
            options = {
                "key": "testing",
                "secret": "dummy-secret",
                "endpoint_url": f"http://127.0.0.1:{port}",
                "default_block_size": 5 << 20,
            }
            filesystem("s3://bucket", options)[0].mkdir("bucket")
            yield options
        finally:
            server.kill()
