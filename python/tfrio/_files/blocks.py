"""The blocks of a compressed file: stretches that can each be inflated alone."""

from __future__ import annotations

import array
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfrio import _core
from tfrio._arrays.columns import Array, Offsets
from tfrio._files.sidecar import END_SIZE, Ends

if TYPE_CHECKING:
    from typing_extensions import Buffer

# How far back DEFLATE data may refer.
HISTORY_SIZE = 32 << 10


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


class BlockRecorder:
    """Is shown a compressed file's bytes in order, and told where its blocks start."""

    def __init__(self) -> None:
        self._bits, self._starts = array.array("q", [0]), array.array("q", [0])
        self._checksums, self._history_starts = array.array("q", [0]), array.array("q", [0, 0])
        self._histories = bytearray()
        self.ends = Ends(0, b"", b"")

    @classmethod
    def after(cls, blocks: Blocks, ends: Ends) -> BlockRecorder:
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
        self.ends = Ends(size + len(view), head[:END_SIZE], tail[-END_SIZE:])

    def start_block(self, start: int, spare_bits: int = 0, history: bytes = b"") -> None:
        """Start a block at content offset `start`, with the last `spare_bits` that were fed."""
        self._bits.append(8 * self.ends.size - spare_bits)
        self._starts.append(start)
        self._checksums.append(_core.crc32c(self.ends.tail[-1:]) if spare_bits else 0)
        self._histories += history
        self._history_starts.append(len(self._histories))

    def blocks(self, content_size: int) -> Blocks:
        return Blocks(
            np.append(self._bits, 8 * self.ends.size),
            np.append(self._starts, content_size),
            np.array(self._checksums),
            np.array(self._history_starts),
            np.array(self._histories, np.uint8),
        )
