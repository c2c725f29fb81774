"""Many small PNGs of one form, such as MNIST's or CIFAR's, decoded as one tall image.

Opening a PNG takes Pillow several times as long as decoding a small one, and holds the GIL.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence

import numpy as np

from tfrio import _core
from tfrio._arguments import import_extra
from tfrio._arrays import Array

_MOST_BYTES = 16 << 10
# The signature and the IHDR chunk; and after them, the length and name of the IDAT chunk.
_HEADER, _DATA = 33, 41
# That chunk's checksum, and the IEND chunk.
_TRAILER = 16
# By the end of IHDR: 8 bits, the type of colour, and no interlacing.
_MODES = {bytes([8, colour, 0, 0, 0]): mode for colour, mode in [(0, "L"), (2, "RGB"), (6, "RGBA")]}


def decode_small_pngs(strings: Sequence[bytes], shape: tuple[int, ...]) -> Array | None:
    """Decode images whose first has `shape`, or return None unless all are such PNGs, and sound."""
    height, width, channels = shape
    header, row_size = strings[0][:_HEADER], 1 + width * channels
    mode, size = _MODES.get(header[24:29], ""), height * row_size
    if len(mode) != channels or size > _MOST_BYTES or not header.startswith(b"\x89PNG"):
        return None
    streams = []
    for data in strings:
        streams.append(data[_DATA:-_TRAILER])
        if not data.startswith(header + len(streams[-1]).to_bytes(4, "big") + b"IDAT"):
            return None
    # A filter may refer to the row above, which for an image's first row is all zeros.
    if (rows := _core.inflate_each(streams, gap=row_size, size=size)) is None:
        return None
    extent, stored = (width, len(strings) * (height + 1)), zlib.compress(rows, 0)
    try:
        tall = import_extra("PIL.Image", "image").frombytes(mode, extent, stored, "zip", mode)
    except ValueError:
        return None
    return np.asarray(tall).reshape(-1, height + 1, width, channels)[:, 1:].copy()
