"""Reading ranges of files' content, from only the bytes or the blocks that hold them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfrio._compression.blocks import Blocks
from tfrio._storage import File, fetch_ranges

# About so many bytes are fetched at once, which bounds the memory beside what was asked for.
_BYTES_A_FETCH = 16 << 20
# No record's length is made of this byte.
FILLER = b"\xff"


class Extent(NamedTuple):
    file: File
    # None for a plain file.
    blocks: Blocks | None
    start: int
    end: int


class Content(NamedTuple):
    data: bytes | memoryview
    # The offsets in damaged blocks, where `data` holds FILLER.
    holes: Sequence[range] = ()


class _Request(NamedTuple):
    """The bytes of a file that hold some extents, and the blocks that they form, if any."""

    file: File
    start: int
    end: int
    extents: list[Extent]
    blocks: range = range(0)


def read_extents(extents: Sequence[Extent]) -> Iterator[Content]:
    """Yield each extent's content. Neighbours that start in one block inflate it once."""
    groups = itertools.groupby(extents, _first_block)
    requests = [request for _, group in groups for request in _requests(list(group))]
    totals = itertools.accumulate(request.end - request.start for request in requests)
    for _, part in itertools.groupby(requests, lambda _: next(totals) // _BYTES_A_FETCH):
        at_once = list(part)
        files, starts, ends, *_ = zip(*at_once, strict=True)
        for request, stored in zip(at_once, fetch_ranges(files, starts, ends), strict=True):
            yield from _unpack(request, stored)


def _first_block(extent: Extent) -> tuple[int, int] | None:
    blocks = extent.blocks
    return (id(blocks), blocks.holding(extent.start, extent.end).start) if blocks else None


def _requests(group: list[Extent]) -> list[_Request]:
    file, blocks, start, _ = group[0]
    if blocks is None:
        return [_Request(extent.file, extent.start, extent.end, [extent]) for extent in group]
    numbers = blocks.holding(start, max(extent.end for extent in group))
    return [_Request(file, *blocks.extent(numbers), group, numbers)]


def _unpack(request: _Request, stored: bytes) -> Iterator[Content]:
    blocks = request.extents[0].blocks
    if blocks is None:
        yield Content(stored)
        return
    last = max(extent.end for extent in request.extents)
    inflated = list(blocks.inflate(request.blocks, stored, last))
    holes = [part for part in inflated if isinstance(part, range)]
    parts = [FILLER * len(part) if isinstance(part, range) else part for part in inflated]
    origin = int(blocks.starts[request.blocks.start])
    for _, _, start, end in request.extents:
        overlaps = (range(max(hole.start, start), min(hole.stop, end)) for hole in holes)
        yield Content(_cut(parts, start - origin, end - origin), list(filter(None, overlaps)))


def _cut(parts: Sequence[bytes], start: int, end: int) -> bytes | memoryview:
    """Slice what joining `parts` would give. A view must not keep much else in memory."""
    if len(parts) == 1 and end - start > 0.8 * len(parts[0]):
        return memoryview(parts[0])[start:end]
    views = []
    for part in parts:
        views.append(memoryview(part)[max(start, 0) : max(end, 0)])
        start, end = start - len(part), end - len(part)
    return b"".join(views)
