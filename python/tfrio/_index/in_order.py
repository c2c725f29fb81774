"""Opening files in turn. Other threads fetch and inflate the next files, and indexed blocks."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING

import numpy as np

from tfrio._compression import Blocks, Segment, inflate_fast, open_segment
from tfrio._errors import StreamError
from tfrio._index import sidecar
from tfrio._index.evidence import IndexBeside
from tfrio._index.layout import BLOCK_ARRAYS, blocks_of
from tfrio._pool import is_stopping, ordered_map
from tfrio._storage import Chunks, Compression, File, FileFingerprint

if TYPE_CHECKING:
    from tfrio._index.fileset import FileSet

# The open files together hold this much content that has not been asked for.
_BYTES_AHEAD = 64 << 20
_MOST_FILES_AT_ONCE = 8
# A job inflates about this much content.
_JOB_SIZE = 512 << 10
# A smaller file is not worth the threads, and a larger block is not worth its memory.
_SMALLEST_FILE = 256 << 10
_LARGEST_BLOCK = 32 << 20


def open_in_order(fileset: FileSet, threads: int) -> Generator[Segment, None, None]:
    """Yield each file's segment. An error comes in its file's place, whatever `threads` is."""
    rest = iter(fileset.files)
    # One file more than threads keeps them busy while the caller takes a finished one.
    ahead = min(threads, _MOST_FILES_AT_ONCE) + 1
    allowance = _BYTES_AHEAD // (ahead + 1)

    def prepared(file: File | None) -> Iterator[Segment]:
        if file is None:
            return iter(())
        if not file.may_read_early():
            return _open(fileset, file, threads)
        segments = _open(fileset, file, threads, allowance)
        segment = next(segments)
        if callable(segment.source):
            segment = segment._replace(source=_buffered(segment.source, allowance))
        return itertools.chain([segment], segments)

    # A dummy first item starts prefetching.
    items = itertools.chain([None], rest)
    later = ordered_map(prepared, items, ahead - 1, ahead=ahead, waits=not fileset.is_local)
    with contextlib.closing(later):
        # Plain local files gain nothing from it, so it starts at the first file of another kind.
        for file in rest:
            is_prefetching = False
            for segment in _open(fileset, file, threads):
                if is_prefetching := threads > 1 and callable(segment.source):
                    next(later)
                yield segment
            if is_prefetching:
                for segments in later:
                    yield from segments


def _open(
    fileset: FileSet, file: File, threads: int, alone: int = 0
) -> Generator[Segment, None, None]:
    file = file.pinned()
    index = IndexBeside(file)
    inflater = functools.partial(_inflate_by_index, file, index, threads, alone)
    segments = open_segment(file, fileset.compression, inflater, fileset.progress)
    with contextlib.closing(segments):
        for segment in segments:
            yield fileset.evidence.added_to(segment, file, index if fileset.uses_indexes else None)


def _buffered(read: Callable[[], bytes], size: int) -> Callable[[], bytes]:
    """Read about `size` bytes now, and return a function that gives what `read` would have."""
    waiting: deque[bytes | Exception] = deque()
    try:
        while size > 0 and not is_stopping() and (chunk := read()):
            waiting.append(chunk)
            size -= len(chunk)
    except Exception as error:
        waiting.append(error)

    def read_next() -> bytes:
        found = waiting.popleft() if waiting else read()
        if isinstance(found, Exception):
            raise found
        return found

    return read_next


def _inflate_by_index(
    file: File,
    index: IndexBeside,
    threads: int,
    alone: int,
    chunks: Iterator[bytes],
    compression: Compression,
) -> Chunks:
    """Inflate on `threads` if there is an index, except for the first `alone` bytes of content."""
    blocks = _indexed_blocks(file, index) if threads > 1 else None
    if blocks is None:
        yield from inflate_fast(chunks, compression)
        return
    total = int(blocks.starts[-1])

    def run(job: tuple[range, bytes]) -> list[bytes | range]:
        return list(blocks.inflate(*job, total))

    def size(job: tuple[range, bytes]) -> int:
        return int(blocks.starts[job[0].stop] - blocks.starts[job[0].start])

    jobs = _jobs(blocks, chunks)
    with contextlib.closing(ordered_map(run, jobs, threads, ahead=3 * threads, size=size)) as rest:
        first = map(run, itertools.islice(jobs, -(-alone // _JOB_SIZE)))
        for content in itertools.chain.from_iterable(itertools.chain(first, rest)):
            if isinstance(content, range):
                raise StreamError("a block does not match its index")
            if content:
                yield content


def _indexed_blocks(file: File, index: IndexBeside) -> Blocks | None:
    try:
        if not index.sidecar() or file.size() < _SMALLEST_FILE:
            return None
        ends = FileFingerprint.of(file)
        arrays = sidecar.unpack(index.sidecar(), sidecar.RECORDS, ends, BLOCK_ARRAYS)
        blocks = blocks_of(arrays, ends)
    except (OSError, ValueError):
        return None
    return blocks if np.diff(blocks.starts).max() <= _LARGEST_BLOCK else None


def _jobs(blocks: Blocks, chunks: Iterator[bytes]) -> Iterator[tuple[range, bytes]]:
    """Cut a file's bytes into the extents of runs of blocks."""
    _, firsts = np.unique(blocks.starts[:-1] // _JOB_SIZE, return_index=True)
    held, origin = bytearray(), 0
    for first, stop in itertools.pairwise([*firsts.tolist(), len(blocks.checksums)]):
        start, end = blocks.extent(range(first, stop))
        del held[: start - origin]
        origin = start
        while len(held) < end - start and (chunk := next(chunks, b"")):
            held += chunk
        yield range(first, stop), bytes(memoryview(held)[: end - start])
