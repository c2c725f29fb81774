"""The blocks of a compressed file: stretches that can each be inflated alone."""

from __future__ import annotations

import array
import zlib
from collections.abc import Generator, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfrio import _core
from tfrio._arrays import Array, Offsets
from tfrio._compression.inflate import inflate, inflate_from, stream_error
from tfrio._compression.options import window_bits
from tfrio._storage import END_SIZE, Chunks, Compression, FileFingerprint

if TYPE_CHECKING:
    from typing_extensions import Buffer

# How far back DEFLATE data may refer.
HISTORY_SIZE = 32 << 10
# In another writer's stream, each block costs the sidecar its history. Between these amounts of
# content, a block is made about so many times as large as that.
_SMALLEST_FOUND, _LARGEST_FOUND = 192 << 10, 1 << 20
_SIZE_PER_HISTORY = 32
# Two made-up histories: each byte is the high, or the low, byte of its own position.
_POSITIONS = [part.astype(np.uint8).tobytes() for part in np.divmod(np.arange(HISTORY_SIZE), 256)]


class Blocks(NamedTuple):
    """Block i lies between entries i and i + 1. The first holds only the file's header."""

    # Where each block starts: in the file, counted in bits, and in the content.
    bits: Offsets
    starts: Offsets
    # The CRC-32C of the file's bytes that hold any bit of the block.
    checksums: Offsets
    # What each block needs of the content before it, as a ZLIB stream or as nothing.
    history_starts: Offsets
    histories: Array

    def holding(self, start: int, end: int) -> range:
        """Return the numbers of the blocks that hold the content from `start` up to `end`."""
        first, last = self.starts.searchsorted([start, end - 1], "right") - 1
        return range(first, last + 1)

    def extent(self, numbers: range) -> tuple[int, int]:
        """Return where the bytes of some blocks start and end in the file."""
        return int(self.bits[numbers.start]) // 8, (int(self.bits[numbers.stop]) + 7) // 8

    def inflate(self, numbers: range, stored: bytes, end: int) -> Iterator[bytes | range]:
        """Yield the blocks' content short of `end`, and for a damaged block only its offsets.

        `stored` is the blocks' `extent`.
        """
        origin, _ = self.extent(numbers)

        def stored_for(some: range) -> memoryview:
            first, last = self.extent(some)
            return memoryview(stored)[first - origin : last - origin]

        def offsets_of(some: range) -> range:
            return range(self.starts[some.start], min(self.starts[some.stop], end))

        def content_of(some: range) -> bytes | None:
            bit, size = int(self.bits[some.start]) % 8, len(offsets_of(some))
            content = inflate_from(bit, stored_for(some), self._history(some.start), size)
            return content if len(content) == size else None

        each = [range(number, number + 1) for number in numbers]
        sound = [_core.crc32c(stored_for(one)) == self.checksums[one.start] for one in each]
        # One call is faster than several, but comes out short if a member ends on the way.
        after_header = range(max(numbers.start, 1), numbers.stop)
        if all(sound) and len(after_header) > 1 and (whole := content_of(after_header)):
            yield whole
            return
        for one, is_sound in zip(each, sound, strict=True):
            content = content_of(one) if is_sound else None
            yield offsets_of(one) if content is None else content

    def _history(self, number: int) -> bytes:
        stored = self.histories[self.history_starts[number] : self.history_starts[number + 1]]
        try:
            return zlib.decompressobj().decompress(stored.data, HISTORY_SIZE)
        except zlib.error:  # Only a forged index gets here, and its block will come out short.
            return b""


