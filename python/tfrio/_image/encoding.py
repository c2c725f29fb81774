"""Pixels to PNG or JPEG."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arguments import positive_int
from tfrio._arrays import Array, as_array, unwrap
from tfrio._image import jpeg, png
from tfrio._image.pillow_image import eight_bits_of, is_deep_grey
from tfrio._image.pixels import MOST_PIXELS, UINT8, UINT16, PixelFormat, pillow

_LONGEST_JPEG_SIDE = 65500


def checked_format(format: str, quality: int) -> tuple[str, int]:
    name = {"png": "png", "jpeg": "jpeg", "jpg": "jpeg"}.get(str(format).lower())
    if name is None:
        raise ValueError(f"an image is written as 'png' or 'jpeg', not {format!r}")
    if (quality := positive_int("quality", quality)) > 100:
        raise ValueError(f"quality must be at most 100, not {quality}")
    return name, quality


def as_pixels(value: Any, wanted: PixelFormat) -> Array:
    """Return an array or a Pillow image as `[height, width, channels]`, with its values unchanged.

    With no dtype, that is uint16 for uint16, and otherwise uint8.
    """
    if hasattr(value, "getbands") and not is_deep_grey(value):
        value = eight_bits_of(value, wanted)
    value = unwrap(value)
    is_deep = wanted.dtype is None and np.issubdtype(getattr(value, "dtype", UINT8), UINT16)
    pixels = as_array(value, UINT16 if is_deep else wanted.array_dtype)
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3 or pixels.size == 0 or pixels.shape[-1] > 4:
        raise ValueError(
            f"expected pixels of [height, width, 1 to 4 channels], found shape {list(pixels.shape)}"
        )
    return pixels


def encode(pixels: Array, format: str, quality: int) -> bytes:
    """Take what `as_pixels` and `checked_format` give."""
    height, width, _ = pixels.shape
    if height * width > MOST_PIXELS:
        raise ValueError(f"{height} x {width} is more than the limit of {MOST_PIXELS} pixels")
    return encode_jpeg(pixels, quality) if format == "jpeg" else encode_png(pixels)


def encode_png(pixels: Array, level: int = -1) -> bytes:
    if pixels.dtype == np.float32:
        # As TFDS stores it: a float's four bytes are the channels of a pixel.
        pixels = np.ascontiguousarray(pixels).view(UINT8)
    if pixels.dtype == UINT16 and pixels.shape[-1] > 1:
        return png.encode_16_bits(pixels, level)
    return _saved(pixels, "PNG", compress_level=level)


def encode_jpeg(
    pixels: Array,
    quality: int = 95,
    *,
    subsample: bool = True,
    progressive: bool = False,
    optimize: bool = False,
    density: tuple[int, int, int] = (0, 1, 1),
) -> bytes:
    """`density` is a unit (none, inches or centimetres), and the pixels in one across and down."""
    if pixels.dtype != UINT8 or pixels.shape[-1] not in (1, 3):
        raise ValueError(
            f"JPEG holds 1 or 3 channels of uint8, not {pixels.shape[-1]} of {pixels.dtype}; "
            "use format='png'"
        )
    if max(pixels.shape) > _LONGEST_JPEG_SIDE:
        raise ValueError(f"a JPEG's sides are at most {_LONGEST_JPEG_SIDE}; use format='png'")
    if jpeg.USES_LIBJPEG:
        pixels = np.ascontiguousarray(pixels)
        return _core.encode_jpeg(pixels, quality, subsample, progressive, optimize, density)
    unit, *dots = density
    return _saved(
        pixels,
        "JPEG",
        quality=quality,
        subsampling="4:2:0" if subsample and pixels.shape[-1] == 3 else "4:4:4",
        progressive=progressive,
        optimize=optimize,
        dpi=[count * (0, 1, 2.54)[unit] for count in dots],
    )


def _saved(pixels: Array, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image = pillow().fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    image.save(file, format, **options)
    return file.getvalue()
