"""Writing one GZIP or ZLIB stream in pieces that any thread may compress, as pigz does."""

from __future__ import annotations

import array
import struct
import zlib
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tfrio import _core
from tfrio._compression import (
    HISTORY_SIZE,
    BlockRecorder,
    TFRecordOptions,
    compression_name,
    fast_zlib,
    full_zlib,
    window_bits,
)
from tfrio._index import Layout

if TYPE_CHECKING:
    from typing_extensions import Buffer

PIECE_SIZE = 256 << 10

_TENSORFLOW_MEM_LEVEL = 9
# A block starts without history, which costs space. It starts once the last block has grown to
# this many times that cost, and at the latest when the last block is at its largest.
_SIZE_PER_COST = 100
_LARGEST_BLOCK = 16 << 20
# Estimating the cost is slow, so an estimate serves until the content has grown by an eighth.
_GROWTH_PER_ESTIMATE, _MOST_PER_ESTIMATE = 8, 4 << 20
# TensorFlow drops the rest of a GZIP file if one of its reads starts with the end of a member,
# which has no content, and reaches the end of the file. That end is some 20 bytes, and each one
# that is met shifts the later reads by as many.
_TENSORFLOW_READ, _RISKY_END = 256 << 10, 256
_EMPTY_BLOCK = b"\0\0\0\xff\xff"


class Piece(NamedTuple):
    options: TFRecordOptions
    content: memoryview
    # The content before it that it may refer to. A piece that has none starts a block.
    history: bytes
    is_last: bool


def deflate(piece: Piece) -> bytes:
    """Compress a piece to whole bytes of raw DEFLATE data."""
    bits = window_bits("ZLIB", piece.options.window_bits or zlib.MAX_WBITS)
    stream = _compressor(piece.options, -bits, piece.history)
    ending = zlib.Z_FINISH if piece.is_last else zlib.Z_SYNC_FLUSH
    deflated: bytes = stream.compress(piece.content) + stream.flush(ending)
    return deflated


