"""A web server on loopback that is as slow, forgetful or unreliable as a test asks."""

import contextlib
import http.client
import http.server
import os
import random
import re
import threading
import urllib.parse
from typing import NamedTuple

_PIECE_SIZE = 1 << 18
TRANSIENT_FAULTS = (503, 429, 500, "drop", "cut")


class Request(NamedTuple):
    method: str
    path: str
    range: str | None


def one_in(count, faults=TRANSIENT_FAULTS, seed=0):
    """Return a `fault` function that spoils one request in `count`, at random."""
    rng = random.Random(seed)
    return lambda request: rng.choice(faults) if rng.randrange(count) == 0 else None


class WebServer(http.server.ThreadingHTTPServer):
    """Serves the files in `root` at `url`, inside a `with` block. Settings may change at any time.

    latency: seconds before each reply.
    fault: takes a Request, and returns None, a status, "drop" (close with no reply), "cut" (send
        half of the body) or "hang" (stay silent).
    ranges: whether Range is obeyed.
    omit: names of headers to leave out of replies.
    headers: more headers for every reply.
    requests, sent: the log of requests, and the number of bytes in the bodies of replies.
    """

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, root, *, latency=0.0, fault=None, ranges=True, omit=(), handler=None):
        super().__init__(("127.0.0.1", 0), handler or FileHandler)
        self.root, self.latency, self.fault = root, latency, fault
        self.ranges, self.omit, self.headers = ranges, omit, {}
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock, self.closed = threading.Lock(), threading.Event()
        self.clear_log()

    def clear_log(self):
        self.requests, self.sent = [], 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closed.set()
        self.shutdown()
        self.server_close()


def proxy(url, **settings):
    """Return a WebServer that passes requests on to another server on loopback, such as moto's."""
    return WebServer(urllib.parse.urlsplit(url).netloc, handler=_ProxyHandler, **settings)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def answer(self):
        server = self.server
        request = Request(self.command, self.path, self.headers["Range"])
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        server.requests.append(request)
        self.fault = server.fault and server.fault(request)
        server.closed.wait(None if self.fault == "hang" else server.latency)
        if self.fault in ("drop", "hang"):
            self.close_connection = True
        elif isinstance(self.fault, int):
            self.reply(self.fault)
        else:
            self.serve()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def reply(self, status, headers=(), size=0, read=None):
        self.send_response_only(status)
        for name, value in {"Content-Length": size, **dict(headers), **self.server.headers}.items():
            if name not in self.server.omit:
                self.send_header(name, value)
        if "Content-Length" in self.server.omit:
            self.send_header("Connection", "close")
        self.end_headers()
        if self.command == "HEAD":
            return
        if self.fault == "cut":
            size, self.close_connection = size // 2, True
        for start in range(0, size, _PIECE_SIZE):
            piece = read(min(_PIECE_SIZE, size - start))
            with self.server.lock:
                self.server.sent += len(piece)
            self.wfile.write(piece)


class FileHandler(_Handler):
    def serve(self):
        name = urllib.parse.unquote(self.path.partition("?")[0])
        path = os.path.join(self.server.root, name.lstrip("/"))
        if os.path.isdir(path):
            self.serve_listing(path)
        elif os.path.isfile(path):
            with open(path, "rb") as file:
                self.serve_file(file)
        else:
            self.reply(404)

    def serve_listing(self, path):
        names = (entry.name + "/" * entry.is_dir() for entry in os.scandir(path))
        page = "".join(
            f'<a href="{urllib.parse.quote(name)}">{name}</a>' for name in names
        ).encode()
        self.reply(200, {"Content-Type": "text/html"}, len(page), lambda size: page[:size])

    def serve_file(self, file):
        stat = os.fstat(file.fileno())
        size, headers = stat.st_size, {"ETag": f'"{stat.st_ino}-{stat.st_mtime_ns}"'}
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if self.server.ranges:
            headers["Accept-Ranges"] = "bytes"
        if not (wanted and self.server.ranges):
            return self.reply(200, headers, size, file.read)
        start, last = int(wanted[1]), min(int(wanted[2] or size), size - 1)
        if start >= size:
            return self.reply(416, {"Content-Range": f"bytes */{size}"})
        file.seek(start)
        headers["Content-Range"] = f"bytes {start}-{last}/{size}"
        return self.reply(206, headers, last + 1 - start, file.read)


class _ProxyHandler(_Handler):
    def serve(self):
        del self.headers["Expect"]
        if not self.server.ranges:
            del self.headers["Range"]
        with contextlib.closing(http.client.HTTPConnection(self.server.root)) as connection:
            connection.request(self.command, self.path, self.body, dict(self.headers))
            reply = connection.getresponse()
            headers = {name.title(): value for name, value in reply.getheaders()}
            self.reply(reply.status, headers, int(headers.get("Content-Length", 0)), reply.read)
