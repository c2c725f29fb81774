"""Reads a text file as blocks of UTF-8, whatever its compression, encoding and line ends."""

from __future__ import annotations

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from tfrio._convert.settings import Advance
from tfrio._files.paths import File

BLOCK_SIZE = 2**20

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_ENCODINGS = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",
    rb"\xff\xfe|\xfe\xff": "utf-16",
    rb"([^\0]\0){2}": "utf-16-le",
    rb"(\0[^\0]){2}": "utf-16-be",
}


class Block(NamedTuple):
    """Whole lines, the last with its line end. `line` is the number of the first, from 1."""

    data: bytes
    line: int

    def line_at(self, offset: int) -> int:
        ends = self.data.count(b"\n", 0, offset)
        if b"\r" in self.data:
            ends += self.data.count(b"\r", 0, offset) - self.data.count(b"\r\n", 0, offset)
        return self.line + ends

    def after(self, offset: int) -> Block:
        return Block(self.data[offset:], self.line_at(offset))


@contextmanager
def open_decompressed(file: File) -> Iterator[tuple[IO[bytes], Callable[[], int]]]:
    """Open a file's content, with a function that tells how many stored bytes have been read."""
    with file.open() as stored:
        start = stored.read(16)
        stored.seek(0)
        for magic, decompress in _DECOMPRESSORS.items():
            if re.match(magic, start):
                try:
                    with decompress(stored) as content:
                        yield content, stored.tell
                except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                    # gzip and bz2 report damage as an OSError, but only the system's has a number.
                    if getattr(error, "errno", None):
                        raise
                    raise ValueError(f"{file.name}: cannot decompress: {error}") from None
                return
        yield stored, stored.tell


def detect_encoding(start: bytes) -> str:
    return next((name for mark, name in _ENCODINGS.items() if re.match(mark, start)), "utf-8")


def read_blocks(
    file: File, encoding: str | None, advance: Advance = lambda _: None
) -> Generator[Block, None, None]:
    rest = Block(b"", 1)
    try:
        for data in _read_utf8(file, encoding, advance):
            rest = Block(rest.data + data, rest.line)
            # A final CR may be half of a CRLF.
            end = max(rest.data.rfind(b"\n"), rest.data.rfind(b"\r", 0, -1)) + 1
            if end:
                yield Block(rest.data[:end], rest.line)
                rest = rest.after(end)
    except UnicodeDecodeError as error:
        before = rest.data + error.object[: error.start].decode(error.encoding, "replace").encode()
        line = Block(before, rest.line).line_at(len(before))
        raise ValueError(
            f"{file.name}: line {line}: the text is not valid {encoding or error.encoding}; "
            "name its encoding, as in --encoding cp1252"
        ) from None
    if rest.data:
        yield Block(rest.data + b"\n", rest.line)


def _read_utf8(file: File, encoding: str | None, advance: Advance) -> Iterator[bytes]:
    with open_decompressed(file) as (content, position):
        data = content.read(BLOCK_SIZE)
        decoder = codecs.getincrementaldecoder(encoding or detect_encoding(data))()
        yield decoder.decode(data).removeprefix("\ufeff").encode()
        reported = 0
        while data:
            advance(position() - reported)
            reported = position()
            data = content.read(BLOCK_SIZE)
            yield decoder.decode(data, final=not data).encode()
