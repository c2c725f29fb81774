"""TensorFlow's resizing, in float32 and in its order of operations, so that results round alike."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from tfrio._arrays import Array

# Where an output pixel samples the input: at the pixels' centres, as in TensorFlow 2; or as in
# TensorFlow 1, at their top left corners, or with the corner pixels aligned.
Grid: TypeAlias = Literal["centres", "top left", "aligned"]
# For each output pixel along an axis, the indexes of some input pixels and their weights.
Taps: TypeAlias = tuple[Array, Array]

_F = np.float32
_ROWS, _COLUMNS = -3, -2
# TensorFlow looks up its bicubic weights in a table of this many steps.
_BICUBIC_STEPS = 1024


def _lanczos(radius: int, x: Array) -> Array:
    return np.sinc(x) * np.sinc(x / radius)


def _cubic(near: list[float], far: list[float], x: Array) -> Array:
    """Two polynomials, which meet at 1."""
    return np.where(
        x < 1, np.polyval(np.array(near, x.dtype), x), np.polyval(np.array(far, x.dtype), x)
    )


def _keys(a: float, x: Array) -> Array:
    return _cubic([a + 2, -(a + 3), 0, 1], [a, -5 * a, 8 * a, -4 * a], x)


# Each filter's radius, and its weight at a distance below that.
_FILTERS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    "bilinear": (1, lambda x: 1 - x),
    "bicubic": (2, partial(_keys, -0.5)),
    "mitchellcubic": (2, partial(_cubic, [7 / 6, -2, 0, 8 / 9], [-7 / 18, 2, -10 / 3, 16 / 9])),
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x)),
    "lanczos3": (3, partial(_lanczos, 3)),
    "lanczos5": (5, partial(_lanczos, 5)),
}
METHODS = (*_FILTERS, "nearest", "area")


def resized(
    images: Array, size: tuple[int, int], method: str, grid: Grid, antialias: bool
) -> Array:
    """Resize the axes before the last. The result is float32, unless `method` is "nearest"."""
    rows, columns = zip(images.shape[_ROWS:-1], size, strict=True)
    if method == "nearest":
        return images.take(_nearest(*rows, grid), _ROWS).take(_nearest(*columns, grid), _COLUMNS)
    if method == "bilinear" and not antialias:
        top, bottom, fraction = _neighbours(*rows, grid)
        across = _neighbours(*columns, grid)
        above, below = (_interpolated(images.take(one, _ROWS), *across) for one in (top, bottom))
        return _between(above, below, fraction[:, None, None])
    if method == "area":
        scale = _scale(*rows, grid) * _scale(*columns, grid)
        sums = _weighted(images, _COLUMNS, _area_taps(*columns, grid))
        return _weighted(sums, _ROWS, _area_taps(*rows, grid)) * (_F(1) / scale)
    if method == "bicubic" and not antialias:
        taps = partial(_bicubic_taps, grid=grid)
    else:
        taps = partial(_filter_taps, method=method, antialias=antialias)
    return _weighted(_weighted(images, _ROWS, taps(*rows)), _COLUMNS, taps(*columns))


def _scale(old: int, new: int, grid: Grid) -> np.float32:
    return (
        _F(old - 1) / _F(new - 1) if grid == "aligned" and min(old, new) > 1 else _F(old) / _F(new)
    )


def _positions(old: int, new: int, grid: Grid) -> Array:
    """Return where each output pixel lies, counted from the input's first edge."""
    places = np.arange(new, dtype=_F) + _F(0.5 if grid == "centres" else 0)
    return np.asarray(places * _scale(old, new, grid))


def _samples(old: int, new: int, grid: Grid) -> Array:
    """The same, counted from the point that the first input pixel stands for."""
    return _positions(old, new, grid) - _F(0.5 if grid == "centres" else 0)


def _nearest(old: int, new: int, grid: Grid) -> Array:
    places = _positions(old, new, grid).astype(float) + (0.5 if grid == "aligned" else 0)
    return np.asarray(places.clip(0, old - 1), int)