class BlockRecorder:
    """Is shown a compressed file's bytes in order, and told where its blocks start."""

    def __init__(self) -> None:
        self._bits, self._starts = array.array("q", [0]), array.array("q", [0])
        self._checksums, self._history_starts = array.array("q", [0]), array.array("q", [0, 0])
        self._histories = bytearray()
        self.ends = FileFingerprint(0, b"", b"")

    @classmethod
    def after(cls, blocks: Blocks, ends: FileFingerprint) -> BlockRecorder:
        """Carry on at the end of a file."""
        self = cls()
        self._bits = array.array("q", blocks.bits[:-1].tobytes())
        self._starts = array.array("q", blocks.starts[:-1].tobytes())
        self._checksums = array.array("q", blocks.checksums.tobytes())
        self._history_starts = array.array("q", blocks.history_starts.tobytes())
        self._histories = bytearray(blocks.histories.data)
        self.ends = ends
        return self

    def feed(self, data: Buffer) -> None:
        view = memoryview(data)
        self._checksums[-1] = _core.crc32c(view, self._checksums[-1])
        size, head, tail = self.ends
        head, tail = head + view[:END_SIZE], tail + view[-END_SIZE:]
        self.ends = FileFingerprint(size + len(view), head[:END_SIZE], tail[-END_SIZE:])

    def start_block(self, start: int, spare_bits: int = 0) -> None:
        """Start a block at content offset `start`, with the last `spare_bits` that were fed."""
        self._bits.append(8 * self.ends.size - spare_bits)
        self._starts.append(start)
        self._checksums.append(_core.crc32c(self.ends.tail[-1:]) if spare_bits else 0)
        self._history_starts.append(len(self._histories))

    def keep_history(self, history: bytes) -> None:
        """Store what the newest block needs of the content before it."""
        self._histories += zlib.compress(history)
        self._history_starts[-1] = len(self._histories)

    def affordable_block_size(self) -> int:
        """Return how much content the newest block should get, going by the one before it."""
        if not (history := self._history_starts[-2] - self._history_starts[-3]):
            return _LARGEST_FOUND // 2
        wanted = _SIZE_PER_HISTORY * history * self._starts[-1] / max(self.ends.size, 1)
        return int(min(max(wanted, _SMALLEST_FOUND), _LARGEST_FOUND))

    def blocks(self, content_size: int) -> Blocks:
        return Blocks(
            np.append(self._bits, 8 * self.ends.size),
            np.append(self._starts, content_size),
            np.array(self._checksums),
            np.array(self._history_starts),
            np.array(self._histories, np.uint8),
        )


def find_blocks(chunks: Iterable[bytes], compression: Compression, into: BlockRecorder) -> Chunks:
    """Inflate any writer's streams as `inflate` does, and record blocks on the way."""
    finder = _Finder(into)
    try:
        yield from inflate(chunks, compression, finder.start_stream)
    finally:
        finder.opening.finish()


class _Finder:
    """The engine for `inflate` that stops between DEFLATE blocks, to start blocks of ours there."""

    def __init__(self, recorder: BlockRecorder) -> None:
        self._recorder, self._position = recorder, 0
        self.opening = _Opening(recorder)

    def start_stream(self, compression: Compression) -> _Finder:
        self._compression = compression
        self._stream = _core.BlockFinder(window_bits(compression))
        self._history, self._due = b"", self._position
        return self

    def feed(self, data: bytes) -> Generator[bytes, None, bytes | None]:
        stream, rest, content = self._stream, memoryview(data), b""
        while not stream.eof and (rest or content):
            content, used, spare_bits = stream.inflate(rest, max(self._due - self._position, 0))
            self._record(rest[:used], content, spare_bits)
            rest = rest[used:]
            if content:
                yield content
            if stream.failure:
                raise stream_error(self._compression, stream.failure)
        return bytes(rest) if stream.eof else None

    def _record(self, stored: memoryview, content: bytes, spare_bits: int | None) -> None:
        self._recorder.feed(stored)
        self.opening.feed(stored, len(content))
        self._position += len(content)
        self._history = (self._history + content[-HISTORY_SIZE:])[-HISTORY_SIZE:]
        if spare_bits is not None:
            self.opening.finish()
            self._recorder.start_block(self._position, spare_bits)
            self.opening = _Opening(self._recorder, self._history, spare_bits)
            self._due = self._position + self._recorder.affordable_block_size()


class _Opening:
    """The start of the newest block, which shows what little of its history the block needs."""

    def __init__(self, recorder: BlockRecorder, history: bytes = b"", spare_bits: int = 0) -> None:
        self._recorder, self._history, self._bit = recorder, history, -spare_bits % 8
        self._stored = bytearray(recorder.ends.tail[-1:] if spare_bits else b"")
        self._size = 0

    def feed(self, stored: memoryview, content_size: int) -> None:
        if self._history and self._size < HISTORY_SIZE:
            self._stored += stored
            self._size += content_size

    def finish(self) -> None:
        if not self._history:
            return
        size = min(self._size, HISTORY_SIZE)
        high, low = (
            np.frombuffer(inflate_from(self._bit, self._stored, made_up, size), np.uint8)
            for made_up in _POSITIONS
        )
        # A literal passes for a position too, which only keeps a few bytes more.
        used = (high.astype(np.intp) * 256 + low) % HISTORY_SIZE
        needed = np.zeros(HISTORY_SIZE, np.uint8)
        needed[used] = np.frombuffer(self._history, np.uint8)[used]
        self._recorder.keep_history(needed.tobytes())
        self._history = b""
