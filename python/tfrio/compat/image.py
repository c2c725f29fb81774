"""`tf.image`: the codecs, and what a script needs to bring pixels to one size and dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio.compat._codecs import (
    convert_image_dtype,
    decode_image,
    decode_jpeg,
    decode_png,
    encode_jpeg,
    encode_png,
    extract_jpeg_shape,
    is_jpeg,
)
from tfrio.compat._coverage import module_getattr
from tfrio.compat._deferred import deferrable
from tfrio.compat._resizing import METHODS, Grid, resized
from tfrio.compat._tensor import Tensor, convert, wrap

__all__ = [
    "ResizeMethod", "convert_image_dtype", "decode_image", "decode_jpeg", "decode_png",
    "encode_jpeg", "encode_png", "extract_jpeg_shape", "is_jpeg", "resize", "resize_images",
]  # fmt: skip
__getattr__ = module_getattr("tf.image")

# TensorFlow 1 knows these methods, and numbers them.
_OLD_METHODS = ("bilinear", "nearest", "bicubic", "area")


class ResizeMethod:
    AREA = "area"
    BICUBIC = "bicubic"
    BILINEAR = "bilinear"
    GAUSSIAN = "gaussian"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    MITCHELLCUBIC = "mitchellcubic"
    NEAREST_NEIGHBOR = "nearest"


@deferrable
def resize(
    images: Any,
    size: Any,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize one of `images` or a batch to `size`, or with `preserve_aspect_ratio` to fit in it.

    `antialias` smooths when shrinking. The result is float32 unless `method` is "nearest". `name`
    is unused.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {list(METHODS)}, not {method!r}")
    return _resize(images, size, method, "centres", preserve_aspect_ratio, antialias)


@deferrable
def resize_images(
    images: Any,
    size: Any,
    method: str | int = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """TensorFlow 1's `resize`, which samples at the pixels' corners, or with `align_corners`.

    `images`, `size`, `method`, `preserve_aspect_ratio` and `name` are as in `resize`.
    """
    chosen = dict(enumerate(_OLD_METHODS)).get(method, method)  # type: ignore[arg-type]
    if chosen not in _OLD_METHODS:
        raise ValueError(f"method must be one of {list(_OLD_METHODS)}, not {method!r}")
    grid: Grid = "aligned" if align_corners else "top left"
    return _resize(images, size, str(chosen), grid, preserve_aspect_ratio, antialias=False)


def _resize(
    images: Any, size: Any, method: str, grid: Grid, keeps_aspect: bool, antialias: bool
) -> Tensor:
    pixels, sides = np.asarray(convert(images)), np.asarray(convert(size, np.int32))
    if pixels.ndim not in (3, 4) or not all(pixels.shape[-3:]):
        raise ValueError(f"expected an image or a batch of them, found shape {list(pixels.shape)}")
    if sides.shape != (2,) or sides.min() < 1:
        raise ValueError(f"size must be a height and a width, not {sides.tolist()}")
    if keeps_aspect:
        old = np.array(pixels.shape[-3:-1], np.float32)
        sides = np.rint(old * (sides.astype(np.float32) / old).min()).astype(int).clip(1)
    return wrap(resized(pixels, (int(sides[0]), int(sides[1])), method, grid, antialias))