def _neighbours(old: int, new: int, grid: Grid) -> tuple[Array, Array, Array]:
    """Return the pixels before and after each position, and how far it is from the first."""
    places = _samples(old, new, grid)
    before, after = (side(places).astype(int).clip(0, old - 1) for side in (np.floor, np.ceil))
    return before, after, places - np.floor(places)


def _interpolated(images: Array, left: Array, right: Array, fraction: Array) -> Array:
    start, end = (_pixels_at(images, side, _COLUMNS) for side in (left, right))
    return _between(start, end, _along(fraction, images, _COLUMNS))


def _between(start: Array, end: Array, fraction: Array) -> Array:
    """Return `start + (end - start) * fraction`, in the memory of `end`."""
    end -= start
    end *= fraction
    end += start
    return end


def _weighted(images: Array, axis: int, taps: Taps) -> Array:
    total: Any = _F(0)
    for indexes, weights in zip(taps[0].T, taps[1].T, strict=True):
        term = _pixels_at(images, indexes.clip(0, images.shape[axis] - 1), axis)
        term *= _along(weights, images, axis)
        term += total
        total = term
    return np.asarray(total)


def _pixels_at(images: Array, indexes: Array, axis: int) -> Array:
    if axis == _ROWS:
        return np.asarray(images.take(indexes, _ROWS), _F)
    # NumPy takes single numbers from a row far more quickly than whole pixels.
    *outer, width, channels = images.shape
    numbers = indexes[:, None] * channels + np.arange(channels)
    return np.asarray(images.reshape(*outer, width * channels).take(numbers, -1), _F)


def _along(weights: Array, images: Array, axis: int) -> Array:
    """Shape `weights` for `axis`. With one for each channel, NumPy's inner loop spans a row."""
    if axis == _ROWS:
        return weights[:, None, None]
    return np.repeat(weights[:, None], images.shape[-1], axis=1)


def _normalized(indexes: Array, weights: Array, old: int) -> Taps:
    """Share the weights of the pixels beyond the edges among the others."""
    weights = np.where((indexes >= 0) & (indexes < old), weights, _F(0))
    return indexes, weights * (1 / weights.cumsum(axis=1)[:, -1:])


def _bicubic_taps(old: int, new: int, grid: Grid) -> Taps:
    places = _samples(old, new, grid)[:, None]
    fraction = np.rint((places - np.floor(places)) * _BICUBIC_STEPS) / _BICUBIC_STEPS
    indexes, distances = (
        np.floor(places).astype(int) + np.arange(-1, 3),
        abs(np.arange(-1, 3) - fraction),
    )
    if grid == "centres":
        return _normalized(indexes, _keys(-0.5, distances).astype(_F), old)
    return indexes, _keys(-0.75, distances).astype(_F)


def _area_taps(old: int, new: int, grid: Grid) -> Taps:
    scale = _scale(old, new, grid)
    edges = np.arange(new + 1, dtype=_F)[:, None] * scale
    starts, ends = edges[:-1], edges[1:]
    pixels = np.floor(starts) + np.arange(np.ceil(scale) + 1, dtype=_F)
    overlaps = np.minimum(pixels + 1, ends) - np.maximum(pixels, starts)
    return pixels.astype(int), np.maximum(overlaps, 0)


def _filter_taps(old: int, new: int, method: str, antialias: bool) -> Taps:
    radius, weight_at = _FILTERS[method]
    scale = _F(1) / (_F(new) / _F(old))
    stretch = max(scale, _F(1)) if antialias else _F(1)
    centres = (np.arange(new, dtype=_F)[:, None] + _F(0.5)) * scale
    reach = _F(radius) * stretch
    pixels = np.ceil(centres - reach - _F(0.5)) + np.arange(2 * np.ceil(reach) + 1, dtype=_F)
    distances = abs((pixels + _F(0.5) - centres) * (_F(1) / stretch))
    weights = np.where(distances < radius, weight_at(distances), 0).astype(_F)
    return _normalized(pixels.astype(int), weights, old)