class Deflater:
    """Cuts framed records into pieces, and joins what `deflate` makes of them, in order.

    With `index`, some pieces start a block, and `index()` gives the sidecar. To append to a file,
    `start` is its size and, with `index`, `existing` is its layout.
    """

    def __init__(
        self,
        options: TFRecordOptions,
        *,
        index: bool = False,
        start: int = 0,
        existing: Layout | None = None,
    ) -> None:
        self._options, self._is_indexed = options, index
        self._is_gzip = compression_name(options) == "GZIP"
        self._pending, self._history = bytearray(), b""
        self._block_size = self._affordable_size = self._cut_size = self._next_estimate = 0
        self._earlier = existing.offsets if existing else np.zeros(1, np.int64)
        self._offsets = array.array("q", [self._earlier[-1]])

        self._start = self._size = start
        self._content_start = self._content_size = self._offsets[-1]
        self._checksum = 0 if self._is_gzip else 1
        self._recorder = BlockRecorder()
        if existing and existing.blocks:
            self._recorder = BlockRecorder.after(existing.blocks, existing.ends)

    def add(self, frames: Buffer) -> list[Piece]:
        """Take whole framed records, and return the pieces that they fill. They may be kept."""
        if self._is_indexed:
            ends = _core.record_offsets(frames)[1:] + self._offsets[-1]
            self._offsets.frombytes(ends.tobytes())
        pieces, rest = [], memoryview(frames)
        while rest:
            room = PIECE_SIZE - len(self._pending)
            part, rest = rest[:room], rest[room:]
            if len(part) == PIECE_SIZE:
                pieces.append(self._piece(part))
                continue
            self._pending += part
            if len(part) == room:
                pieces.append(self._cut())
        return pieces + self.flush() if self._options.flush_mode else pieces

    def flush(self) -> list[Piece]:
        return [self._cut()] if self._pending else []

    def finish(self) -> list[Piece]:
        # TensorFlow stops reading at an empty member, so none is ever appended.
        appends_nothing = self._start and not self._pending and not self._block_size
        return [] if appends_nothing else [self._cut(is_last=True)]

    def begin(self) -> bytes:
        """Return the stream's header, unless that has been given out."""
        header = self._header() if self._size == self._start else b""
        self._size += len(header)
        self._recorder.feed(header)
        return header

    def join(self, piece: Piece, deflated: bytes) -> bytes:
        """Return the next bytes of the file."""
        header = self.begin()
        checksum = fast_zlib().crc32 if self._is_gzip else fast_zlib().adler32
        self._checksum = checksum(piece.content, self._checksum)
        if self._is_indexed and not piece.history:
            self._recorder.start_block(self._content_size)
        self._content_size += len(piece.content)
        if piece.is_last:
            deflated = self._ending(deflated)
        self._size += len(deflated)
        self._recorder.feed(deflated)
        return header + deflated

    def index(self) -> bytes:
        """Return the sidecar, once the last piece is joined."""
        blocks = self._recorder.blocks(self._content_size)
        layout = Layout(self._recorder.ends, self._earlier, blocks)
        return layout.pack(np.frombuffer(self._offsets, np.int64))

    def _cut(self, is_last: bool = False) -> Piece:
        content, self._pending = self._pending, bytearray()
        return self._piece(memoryview(content), is_last)

    def _piece(self, content: memoryview, is_last: bool = False) -> Piece:
        if content and self._is_indexed and self._can_afford_block(content):
            self._history, self._block_size = b"", 0
        piece = Piece(self._options, content, self._history, is_last)
        self._history = (self._history + content[-HISTORY_SIZE:])[-HISTORY_SIZE:]
        self._block_size += len(content)
        self._cut_size += len(content)
        return piece

    def _can_afford_block(self, content: memoryview) -> bool:
        """Estimate from the content alone, so that the file does not depend on the threads."""
        if self._block_size < PIECE_SIZE:
            return False
        if self._cut_size >= self._next_estimate:
            growth = min(self._cut_size // _GROWTH_PER_ESTIMATE, _MOST_PER_ESTIMATE)
            self._next_estimate = self._cut_size + growth
            self._affordable_size = _affordable_size(self._history, content[:HISTORY_SIZE])
        return self._block_size >= self._affordable_size

    def _header(self) -> bytes:
        bits = window_bits(compression_name(self._options), self._options.window_bits or 15)
        empty_stream: bytes = _compressor(self._options, bits).flush()
        header = empty_stream[: 10 if self._is_gzip else 2]
        if self._start > _TENSORFLOW_READ and self._start % _TENSORFLOW_READ <= _RISKY_END:
            # The padding comes first, since at the end it would endanger the next member.
            return header + _EMPTY_BLOCK * (_TENSORFLOW_READ // len(_EMPTY_BLOCK) + 1)
        return header

    def _ending(self, deflated: bytes) -> bytes:
        if not self._is_gzip:
            return deflated + struct.pack(">I", self._checksum)
        content_size = (self._content_size - self._content_start) % 2**32
        return deflated + struct.pack("<II", self._checksum, content_size)


def _affordable_size(history: bytes, sample: memoryview) -> int:
    """Return how large a block must be to pay for a new one that starts with `sample`."""
    alone, before, together = (
        len(fast_zlib().compress(data, 1)) for data in (sample, history, history + sample)
    )
    continued = max(together - before, 1)
    return min(_SIZE_PER_COST * (alone - continued) * len(sample) // continued, _LARGEST_BLOCK)


def _library(options: TFRecordOptions) -> ModuleType:
    is_tuned = options.compression_strategy or options.window_bits or options.flush_mode
    return fast_zlib() if options.compression_level == 1 and not is_tuned else full_zlib()


def _compressor(options: TFRecordOptions, bits: int, history: bytes = b"") -> Any:
    return _library(options).compressobj(
        -1 if options.compression_level is None else options.compression_level,
        zlib.DEFLATED,
        bits,
        options.mem_level or _TENSORFLOW_MEM_LEVEL,
        options.compression_strategy or zlib.Z_DEFAULT_STRATEGY,
        **({"zdict": history} if history else {}),
    )
