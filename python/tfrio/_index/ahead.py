"""Inflating and fetching on several threads: the blocks of an indexed file, and the next files."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence

import numpy as np

from tfrio._compression import Blocks, Progress, Segment, inflate_fast, open_segment
from tfrio._errors import StreamError
from tfrio._index import sidecar
from tfrio._index.layout import BLOCK_ARRAYS, blocks_of
from tfrio._pool import is_stopping, ordered_map
from tfrio._storage import Chunks, Compression, File, FileFingerprint, ObjectFile

# The open files together hold this much content that has not been asked for.
_BYTES_AHEAD = 64 << 20
_MOST_FILES_AT_ONCE = 8
# A job inflates about this much content.
_JOB_SIZE = 512 << 10
# A smaller file is not worth looking for an index, and a larger block is not worth its memory.
_SMALLEST_FILE = 256 << 10
_LARGEST_BLOCK = 32 << 20


def segments_ahead(
    files: Sequence[File], stated: Compression | None, threads: int, progress: Progress | None
) -> Generator[Segment, None, None]:
    """Yield what opening the files in turn would, and raise its errors at the same places."""
    # One file more than threads keeps them busy while the caller takes a finished one.
    ahead = min(threads, _MOST_FILES_AT_ONCE) + 1
    allowance = _BYTES_AHEAD // (ahead + 1)

    def opened(file: File, alone: int = 0) -> Generator[Segment, None, None]:
        file = file.pinned()
        inflater = functools.partial(_inflate_by_index, file, threads, alone)
        return open_segment(file, stated, inflater, progress)

    def prepared(file: File | None) -> Iterator[Segment]:
        if file is None:
            return iter(())
        # Opening a pipe may block, and the caller's file object is read only when its turn comes.
        if isinstance(file, ObjectFile) or not file.is_seekable():
            return opened(file)
        segments = opened(file, allowance)
        segment = next(segments)
        if callable(segment.source):
            segment = segment._replace(source=_buffered(segment.source, allowance))
        return itertools.chain([segment], segments)

    # None is done at once, and asking for it starts the threads on the files that follow.
    rest = iter(files)
    later = ordered_map(prepared, itertools.chain([None], rest), ahead - 1, ahead=ahead)
    try:
        # Plain local files need no preparing, so start only after the first of another kind.
        for file in rest:
            for segment in opened(file):
                if callable(segment.source):
                    next(later)
                yield segment
            if callable(segment.source):
                break
        else:
            return
        for segments in later:
            yield from segments
    finally:
        later.close()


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
    file: File, threads: int, alone: int, chunks: Iterator[bytes], compression: Compression
) -> Chunks:
    """Inflate on `threads` if there is an index, except for the first `alone` bytes of content."""
    blocks = _indexed_blocks(file)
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


def _indexed_blocks(file: File) -> Blocks | None:
    """Reading in order needs no index, so one that cannot be used is passed over."""
    index = sidecar.beside(file)
    try:
        if isinstance(file, ObjectFile) or file.size() < _SMALLEST_FILE or not index.is_visible():
            return None
        ends = FileFingerprint.of(file)
        arrays = sidecar.unpack(sidecar.read(index), sidecar.RECORDS, ends, BLOCK_ARRAYS)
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
