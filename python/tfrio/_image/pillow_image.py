"""Decoding by Pillow, and turning its images into arrays."""

from __future__ import annotations

import functools
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tfrio._arrays import Array, as_array
from tfrio._errors import ImageError
from tfrio._image.encoded import TOO_LARGE, Encoded, broken
from tfrio._image.pixels import (
    GREY_WEIGHTS,
    UINT16,
    PixelFormat,
    grey_of,
    pillow,
    with_channels,
    with_depth,
)

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_SRGB_GAMMA = 0.45455


class PillowImage(Encoded):
    """Any format that Pillow knows."""

    _opened: Any = None

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.width, self.height = self._header.size

    @property
    def channels(self) -> int:
        return channels_of(self._header)

    @property
    def _header(self) -> Any:
        if self._opened is None:
            self._opened = _open(self._data)
        return self._opened

    def check(self) -> None:
        self._load()

    def _load(self) -> Any:
        # A loaded image holds a copy of the pixels, which a batch must not keep.
        image, self._opened = self._header, None
        with decoding():
            image.load()
        return image

    def _pixels(self, wanted: PixelFormat) -> Array:
        if not self._needs_16_bits(wanted):
            pixels = eight_bits_of(self._load(), wanted)
            return pixels if wanted.palette == "index" else with_depth(pixels, wanted.array_dtype)
        pixels = self._sixteen_bits()
        if wanted.dtype is None and pixels.shape[-1] <= 2:
            raise ValueError(
                "the image is 16-bit grey: pass dtype='uint16' for its values, or dtype='uint8' "
                "for only their high bytes"
            )
        return with_depth(with_channels(pixels, wanted.channels or 0), wanted.array_dtype)

    def _needs_16_bits(self, wanted: PixelFormat) -> bool:
        is_deep = ";16" in str(self._header.tile)
        return is_deep_grey(self._header) or (is_deep and wanted.array_dtype == UINT16)

    def _sixteen_bits(self) -> Array:
        if not is_deep_grey(self._header):
            raise ValueError("Pillow reads only 8 bits of this kind of image; read it as uint8")
        try:
            return as_array(np.asarray(self._load()), UINT16)[..., None]
        except TypeError as error:
            raise ValueError(str(error)) from None


def is_deep_grey(image: Any) -> bool:
    return bool(image.mode.startswith(("I", "F")))


def channels_of(image: Any) -> int:
    if is_deep_grey(image):
        return 1
    return (1 if image.mode in ("1", "L", "LA") else 3) + bool(image.has_transparency_data)


def eight_bits_of(image: Any, wanted: PixelFormat) -> Array:
    """Return the pixels of a loaded Pillow image."""
    if wanted.palette == "index":
        if image.mode != "P" and channels_of(image) > 2:
            raise ValueError("palette='index' needs an image with a palette, or a grey one")
        return np.atleast_3d(image if image.mode == "P" else _converted(image, 1))
    channels = wanted.channels or channels_of(image)
    if image.mode == "P" and channels == 1 and wanted.palette is None:
        raise ValueError(
            "the image has a palette: pass palette='index' for its indexes, such as a mask's "
            "classes, or palette='colors' for the brightness of its colours"
        )
    if channels > 2 or channels_of(image) <= 2:
        return np.atleast_3d(_converted(image, channels))
    colour = _converted(image, channels + 2)
    gamma = _SRGB_GAMMA if "srgb" in image.info else image.info.get("gamma", 1.0)
    if (channels, gamma) == (1, 1.0):
        # The same as `grey_of`, ten times as fast. The offset makes Pillow round down.
        return np.atleast_3d(colour.convert("L", (*GREY_WEIGHTS, -0.5)))
    return grey_of(np.asarray(colour), gamma)


def _converted(image: Any, channels: int) -> Any:
    with decoding():
        if image.mode == "P" and image.has_transparency_data:
            image = image.convert("RGBA")
        return image if image.mode == MODES[channels] else image.convert(MODES[channels])


@contextmanager
def decoding() -> Iterator[None]:
    """Pillow raises errors of many classes for bad bytes."""
    try:
        yield
    except (MemoryError, ImageError):
        raise
    except Exception as error:
        raise broken(error) from None


@functools.cache
def _formats() -> list[str]:
    pillow().init()
    # Pillow would hand an EPS file, which IPTC can also hold, to Ghostscript to run.
    return ["PNG", "JPEG", *(name for name in pillow().ID if name not in ("EPS", "IPTC"))]


def _open(data: bytes) -> Any:
    module, formats = pillow(), _formats()
    with decoding():
        try:
            return module.open(io.BytesIO(data), formats=formats)
        except module.UnidentifiedImageError:
            raise broken(f"its {len(data)} bytes, from {data[:8]!r}, are no known format") from None
        except (module.DecompressionBombError, module.DecompressionBombWarning):
            raise broken(f"it has {TOO_LARGE}") from None
