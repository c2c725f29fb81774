"""Choosing each source's window and blocks. Saved states depend on every number here."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Sequence
from functools import partial

import numpy as np

from tfrio._arrays import Offsets, splits_of
from tfrio._index import MOST_BYTES_A_GAP
from tfrio._loader.window import ByteCount, Window
from tfrio._read import Source

_KIB, _MIB = 1 << 10, 1 << 20
_DEFAULT_WINDOW_BYTES = 256 * _MIB
# Over 150 of these are in use at a time.
_BLOCKS_A_WINDOW = 200
# A block costs a request and, if compressed, some 256 KiB beyond what it holds.
_SMALLEST_BLOCK, _LARGEST_BLOCK = 384 * _KIB, 3 * _MIB
_SMALLEST_COMPRESSED_BLOCK = _DEFAULT_WINDOW_BYTES // _BLOCKS_A_WINDOW
# So little data is quicker to load whole than in blocks small enough to mix it.
_SMALL_DATA_BYTES = 32 * _MIB


def default_window(sources: Sequence[Source], weights: Sequence[float]) -> int | None:
    """Return the records to mix at a time, or None if an exact shuffle is as quick."""
    if not any(map(_is_compressed, sources)):
        return None
    held = math.fsum(map(operator.mul, weights, map(_bytes_held, sources)))
    return max(_DEFAULT_WINDOW_BYTES // max(round(held), 1), 1)


def choose_windows(
    sources: Sequence[Source], weights: Sequence[float], window: int
) -> list[Window | None]:
    """Divide a window among sources. One that gets None fits into it, and is shuffled exactly."""
    sizes = list(map(_bytes_held, sources))
    windows: list[Window | None] = [None] * len(sources)
    if is_small(sources):
        return windows
    room = window * math.fsum(map(operator.mul, weights, sizes))
    # Whoever asks for a small window wants a rank to read its own share and no more.
    is_large = room >= _DEFAULT_WINDOW_BYTES / 2
    # In a mix, finding where a rank's lane would end takes a count over all the steps.
    is_mix = len(sources) > 1
    for number, length in _shares_of(room, list(map(len, sources)), weights, sizes).items():
        source, size = sources[number], sizes[number]
        smallest = _SMALLEST_COMPRESSED_BLOCK if _is_compressed(source) else _SMALLEST_BLOCK
        block = min(max(length * size // _BLOCKS_A_WINDOW, smallest), _LARGEST_BLOCK)
        windows[number] = Window(
            length,
            max(min(block // size, length // 3), 1),
            _byte_count(source),
            least_lane=sys.maxsize if is_mix else length if is_large else 1,
            mixes_ends=True,
        )
    return windows


def choose_old_windows(
    sources: Sequence[Source], weights: Sequence[float], window: int, epoch_length: int
) -> list[Window | None]:
    """As `choose_windows`, for a state of version 2."""
    windows: list[Window | None] = []
    for source, weight in zip(sources, weights, strict=True):
        length, size = max(round(window * weight), 1), source._items.mean_size
        fits = len(source) <= min(length, epoch_length * weight / 2)
        block = old_block_length(length, len(source), size, _is_compressed(source))
        windows.append(None if fits else Window(length, block))
    return windows


def old_block_length(length: int, records: int, record_size: int, is_compressed: bool) -> int:
    window, total = length * record_size, records * record_size
    size = window // 4 if is_compressed else window // 7
    size = min(max(size, _SMALLEST_BLOCK), _LARGEST_BLOCK, window // 3, total // 12)
    if size < 256 * _KIB and total < 16 * _MIB:
        size = min(window // 32, total // 512)
    return max(size // max(record_size, 1), 1)


def is_small(sources: Sequence[Source]) -> bool:
    return sum(len(source) * _bytes_held(source) for source in sources) <= _SMALL_DATA_BYTES


def _shares_of(
    room: float, counts: Sequence[int], weights: Sequence[float], sizes: Sequence[int]
) -> dict[int, int]:
    """Share `room` bytes by weight, and return the records for each source that does not fit.

    What a source does not need goes to the others.
    """
    left = [number for number, weight in enumerate(weights) if weight]
    while True:
        mean_size = math.fsum(weights[number] * sizes[number] for number in left)
        shares = {number: max(round(room * weights[number] / mean_size), 1) for number in left}
        left = [number for number in left if counts[number] > shares[number]]
        if len(left) == len(shares):
            return shares
        room -= sum(counts[number] * sizes[number] for number in shares.keys() - left)


def _is_compressed(source: Source) -> bool:
    catalog = source._items.catalog
    return catalog is not None and catalog.is_compressed


def _bytes_held(source: Source) -> int:
    """Estimate a record's memory in a window, where a subset's also pays for the gap after it."""
    selection, size = source._selection, max(source._items.mean_size, 1)
    if len(selection) < 2:
        return size
    strides = np.diff(np.sort(selection[:2] if isinstance(selection, range) else selection))
    sizes = (strides * size).clip(size, size + MOST_BYTES_A_GAP)
    return int(sizes.sum()) // len(sizes)


def _byte_count(source: Source) -> ByteCount:
    if isinstance(source._selection, range) and source._selection.step == 1:
        return partial(_bytes_before, source)
    numbers, before = source._selected(np.arange(len(source))), source._items.bytes_before
    return splits_of(before(numbers + 1) - before(numbers)).take


def _bytes_before(source: Source, positions: Offsets) -> Offsets:
    return source._items.bytes_before(source._selection[0] + positions)
