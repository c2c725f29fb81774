"""Arrays of `[height, width, channels]`: the forms that they take, and cropping and resizing."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tfrio import _core
from tfrio._arguments import import_extra
from tfrio._arrays import Array, DType

# Top, left, height and width.
Crop: TypeAlias = tuple[int, int, int, int]

MOST_PIXELS = 2**26
UINT8, UINT16 = np.dtype(np.uint8), np.dtype(np.uint16)
# libpng's. They have so few bits that sums of floats are exact.
GREY_WEIGHTS = (9797 / 2**15, 19234 / 2**15, 3737 / 2**15)


class PixelFormat(NamedTuple):
    """What to decode to. None leaves it to the image, where that loses nothing."""

    channels: int | None = 3
    dtype: DType | None = None
    palette: str | None = None

    def check(self) -> None:
        if self.channels not in (None, 1, 2, 3, 4):
            raise ValueError(f"an image has 1 to 4 channels, not {self.channels!r}")
        if self.palette not in (None, "index", "colors"):
            raise ValueError(f"palette must be 'index' or 'colors', not {self.palette!r}")
        if self.palette == "index" and self.channels not in (None, 1):
            raise ValueError(f"palette='index' gives 1 channel, not {self.channels}")
        is_usual = self.dtype is None or self.dtype in (UINT8, UINT16)
        if not is_usual and (self.dtype != np.float32 or self.channels != 1):
            raise ValueError(
                f"an image is uint8 or uint16, or float32 with one channel, not {self.dtype}; "
                "convert it after reading"
            )

    @property
    def array_dtype(self) -> DType:
        return UINT8 if self.dtype is None else self.dtype


@functools.cache
def pillow() -> Any:
    return import_extra("PIL.Image", "image")


def check_shape(found: Sequence[int], wanted: Sequence[int | None]) -> None:
    if any(length not in (None, actual) for length, actual in zip(wanted, found, strict=True)):
        advice = "; to resize it, give the spec a fit" if wanted[-1] in (None, found[-1]) else ""
        raise ValueError(f"expected shape {list(wanted)}, found {list(found)}{advice}")


def grey_of(colour: Array, gamma: float = 1.0) -> Array:
    """Return the brightness of RGB or RGBA, with any alpha, exactly as TensorFlow's libpng does.

    It mixes uint8 colours in linear light if their file states a `gamma`.
    """
    rgb = colour[..., :3]
    if gamma <= 0 or 0.95 <= gamma <= 1.05:
        grey = _weighted_sum(rgb, rounds=colour.dtype == UINT16)
    else:
        levels = np.arange(256) / 255
        to_linear, back = (
            (255 * levels**power + 0.5).astype(UINT8) for power in (1 / gamma, gamma)
        )
        is_grey = (rgb[..., 0] == rgb[..., 1]) & (rgb[..., 0] == rgb[..., 2])
        grey = np.where(is_grey, rgb[..., 0], back[_weighted_sum(to_linear[rgb], rounds=True)])
    return np.dstack([grey, colour[..., 3:]])


def _weighted_sum(rgb: Array, *, rounds: bool) -> Array:
    sums: Array = rgb @ np.array(GREY_WEIGHTS) + (0.5 if rounds else 0)
    return sums.astype(rgb.dtype)


def with_channels(pixels: Array, channels: int) -> Array:
    if pixels.shape[-1] == channels:
        return pixels
    if pixels.shape[-1] > 2 >= channels:
        pixels = grey_of(pixels)
    colour, alpha = np.split(pixels, [1 if pixels.shape[-1] <= 2 else 3], -1)
    planes = [colour] * (3 if colour.shape[-1] == 1 and channels > 2 else 1)
    if channels % 2 == 0:
        opaque = np.full_like(colour[..., :1], np.iinfo(pixels.dtype).max)
        planes.append(alpha if alpha.size else opaque)
    return np.dstack(planes)


def with_depth(pixels: Array, dtype: DType) -> Array:
    """Scale uint8 or uint16 to the range of the other."""
    if pixels.dtype == dtype:
        return pixels
    scaled: Array = pixels.astype(UINT16) * 257 if dtype == UINT16 else (pixels >> 8).astype(UINT8)
    return scaled


def crop_for(fit: str | None, size: Sequence[int], wanted: Sequence[int]) -> Crop:
    """Return the part of an image of `size` that fills one of the size `wanted`."""
    return _core.middle_crop(size[:2], wanted[:2]) if fit == "crop" else (0, 0, size[0], size[1])


def fitted(pixels: Array, size: Sequence[int], fit: str, palette: str | None) -> Array:
    out = np.empty((*size, pixels.shape[-1]), pixels.dtype)
    place(pixels, crop_for(fit, pixels.shape, size), out, palette)
    return out


def place(pixels: Array, crop: Crop, out: Array, palette: str | None) -> None:
    """Fill `out`, which has the same channels and dtype, with the crop."""
    top, left, height, width = crop
    part = pixels[top : top + height, left : left + width]
    if part.shape == out.shape:
        out[...] = part
    elif palette == "index":
        # A blend of two classes' numbers would be a third class.
        rows, columns = (_nearest(part.shape[axis], out.shape[axis]) for axis in (0, 1))
        out[...] = part[rows][:, columns]
    elif out.dtype == UINT8 and out.shape[-1] in (1, 3):
        _core.resize_image(np.ascontiguousarray(pixels), crop, out)
    else:
        out[...] = _resized_by_pillow(part, out.shape[:2])


def _nearest(inputs: int, outputs: int) -> Array:
    return (2 * np.arange(outputs) + 1) * inputs // (2 * outputs)


def _resized_by_pillow(pixels: Array, size: Sequence[int]) -> Array:
    """For alpha, by which Pillow weights the colours, and for more than 8 bits."""

    def resized(array: Array) -> Array:
        image = pillow().fromarray(array)
        return np.asarray(image.resize(size[::-1], pillow().Resampling.BILINEAR))

    if pixels.dtype == UINT8:
        return resized(pixels)
    planes = np.dstack([resized(plane) for plane in np.moveaxis(pixels.astype(np.float32), -1, 0)])
    return planes.round() if pixels.dtype == UINT16 else planes
