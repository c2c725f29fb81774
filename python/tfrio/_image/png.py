"""PNG. Pillow decodes it, but checks no checksum of the pixels, and lets rows be missing."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arrays import Array
from tfrio._image.encoded import broken
from tfrio._image.pillow_image import MODES, PillowImage, decoding
from tfrio._image.pixels import UINT16, PixelFormat, pillow

SIGNATURE = b"\x89PNG\r\n\x1a\n"

# Width, height, bits a value, type of colour, methods that are always 0, and interlacing.
_HEADER = struct.Struct(">IIBBHB")
# By the type of colour. Type 3 holds indexes into a palette.
_CHANNELS = {0: 1, 4: 2, 2: 3, 6: 4}
# Where each pass of interlacing starts, and its steps: across and down.
_PASSES = [
    (0, 0, 8, 8),
    (4, 0, 8, 8),
    (0, 4, 4, 8),
    (2, 0, 4, 4),
    (0, 2, 2, 4),
    (1, 0, 2, 2),
    (0, 1, 1, 2),
]
_BEST_DEFLATE_RATIO = 1032
_MOST_BYTES_OF_SMALL = 16 << 10
_UNLIKELY_COLOUR = 173


class Png(PillowImage):
    def __init__(self, data: bytes) -> None:
        # Pillow takes longer to open a small image than to decode it, so it is not asked yet.
        self._data = data
        name, header, _ = _chunk_at(memoryview(data), len(SIGNATURE))
        if name != b"IHDR" or len(header) != _HEADER.size:
            raise broken("the PNG has no header")
        self.width, self.height, self._bits, colour, method, self._is_interlaced = _HEADER.unpack(
            header
        )
        if self.width == 0 or self.height == 0 or method != 0:
            raise broken("the PNG's header is invalid")
        self._stored_channels = _CHANNELS.get(colour, 1)
        self._has_palette = colour not in _CHANNELS

    @property
    def channels(self) -> int:
        # Pillow opens 16-bit grey with alpha as RGBA.
        return 2 if self._stored_channels == 2 else super().channels

    def shape_as(self, wanted: PixelFormat) -> tuple[int, int, int]:
        shape = super().shape_as(wanted)
        if self._inflated_size() > _BEST_DEFLATE_RATIO * len(self._data):
            raise broken(f"{len(self._data)} bytes cannot hold {self.height} x {self.width} pixels")
        return shape

    def decode_alike(self, strings: Sequence[bytes], channels: int) -> Array | None:
        """Small ones, such as MNIST's, decode as one tall image if all are sound and alike."""
        is_plain = self._bits == 8 and not self._is_interlaced and not self._has_palette
        size = self._inflated_size()
        if not is_plain or self._stored_channels != channels or size > _MOST_BYTES_OF_SMALL:
            return None
        # A filter may refer to the row above, which for an image's first row is all zeros.
        if (rows := _core.inflate_pngs(strings, gap=size // self.height, size=size)) is None:
            return None
        mode, extent = MODES[channels], (self.width, len(strings) * (self.height + 1))
        try:
            tall = pillow().frombytes(mode, extent, zlib.compress(rows, 0), "zip", mode)
        except ValueError:
            return None
        return np.asarray(tall).reshape(-1, self.height + 1, self.width, channels)[:, 1:].copy()

    def _load(self, raw_mode: str | None = None) -> Any:
        header, stream = self._header, _pixel_stream(self._data)
        last_row = 0, self.height - 1, self.width, self.height
        with decoding():
            image = pillow().new(header.mode, header.size, _UNLIKELY_COLOUR)
            blank = image.crop(last_row).tobytes()
            image.frombytes(stream, "zip", raw_mode or header.tile[0].args, self._is_interlaced)
            # A last row that has changed shows that none is missing, without inflating them again.
            if self._is_interlaced or image.crop(last_row).tobytes() == blank:
                size = self._inflated_size()
                if len(zlib.decompressobj().decompress(stream, size)) < size:
                    raise broken("the PNG lacks rows")
            if self._has_palette:
                image.putpalette(header.palette.palette)
        image.info = header.info
        return image

    def _needs_16_bits(self, wanted: PixelFormat) -> bool:
        is_grey = min(self._stored_channels, wanted.channels or 0) <= 2
        return self._bits == 16 and (is_grey or wanted.array_dtype == UINT16)

    def _sixteen_bits(self) -> Array:
        if self._stored_channels == 1:
            pixels = super()._sixteen_bits()
        elif self._stored_channels == 2:
            pixels = np.asarray(self._load("RGBA")).view(">u2").astype(UINT16)
        else:
            # Pillow keeps the high bytes of colour. Told the other byte order, it keeps the low.
            high, low = (np.asarray(self._load(f"{self._header.mode};16{end}")) for end in "BL")
            pixels = high.astype(UINT16) << 8 | low
        if (clear := self._header.info.get("transparency")) is None:
            return pixels
        return np.dstack([pixels, (pixels != clear).any(-1) * np.uint16(0xFFFF)])

    def _floats(self) -> Array:
        if (self._stored_channels, self._bits) != (4, 8):
            return super()._floats()
        return np.asarray(self._load()).view(np.float32)

    def _inflated_size(self) -> int:
        size = 0
        for left, top, across, down in _PASSES if self._is_interlaced else [(0, 0, 1, 1)]:
            if columns := len(range(left, self.width, across)):
                row = 1 + (columns * self._stored_channels * self._bits + 7) // 8
                size += row * len(range(top, self.height, down))
        return size


def encode_16_bits(pixels: Array, level: int) -> bytes:
    """Pillow writes 16 bits only for grey."""
    height, width, channels = pixels.shape
    colour = next(colour for colour, count in _CHANNELS.items() if count == channels)
    rows = pixels.astype(">u2", order="C").reshape(height, -1).view(np.uint8)
    # Filter 2 stores each byte less the one above it.
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, 2, axis=1)
    chunks = [
        b"IHDR" + _HEADER.pack(width, height, 16, colour, 0, 0),
        b"IDAT" + zlib.compress(filtered.tobytes(), level),
        b"IEND",
    ]
    return SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def _chunk_at(png: memoryview, start: int) -> tuple[bytes, memoryview, int]:
    """Check a chunk, and return its name, its content and where the next one starts."""
    end = start + 8 + int.from_bytes(png[start : start + 4], "big")
    if end + 4 > len(png):
        raise broken("the PNG is truncated")
    name = bytes(png[start + 4 : start + 8])
    if zlib.crc32(png[start + 4 : end]) != int.from_bytes(png[end : end + 4], "big"):
        raise broken(f"the PNG's chunk {name!r} fails its checksum")
    return name, png[start + 8 : end], end + 4


def _pixel_stream(data: bytes) -> bytes:
    """Join the IDAT chunks, so that Pillow reaches the checksum at their end."""
    png, start = memoryview(data), len(SIGNATURE) + 12 + _HEADER.size
    parts: list[memoryview] = []
    while True:
        name, content, start = _chunk_at(png, start)
        if name == b"IEND":
            return b"".join(parts)
        if name == b"IHDR":
            raise broken("the PNG has two headers")
        if name == b"IDAT":
            parts.append(content)
