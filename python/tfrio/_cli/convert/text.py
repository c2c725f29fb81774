"""Reads a text file by lines, whatever its compression, encoding and line ends."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import IO, Any

from xopen import xopen

from tfrio._storage import File

Advance = Callable[[int], object]

BLOCK_SIZE = 2**20


def block_size(columns: int) -> int:
    """Return how many bytes of a table to hold at once.

    Each column of a block has a fixed cost, so a wide table gets no fewer rows than a narrow one.
    """
    return BLOCK_SIZE * (1 + columns // 256)


class _Counted(io.RawIOBase):
    """Reports how much is read. It has no name, so xopen goes by the content."""

    def __init__(self, stream: IO[bytes], advance: Advance) -> None:
        self._stream, self._advance = stream, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._advance(len(data))
        return len(data)


@contextmanager
def open_content(file: File, advance: Advance = lambda _: None) -> Iterator[Any]:
    with file.open() as stored:
        raw = io.BufferedReader(_Counted(stored, advance), 2**16)
        with xopen(raw, "rb", threads=0) as content:
            try:
                yield content
            except Exception as error:
                # Each decompressor has errors of its own, but only the system's have a number.
                is_other = isinstance(error, ValueError) or getattr(error, "errno", None)
                if content is raw or is_other:
                    raise
                raise ValueError(f"{file}: cannot decompress: {error}") from None


def read_lines(
    file: File, encoding: str | None, advance: Advance = lambda _: None
) -> Generator[str, None, None]:
    """Yield the lines with their ends."""
    with open_content(file, advance) as content:
        encoding = encoding or json.detect_encoding(content.peek(4))
        done = 0
        try:
            for line in io.TextIOWrapper(content, encoding, newline=""):
                yield line if done else line.removeprefix("\ufeff")
                done += 1
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(error.encoding, "replace")
            number = done + len(f"{before}.".encode().splitlines())
            raise ValueError(
                f"{file}: line {number}: the text is not valid {error.encoding}; "
                "name its encoding, as in --encoding cp1252"
            ) from None
