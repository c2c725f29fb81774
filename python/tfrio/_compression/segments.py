"""Opening a file for the scanner."""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import os
import stat
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from tfrio import _core
from tfrio._compression.inflate import inflate, inflate_fast, with_fallback
from tfrio._compression.options import Options, stated_compression
from tfrio._errors import StreamError
from tfrio._storage import (
    CHUNK_SIZE,
    HEADER_SIZE,
    SAMPLE_SIZE,
    Chunks,
    Compression,
    File,
    check_version,
    detect_compression,
    identify,
    once_only,
    pipe_chunks,
)

Inflater: TypeAlias = Callable[[Iterator[bytes], Compression], Chunks]
# Is told how many more bytes of the stored file have been read.
Progress: TypeAlias = Callable[[int], object]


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
    is_empty: bool = False
    # The offset and number of the first record. A stream must already stand at `start`.
    start: int = 0
    first_record: int = 0
    # Pass over `skip` records, then read `take`, or all. Finding fewer is damage.
    skip: int = 0
    take: int | None = None
    # The file must end after the records taken.
    takes_last: bool = False
    # What an index or metadata says of the file: its number of records, the least size of its
    # content, and the reason to give if it is smaller.
    stated: tuple[int | None, int, str] | None = None


Segments: TypeAlias = Generator[Segment, None, None]


class Span(NamedTuple):
    """Some neighbouring records of a plain file, under the names that a `Segment` has for them."""

    start: int
    first_record: int
    take: int | None


def open_segment(
    file: File,
    stated: Compression | None,
    inflater: Inflater = inflate_fast,
    progress: Progress | None = None,
) -> Segments:
    """Yield a whole file as one segment, which stays open until another is asked for.

    If `inflater` raises StreamError, a careful second pass takes over. Threads wait while the next
    file is opened, so a plain local one takes as few steps as it can.
    """
    if not file.is_local:
        yield from _open_stream(file, file.pinned().chunks, stated, inflater, progress)
        return
    descriptor = os.open(file.name, os.O_RDONLY)
    try:
        read: Callable[[], Chunks]
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            read = functools.partial(pipe_chunks, io.FileIO(descriptor, closefd=False), CHUNK_SIZE)
            yield from _open_stream(file, read, stated, inflater, progress)
            return
        check_version(file)
        head = os.pread(descriptor, SAMPLE_SIZE, 0)
        if not progress and not stated and _core.is_record_header(head):
            yield Segment(file.name, descriptor)
        elif not progress and not _compression(head, stated):
            yield Segment(file.name, descriptor, hint=_hint(head), is_empty=not head)
        else:
            read = functools.partial(_read_from_start, _core.OpenFile(file.name, descriptor))
            yield from _open_stream(file, read, stated, inflater, progress)
        check_version(file)
    finally:
        os.close(descriptor)


def open_span(file: File, span: Span) -> Segments:
    with contextlib.closing(file.chunks(span.start)) as chunks:
        stream = Segment(str(file), functools.partial(next, chunks, b""))
        for segment in open_segment(file, "") if file.is_local else [stream]:
            yield segment._replace(hint="", **span._asdict())


def compression_of(file: File, compression_type: Options = None) -> Compression:
    stated = stated_compression(compression_type)
    if stated is not None:
        return stated
    if not file.is_seekable():
        raise once_only(file)
    return detect_compression(file.read_range(0, SAMPLE_SIZE))


def _open_stream(
    file: File,
    read: Callable[[], Chunks],
    stated: Compression | None,
    inflater: Inflater,
    progress: Progress | None,
) -> Segments:
    """`read` gives the stored bytes from their start, each time that it is called."""
    with contextlib.ExitStack() as stack:
        stored = stack.enter_context(contextlib.closing(read()))
        head, content = _peek(reporting(stored, progress) if progress else stored)
        if compression := _compression(head, stated):
            if file.is_seekable():
                inflated = with_fallback(
                    inflater(content, compression), lambda: inflate(read(), compression)
                )
            else:
                inflated = inflate(content, compression)
            inner, content = _peek(stack.enter_context(contextlib.closing(inflated)))
            hint = _hint(inner, compression) if inner else _mismatch_hint(head, compression)
        else:
            hint = _hint(head)
        source = functools.partial(next, content, b"")
        yield Segment(str(file), source, bool(compression), hint, is_empty=not head)


def _read_from_start(file: _core.OpenFile) -> Chunks:
    position = 0
    while chunk := file.read(position, CHUNK_SIZE):
        position += len(chunk)
        yield chunk


def reporting(chunks: Iterable[bytes], progress: Progress) -> Chunks:
    for chunk in chunks:
        progress(len(chunk))
        yield chunk


def _compression(head: bytes, stated: Compression | None) -> Compression:
    return detect_compression(head) if stated is None else stated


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


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Return enough bytes to tell their format, and the chunks as they were."""
    seen = b""
    try:
        # A pipe may be slow to give a whole sample, so wait for one only if a hint needs it.
        while len(seen) < SAMPLE_SIZE and not _is_known(seen) and (chunk := next(chunks, b"")):
            seen += chunk
    except StreamError as error:
        chunks = _failing(str(error))
    return seen[:SAMPLE_SIZE], itertools.chain([seen] if seen else [], chunks)


def _is_known(head: bytes) -> bool:
    return len(head) >= HEADER_SIZE and (
        _core.is_record_header(head) or bool(detect_compression(head))
    )


def _failing(reason: str) -> Iterator[bytes]:
    yield from ()
    raise StreamError(reason)
