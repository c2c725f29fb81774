"""Decode, crop, resize and encode images, without holding the GIL.

A JPEG is decoded only as far as its crop and size need. Other formats need the extra `image`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

import numpy as np

from tfrio import _image
from tfrio._arrays import Array, BytesLike
from tfrio._image import Crop

__all__ = ["center_crop", "decode", "encode", "random_crop", "shape"]

_ATTEMPTS_AT_A_CROP = 10


def shape(data: BytesLike) -> tuple[int, int, int]:
    """Return the `(height, width, channels)` of the image in `data`, from its header alone.

    Raises:
        ParseError: The bytes are no image.
    """
    return _image.shape(data)


def decode(
    data: BytesLike,
    *,
    channels: int | None = 3,
    dtype: Any = None,
    crop: Iterable[SupportsIndex] | None = None,
    size: Iterable[SupportsIndex] | None = None,
    palette: str | None = None,
) -> Array:
    """Return an encoded image's pixels, as `[height, width, channels]`.

    Args:
        data: A JPEG, a PNG, or any other format that Pillow reads.
        channels: 1 (grey), 2 (grey and alpha), 3 (RGB), 4 (RGBA), or None for the image's own.
        dtype: uint8 or uint16, to whose range the values are scaled. The default is uint8, but
            16-bit grey must be given one.
        crop: The part to keep, as `(top, left, height, width)`.
        size: The `(height, width)` to resize that to, with a bilinear filter that antialiases.
        palette: What one channel of an image with a palette holds: its "index" values, which are
            resized without blending, or the brightness of its "colors".

    Raises:
        ParseError: The image is broken. In a loader's `transform`, that is damage for `on_damage`.
        ValueError: The arguments do not fit the image.

    Examples:
        >>> data = tfrio.image.encode(np.zeros((300, 400, 3), np.uint8), "jpeg")
        >>> crop = tfrio.image.center_crop(tfrio.image.shape(data), 0.875)
        >>> tfrio.image.decode(data, crop=crop, size=(224, 224)).shape
        (224, 224, 3)
    """
    return _image.decode(
        data, channels=channels, dtype=dtype, crop=crop, size=size, palette=palette
    )


def encode(pixels: Any, format: str = "png", *, quality: int = 95) -> bytes:
    """Return pixels as the bytes of an image file.

    Args:
        pixels: A Pillow image, or uint8 or uint16 values of `[height, width]` or
            `[height, width, channels]`.
        format: "png", or "jpeg" for 1 or 3 channels of uint8.
        quality: A JPEG's, from 1 to 100.

    Examples:
        >>> tfrio.image.shape(tfrio.image.encode(np.zeros((4, 6), np.uint8), "jpeg", quality=80))
        (4, 6, 1)
    """
    format, quality = _image.checked_format(format, quality)
    return _image.encode(_image.as_pixels(pixels, _image.PixelFormat(None)), format, quality)


def random_crop(
    shape: Sequence[int],
    rng: np.random.Generator,
    *,
    area: tuple[float, float] = (0.08, 1.0),
    aspect: tuple[float, float] = (3 / 4, 4 / 3),
) -> Crop:
    """Choose a crop at random, as the usual recipe for ImageNet does.

    If ten attempts find none that fits, it is the largest middle part with an allowed aspect.

    Args:
        shape: The image's height and width, and perhaps its channels.
        rng: The source of randomness, such as a `transform` is given.
        area: The least and the most of the image's area that the crop covers.
        aspect: The least and the most of the crop's width over its height.
    """
    rows, columns = _sides(shape)
    (least_area, most_area), (narrowest, widest) = area, aspect
    if not 0 < least_area <= most_area <= 1:
        raise ValueError(f"area must be a range above 0 and up to 1, not {area}")
    if not 0 < narrowest <= widest < math.inf:
        raise ValueError(f"aspect must be a range above 0, not {aspect}")
    for _ in range(_ATTEMPTS_AT_A_CROP):
        largeness, wideness, down, across = rng.random(4).tolist()
        pixels = rows * columns * (least_area + (most_area - least_area) * largeness)
        ratio = narrowest * (widest / narrowest) ** wideness
        height, width = round(math.sqrt(pixels / ratio)), round(math.sqrt(pixels * ratio))
        if 0 < height <= rows and 0 < width <= columns:
            return (
                int(down * (rows - height + 1)),
                int(across * (columns - width + 1)),
                height,
                width,
            )
    return _middle(rows, columns, min(rows, columns / narrowest), min(columns, rows * widest))


def center_crop(shape: Sequence[int], fraction: float = 1.0) -> Crop:
    """Return the middle square, whose side is `fraction` of the image's shorter one.

    Args:
        shape: The image's height and width, and perhaps its channels.
        fraction: Above 0, and at most 1. Validation on ImageNet usually takes 0.875.
    """
    rows, columns = _sides(shape)
    if not 0 < fraction <= 1:
        raise ValueError(f"fraction must be above 0 and at most 1, not {fraction}")
    side = min(rows, columns) * fraction
    return _middle(rows, columns, side, side)


def _sides(shape: Sequence[int]) -> tuple[int, int]:
    if len(shape) not in (2, 3) or min(shape) < 1:
        raise ValueError(f"expected an image's (height, width, channels), not {shape!r:.60}")
    return int(shape[0]), int(shape[1])


def _middle(rows: int, columns: int, height: float, width: float) -> Crop:
    height, width = max(round(height), 1), max(round(width), 1)
    return (rows - height) // 2, (columns - width) // 2, height, width
