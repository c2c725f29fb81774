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
from tfrio._errors import StreamError
from tfrio._files.compression import Options, stated_compression
from tfrio._files.files import CHUNK_SIZE, Chunks, File, once_only
from tfrio._files.formats import (
    HEADER_SIZE,
    SAMPLE_SIZE,
    Compression,
    detect_compression,
    identify,
)
from tfrio._files.inflate import inflate, inflate_fast, with_fallback
from tfrio._files.pipes import pipe_chunks
from tfrio._files.versions import check_version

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
    # The offset and number of the first record. A stream must already stand at `start`.
    start: int = 0
    first_record: int = 0
    # Pass over `skip` records, then read `take`, or all. Finding fewer is damage.
    skip: int = 0
    take: int | None = None
    # The file must end after the records taken.
    takes_last: bool = False


class Span(NamedTuple):
    """Some neighbouring records of a plain file, under the names that a `Segment` has for them."""

    start: int
    first_record: int
    take: int


@contextlib.contextmanager
def open_segment(
    file: File,
    stated: Compression | None,
    inflater: Inflater = inflate_fast,
    progress: Progress | None = None,
) -> Iterator[Segment]:
    """Open a whole file. If `inflater` raises StreamError, a careful second pass takes over."""
    with _opened(file) as (descriptor, read), contextlib.ExitStack() as stack:
        if descriptor is not None and progress is None:
            head = os.pread(descriptor, SAMPLE_SIZE, 0)
            if not _compression(head, stated):
                yield Segment(str(file), descriptor, hint=_hint(head))
                return
        stored = stack.enter_context(contextlib.closing(read()))
        head, content = _peek(_reporting(stored, progress) if progress else stored)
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
        yield Segment(str(file), functools.partial(next, content, b""), bool(compression), hint)


@contextlib.contextmanager
def open_span(file: File, span: Span) -> Iterator[Segment]:
    with _opened(file) as (descriptor, _), contextlib.closing(file.chunks(span.start)) as chunks:
        source = functools.partial(next, chunks, b"") if descriptor is None else descriptor
        yield Segment(str(file), source)._replace(**span._asdict())


def open_segments(
    files: Iterable[File], stated: Compression | None, progress: Progress | None
) -> Generator[Segment, None, None]:
    for file in files:
        with open_segment(file, stated, progress=progress) as segment:
            yield segment


def only(opening: contextlib.AbstractContextManager[Segment]) -> Generator[Segment, None, None]:
    """Yield one segment, which stays open until another is asked for."""
    with opening as segment:
        yield segment


def compression_of(file: File, compression_type: Options = None) -> Compression:
    stated = stated_compression(compression_type)
    if stated is not None:
        return stated
    if not file.is_seekable():
        raise once_only(file)
    return detect_compression(file.read_range(0, SAMPLE_SIZE))


@contextlib.contextmanager
def _opened(file: File) -> Iterator[tuple[int | None, Callable[[], Chunks]]]:
    """Give the descriptor of a regular local file, and a function that reads from the start."""
    if not file.is_local:
        yield None, file.pinned().chunks
        return
    descriptor = os.open(file.name, os.O_RDONLY)
    try:
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            check_version(file)
            yield descriptor, lambda: _read_from_start(descriptor)
            check_version(file)
        else:
            yield None, lambda: pipe_chunks(io.FileIO(descriptor, closefd=False), CHUNK_SIZE)
    finally:
        os.close(descriptor)


def _read_from_start(descriptor: int) -> Chunks:
    position = 0
    while chunk := os.pread(descriptor, CHUNK_SIZE, position):
        position += len(chunk)
        yield chunk


def _reporting(chunks: Iterable[bytes], progress: Progress) -> Chunks:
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
