"""Reading pipes, which may stay silent for good, so that a waiting thread can be let go."""

from __future__ import annotations

import io
import os
import selectors
import sys
from collections.abc import Generator

from tfrio._pool import is_stopping

_SECONDS_BETWEEN_CHECKS = 0.05
# On macOS, `poll` never reports the end of a named pipe. `select` takes only low descriptors.
_Selector = selectors.SelectSelector if sys.platform == "darwin" else selectors.PollSelector


def is_pipe(stream: object) -> bool:
    """Tell whether a stream that cannot seek is a blocking descriptor, at most with a buffer."""
    raw = stream.raw if type(stream) is io.BufferedReader else stream
    return type(raw) is io.FileIO and os.get_blocking(raw.fileno())


def pipe_chunks(stream: io.BufferedReader | io.FileIO, size: int) -> Generator[bytes, None, None]:
    """Yield the bytes as they come, at most `size` at a time.

    It never waits inside a BufferedReader, whose lock would block `close` and abort Python's exit.
    """
    if isinstance(stream, io.BufferedReader):
        buffered = _take_buffered(stream)
        yield from (buffered[start : start + size] for start in range(0, len(buffered), size))
    while True:
        _await_data(stream.fileno())
        if not (chunk := os.read(stream.fileno(), size)):
            return
        yield chunk


def _take_buffered(stream: io.BufferedReader) -> bytes:
    # A BufferedReader cannot be asked whether it is empty, and when it is, it reads.
    os.set_blocking(stream.fileno(), False)
    try:
        return stream.read1()
    finally:
        os.set_blocking(stream.fileno(), True)


def _await_data(descriptor: int) -> None:
    with _Selector() as selector:
        selector.register(descriptor, selectors.EVENT_READ)
        while not selector.select(_SECONDS_BETWEEN_CHECKS):
            if is_stopping():
                raise SystemExit
