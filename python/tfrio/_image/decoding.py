"""Decoding one image, whose bytes tell its format."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np

from tfrio._arrays import BYTES_LIKE, Array, as_dtype
from tfrio._image import jpeg, png
from tfrio._image.encoded import Encoded
from tfrio._image.jpeg import JpegTuning
from tfrio._image.pillow_image import PillowImage
from tfrio._image.pixels import MOST_PIXELS, Crop, PixelFormat

_SIGNATURES = re.compile(
    rb"(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG\r\n\x1a\n)|(?P<gif>GIF8[79]a)"
    rb"|(?P<bmp>BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0)|(?P<webp>RIFF....WEBP)"
    rb"|(?P<tiff>II\*\0|MM\0\*)|(?P<avif>....ftypavi[fs])",
    re.DOTALL,
)
_USUAL = JpegTuning()


def format_of(data: bytes) -> str | None:
    """Name the common format that `data` starts like, if any."""
    match = _SIGNATURES.match(data)
    return match.lastgroup if match else None


def open_image(data: Any, tuning: JpegTuning = _USUAL) -> Encoded:
    if type(data) is not bytes:
        data = _as_bytes(data)
    if data.startswith(jpeg.SIGNATURE):
        return jpeg.open_jpeg(data, tuning)
    return png.Png(data) if data.startswith(png.SIGNATURE) else PillowImage(data)


def shape(data: Any) -> tuple[int, int, int]:
    image = open_image(data)
    return image.height, image.width, image.channels


def check(data: Any) -> None:
    """Raise ImageError unless all of the image can be decoded."""
    image = open_image(data)
    image.shape_as(PixelFormat())
    image.check()


def decode(
    data: Any,
    *,
    channels: int | None = 3,
    dtype: Any = None,
    crop: Iterable[SupportsIndex] | None = None,
    size: Iterable[SupportsIndex] | None = None,
    palette: str | None = None,
    tuning: JpegTuning = _USUAL,
) -> Array:
    is_usual = channels == 3 and dtype is None and palette is None and tuning is _USUAL
    if is_usual and (pixels := jpeg.decode_to_rgb(data, crop, size)) is not None:
        return pixels
    wanted = PixelFormat(channels, None if dtype is None else as_dtype(dtype), palette)
    wanted.check()
    if tuning.ratio not in (1, 2, 4, 8):
        raise ValueError(f"the ratio must be 1, 2, 4 or 8, not {tuning.ratio!r}")
    image = open_image(data, tuning)
    height, width, channels = image.shape_as(wanted)
    part = (0, 0, height, width) if crop is None else _checked_crop(crop, height, width)
    sides = part[2:] if size is None else _checked_size(size)
    out = np.empty((*sides, channels), wanted.array_dtype)
    image.decode_into(out, part, wanted)
    return out


def _as_bytes(data: Any) -> bytes:
    if isinstance(data, np.ndarray) and data.dtype == object and data.size == 1:
        data = data.item()
    is_buffer = isinstance(data, np.ndarray) and data.dtype == np.uint8 and data.ndim == 1
    if not (is_buffer or isinstance(data, BYTES_LIKE)):
        raise TypeError(f"expected an encoded image's bytes, not {type(data).__name__}")
    return bytes(data)


def _integers(values: Any, count: int, meaning: str) -> Any:
    try:
        integers = tuple(map(operator.index, values))
    except TypeError:
        raise TypeError(f"{meaning} in whole pixels, not {values!r}") from None
    if len(integers) != count:
        raise ValueError(f"{meaning}, not {values!r}")
    return integers


def _checked_crop(crop: Iterable[SupportsIndex], rows: int, columns: int) -> Crop:
    top, left, height, width = _integers(crop, 4, "crop is (top, left, height, width)")
    if not (0 <= top < top + height <= rows and 0 <= left < left + width <= columns):
        raise ValueError(
            f"the crop {(top, left, height, width)} is empty, or reaches outside the image's "
            f"{rows} x {columns} pixels"
        )
    return top, left, height, width


def _checked_size(size: Iterable[SupportsIndex]) -> tuple[int, int]:
    height, width = _integers(size, 2, "size is (height, width)")
    if min(height, width) < 1 or height * width > MOST_PIXELS:
        raise ValueError(f"size must come to 1 to {MOST_PIXELS} pixels, not {height} x {width}")
    return height, width
