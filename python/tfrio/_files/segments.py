"""Opening files for the scanner."""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import os
import stat
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import NamedTuple

from tfrio import _core
from tfrio._errors import StreamError
from tfrio._files.compression import Options, stated_compression
from tfrio._files.files import CHUNK_SIZE, Chunks, File, once_only
from tfrio._files.formats import (
    HEADER_SIZE,
    SAMPLE_SIZE,
    Compression,
    Format,
    detect_compression,
    identify,
)
from tfrio._files.inflate import inflate, inflate_rereadable
from tfrio._files.pipes import pipe_chunks


class Segment(NamedTuple):
    """A run of records in one open file, as the core takes it."""

    path: str
    # The descriptor of a regular file, which the core duplicates; or a function that returns the
    # next bytes of a stream, b"" at its end, and raises StreamError where it is damaged.
    source: int | Callable[[], bytes]
    # Nothing after damage can be trusted in a compressed stream.
    compressed: bool = False
    # What the file looks like, if not like records: the reason given for damage at byte 0.
    hint: str = ""
    # The offset and number of the first record. A stream must already stand at `start`.
    start: int = 0
    first_record: int = 0
    # Pass over `skip` records, then read `take`, or all. Finding fewer is damage.
    skip: int = 0
    take: int | None = None
    # The file must end after the records taken.
    takes_last: bool = False


def open_segments(
    files: Iterable[File], compression_type: Options = None
) -> Generator[Segment, None, None]:
    """Yield a segment for each file, which stays open until the next is asked for."""
    # The argument is checked now, rather than when the first file is opened.
    return _open_segments(files, stated_compression(compression_type))


def compression_of(file: File, compression_type: Options = None) -> Compression:
    stated = stated_compression(compression_type)
    if stated is not None:
        return stated
    if not file.is_seekable():
        raise once_only(file)
    return detect_compression(file.read_range(0, SAMPLE_SIZE))


def format_of(file: File) -> Format | None:
    """Return what a seekable file looks like under any compression, unless that is records."""
    head = file.read_range(0, SAMPLE_SIZE)
    if compression := detect_compression(head):
        with contextlib.closing(file.chunks()) as chunks:
            head, _ = _peek(inflate(chunks, compression), SAMPLE_SIZE)
    return identify(head)


def _open_segments(
    files: Iterable[File], stated: Compression | None
) -> Generator[Segment, None, None]:
    for file in files:
        if not file.is_local:
            with contextlib.closing(file.chunks()) as chunks:
                yield _stream_segment(file.name, chunks, stated)
            continue
        descriptor = os.open(file.name, os.O_RDONLY)
        try:
            yield _local_segment(file.name, descriptor, stated)
        finally:
            os.close(descriptor)


def _local_segment(path: str, descriptor: int, stated: Compression | None) -> Segment:
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        pipe = io.FileIO(descriptor, closefd=False)
        return _stream_segment(path, pipe_chunks(pipe, CHUNK_SIZE), stated)
    head = os.pread(descriptor, SAMPLE_SIZE, 0)
    compression = detect_compression(head) if stated is None else stated
    if not compression:
        return Segment(path, descriptor, hint=_hint(head))
    content = inflate_rereadable(lambda: _read_from_start(descriptor), compression)
    return _content_segment(path, content, compression, head)


def _stream_segment(path: str, chunks: Iterator[bytes], stated: Compression | None) -> Segment:
    head, chunks = _peek(chunks, HEADER_SIZE)
    if not _core.is_record_header(head) and not detect_compression(head):
        head, chunks = _peek(chunks, SAMPLE_SIZE)
    compression = detect_compression(head) if stated is None else stated
    content = inflate(chunks, compression) if compression else chunks
    return _content_segment(path, content, compression, head)


def _content_segment(
    path: str, content: Iterator[bytes], compression: Compression, raw_head: bytes
) -> Segment:
    head, content = _peek(content, HEADER_SIZE)
    # Wait for more only when it is needed for a hint, since a pipe may be slow to give it.
    if not _core.is_record_header(head):
        head, content = _peek(content, SAMPLE_SIZE)
    hint = _hint(head, compression) if head else _mismatch_hint(raw_head, compression)
    return Segment(path, functools.partial(next, content, b""), bool(compression), hint)


def _hint(head: bytes, compression: Compression = "") -> str:
    if not compression and detect_compression(head):
        return _mismatch_hint(head, compression)
    found = identify(head)
    return found.hint(compression) if found else ""


def _mismatch_hint(head: bytes, expected: Compression) -> str:
    found = detect_compression(head)
    if found == expected:
        return ""
    if found or _core.is_record_header(head):
        return (
            f"expected {expected or 'no compression'} but the file is {found or 'plain'}; "
            "leave out compression_type"
        )
    return _hint(head)


def _read_from_start(descriptor: int) -> Chunks:
    position = 0
    while chunk := os.pread(descriptor, CHUNK_SIZE, position):
        position += len(chunk)
        yield chunk


def _peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """Return a sample of `size` bytes or more if there are as many, and the chunks as they were."""
    seen = b""
    try:
        while len(seen) < size and (chunk := next(chunks, b"")):
            seen += chunk
    except StreamError as error:
        chunks = _failing(str(error))
    return seen[:SAMPLE_SIZE], itertools.chain([seen] if seen else [], chunks)


def _failing(reason: str) -> Iterator[bytes]:
    yield from ()
    raise StreamError(reason)
