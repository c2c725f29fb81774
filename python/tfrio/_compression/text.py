"""The one place where a file that is not records is decompressed, and its bytes become text."""

from __future__ import annotations

import io
import json
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

from tfrio._compression.inflate import inflate
from tfrio._compression.segments import Progress, reporting
from tfrio._errors import DataLossError
from tfrio._storage import ChunkReader, Compression, File

_BUFFER_SIZE = 64 << 10


@contextmanager
def open_content(
    file: File, progress: Progress | None = None, compression: Compression | None = None
) -> Iterator[Any]:
    """Give a buffered stream of a file's bytes after decompression.

    Unless `compression` is stated, the content tells gzip, bzip2, xz and zstd from plain bytes.
    """
    from xopen import xopen

    with closing(file.chunks()) as stored:
        chunks = reporting(stored, progress) if progress else stored
        reader = ChunkReader(inflate(chunks, compression) if compression else chunks)
        raw = io.BufferedReader(reader, _BUFFER_SIZE)
        with xopen(raw, "rb", threads=0) if compression is None else raw as content:
            try:
                yield content
            except Exception as error:
                # Each decompressor has errors of its own, but only the system's have a number.
                is_other = isinstance(error, ValueError | DataLossError)
                if (
                    is_other
                    or getattr(error, "errno", None)
                    or (content is raw and not compression)
                ):
                    raise
                raise DataLossError(f"{file}: cannot decompress: {error}", path=str(file)) from None


def read_lines(
    file: File, encoding: str | None = None, progress: Progress | None = None, remedy: str = ""
) -> Generator[str, None, None]:
    """Yield a text file's lines with their ends. By default it is UTF-8, UTF-16 or UTF-32.

    `remedy` ends the message of the ValueError for bytes that are not text.
    """
    with open_content(file, progress) as content:
        encoding = encoding or json.detect_encoding(content.peek(4))
        done = 0
        try:
            for line in io.TextIOWrapper(content, encoding, newline=""):
                yield line if done else line.removeprefix("\ufeff")
                done += 1
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(error.encoding, "replace")
            number = done + len(f"{before}.".encode().splitlines())
            problem = f"{file}: line {number}: the text is not valid {error.encoding}"
            raise ValueError(f"{problem}; {remedy}" if remedy else problem) from None
