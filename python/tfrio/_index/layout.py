"""Where a file's records lie, and how a sidecar holds that."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfrio._arrays import Array, Offsets
from tfrio._compression import Blocks
from tfrio._errors import Damage
from tfrio._index import sidecar
from tfrio._index.sidecar import Arrays, Slices
from tfrio._storage import FileFingerprint

FRAMING_SIZE = 16
BLOCK_ARRAYS = ("block_bits", "block_sizes", "block_checksums", "history_sizes", "histories")

# An index is written in slices, so that only the offsets take memory.
_RECORDS_A_SLICE = 1 << 16
# DEFLATE spends at least two bits on a run of 258 bytes.
_MOST_BYTES_A_BIT = 129
_CONTRADICTION = "it is damaged (its arrays contradict each other)"


class Layout(NamedTuple):
    ends: FileFingerprint
    # Where each record starts and where the last one ends, counted after decompression.
    offsets: Offsets
    # None for a plain file.
    blocks: Blocks | None = None
    # Whether this comes from an index, which may be wrong where a scan cannot be.
    is_indexed: bool = False
    # None unless a scan met damage. In a plain file each damaged stretch is an entry of `offsets`,
    # which its reader reports. Damage at the end of any file has no entry, and is listed here.
    damage: list[Damage] | None = None

    def pack(self, *appended: Offsets) -> bytes:
        """Return the sidecar. Joining `appended` to the offsets first would double their memory."""
        arrays: dict[str, Array | Slices] = {
            "record_sizes": lambda: map(np.diff, in_slices(self.offsets, *appended))
        }
        if self.blocks:
            bits, starts, checksums, history_starts, histories = self.blocks
            values = np.diff(bits), np.diff(starts), checksums, np.diff(history_starts), histories
            arrays.update(zip(BLOCK_ARRAYS, values, strict=True))
        return sidecar.pack(sidecar.RECORDS, self.ends, arrays)

    @classmethod
    def unpack(cls, data: bytes, ends: FileFingerprint) -> Layout:
        """Read a sidecar, or raise ValueError with the reason why it cannot be used."""
        arrays = sidecar.unpack(data, sidecar.RECORDS, ends)
        blocks = blocks_of(arrays, ends) if "block_bits" in arrays else None
        offsets = _totals(arrays, "record_sizes", FRAMING_SIZE)
        if offsets[-1] != (blocks.starts[-1] if blocks else ends.size):
            raise ValueError(_CONTRADICTION)
        return cls(ends, offsets, blocks, is_indexed=True)


def in_slices(*runs: Offsets) -> Iterator[Offsets]:
    """Yield the offsets of some records at a time. Each slice ends where the next starts."""
    for offsets in runs:
        for first in range(0, len(offsets) - 1, _RECORDS_A_SLICE):
            yield offsets[first : first + _RECORDS_A_SLICE + 1]


def blocks_of(arrays: Arrays, ends: FileFingerprint) -> Blocks:
    if not arrays.keys() >= set(BLOCK_ARRAYS):
        raise ValueError(_CONTRADICTION)
    blocks = Blocks(
        _totals(arrays, "block_bits"),
        _totals(arrays, "block_sizes"),
        arrays["block_checksums"],
        _totals(arrays, "history_sizes"),
        arrays["histories"],
    )
    if (
        {len(blocks.bits), len(blocks.starts), len(blocks.history_starts)}
        != {len(blocks.checksums) + 1}
        or (blocks.bits[-1], blocks.history_starts[-1]) != (8 * ends.size, len(blocks.histories))
        or (np.diff(blocks.starts) > _MOST_BYTES_A_BIT * np.diff(blocks.bits)).any()
    ):
        raise ValueError(_CONTRADICTION)
    return blocks


def _totals(arrays: Arrays, name: str, least: int = 0) -> Offsets:
    """Turn sizes into where each thing starts and where the last one ends."""
    if name not in arrays:
        raise ValueError(_CONTRADICTION)
    sizes = arrays[name]
    totals = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=totals[1:])
    if sizes.min(initial=least) < least or totals.min() < 0:
        raise ValueError(_CONTRADICTION)
    return totals
