"""JPEG: by libjpeg-turbo in the core, or by Pillow in a build without that library."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from tfrio import _core
from tfrio._arrays import Array
from tfrio._image.encoded import Encoded, broken
from tfrio._image.pillow_image import PillowImage, decoding
from tfrio._image.pixels import (
    MOST_PIXELS,
    UINT8,
    Crop,
    PixelFormat,
    pillow,
    place,
    with_channels,
    with_depth,
)

SIGNATURE = b"\xff\xd8"
USES_LIBJPEG = _core.uses_libjpeg()

_CMYK = 4
# Any marker that starts a segment, or that ends the image.
_MARKER = re.compile(b"\xff[\xc0-\xcf\xd9-\xfe]")
_START_OF_SCAN, _END = b"\xff\xda", b"\xff\xd9"
# Unlike the zeros that libjpeg assumes for missing data, and with no marker in it.
_FILLER = bytes(range(0xB5, 0xFF))


class JpegTuning(NamedTuple):
    """The choices in which TensorFlow can differ. Pillow follows only the last two."""

    fast_dct: bool = False
    fancy_upsampling: bool = True
    ratio: int = 1
    cmyk_rounds_down: bool = False


class CoreJpeg(Encoded):
    def __init__(self, data: bytes, tuning: JpegTuning) -> None:
        self._data, self._tuning = data, tuning
        try:
            height, width, self.components = _core.jpeg_shape(data)
        except ValueError as error:
            raise broken(error) from None
        self.height, self.width = -(-height // tuning.ratio), -(-width // tuning.ratio)

    @property
    def channels(self) -> int:
        return min(self.components, 3)

    def check(self) -> None:
        smallest = CoreJpeg(self._data, JpegTuning(ratio=8))
        out = np.empty((smallest.height, smallest.width, self.components), UINT8)
        smallest._decode((0, 0, smallest.height, smallest.width), out)

    def decode_into(self, out: Array, crop: Crop, wanted: PixelFormat) -> None:
        if self.components != _CMYK and decodes_in_place(out, wanted):
            return self._decode(crop, out)
        if out.dtype == np.float32:
            self._floats()
        channels = out.shape[-1]
        components = _components_for(channels, self.components)
        self._decode(crop, pixels := np.empty((*crop[2:], components), UINT8))
        pixels = _converted(pixels, wanted._replace(channels=channels), self._tuning)
        place(pixels, (0, 0, *crop[2:]), out, wanted.palette)

    def _decode(self, crop: Crop, out: Array) -> None:
        try:
            _core.decode_jpeg(self._data, crop, out, *self._tuning[:3])
        except ValueError as error:
            raise broken(error) from None


class PillowJpeg(PillowImage):
    """Pillow hides libjpeg's warning that the data ended early, so this looks for other signs."""

    def __init__(self, data: bytes, tuning: JpegTuning) -> None:
        super().__init__(data)
        self._tuning, self.components = tuning, self._header.layers
        self.height, self.width = -(-self.height // tuning.ratio), -(-self.width // tuning.ratio)

    def check(self) -> None:
        self._pixels(PixelFormat())

    def _pixels(self, wanted: PixelFormat) -> Array:
        components = _components_for(wanted.channels or 0, self.components)
        mode = {1: "L", 3: "RGB", _CMYK: "CMYK"}[components]
        scans, end = _scans_of(self._data)

        def decoded(filler: bytes) -> Array:
            size, data = (self.width, self.height), self._data[:end] + filler + _END
            with decoding():
                image = pillow().frombytes(mode, size, data, "jpeg", mode, "", self._tuning.ratio)
            return np.atleast_3d(image)

        pixels = decoded(b"")
        whole = _count_of_whole_coefficients(scans, "progressive" in self._header.info)
        if whole < 64 * self.components:
            raise broken("the JPEG lacks scans")
        # Bytes after the last scan change the pixels only if that scan was cut short.
        if not np.array_equal(pixels, decoded(_FILLER)):
            raise broken("premature end of data segment")
        return _converted(pixels, wanted, self._tuning)


def open_jpeg(data: bytes, tuning: JpegTuning) -> CoreJpeg | PillowJpeg:
    return CoreJpeg(data, tuning) if USES_LIBJPEG else PillowJpeg(data, tuning)


def decode_to_rgb(data: Any, crop: Any, size: Any) -> Array | None:
    """A shortcut for training's call on each image, which holds the GIL more briefly.

    It returns None for anything unusual, which the general way then decodes or explains.
    """
    is_plain = type(data) is bytes and type(crop) is tuple and type(size) is tuple
    if not (USES_LIBJPEG and is_plain and data.startswith(SIGNATURE)):
        return None
    try:
        (rows, columns, _), (height, width) = _core.jpeg_shape(data), size
        if rows * columns > MOST_PIXELS or height * width > MOST_PIXELS:
            return None
        _core.decode_jpeg(data, crop, out := np.empty((height, width, 3), UINT8), False, True, 1)
    except (TypeError, ValueError):
        return None
    return out


def jpeg_components(data: bytes) -> int:
    """Return how many channels a JPEG stores, which for CMYK is 4."""
    return open_jpeg(data, JpegTuning()).components


def decodes_in_place(out: Array, wanted: PixelFormat) -> bool:
    """Tell whether the core alone can fill `out` from a JPEG."""
    return out.dtype == UINT8 and out.shape[-1] != 2 and wanted.palette != "index"


def _components_for(channels: int, stored: int) -> int:
    """Return how many channels to ask of libjpeg, which converts all but CMYK."""
    return _CMYK if stored == _CMYK else 1 if channels <= 2 else 3


def _converted(pixels: Array, wanted: PixelFormat, tuning: JpegTuning) -> Array:
    if pixels.shape[-1] == _CMYK:
        # Adobe stores the inks inverted, and other writers follow.
        *inks, black = np.moveaxis(pixels, -1, 0).astype(np.uint16, order="C")
        half = 0 if tuning.cmyk_rounds_down else 127
        pixels = np.dstack([((ink * black + half) // 255).astype(UINT8) for ink in inks])
    return with_depth(with_channels(pixels, wanted.channels or 0), wanted.array_dtype)


def _scans_of(data: bytes) -> tuple[list[bytes], int]:
    """Return the header of each scan, and where the end marker is."""
    scans: list[bytes] = []
    position = len(SIGNATURE)
    while marker := _MARKER.search(data, position):
        if marker[0] == _END:
            return scans, marker.start()
        start = marker.end()
        position = start + int.from_bytes(data[start : start + 2], "big")
        if marker[0] == _START_OF_SCAN:
            scans.append(data[start + 2 : position])
    raise broken("Premature end of JPEG file")


def _count_of_whole_coefficients(scans: list[bytes], is_progressive: bool) -> int:
    """Count the coefficients, 64 for each component, whose last bit some scan holds."""
    whole = set()
    with decoding():
        for scan in scans:
            first, last, bits = scan[-3:] if is_progressive else (0, 63, 0)
            if bits & 0xF == 0:
                whole |= {(part, n) for part in scan[1:-3:2] for n in range(first, last + 1)}
    return len(whole)
