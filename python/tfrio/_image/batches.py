"""Decoding many images into one array, on the pool."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tfrio import _core
from tfrio._errors import ImageError, ParseError
from tfrio._image import jpeg
from tfrio._image.decoding import open_image
from tfrio._image.encoded import Encoded
from tfrio._image.pixels import MOST_PIXELS, UINT8, PixelFormat, check_shape, crop_for
from tfrio._pool import JobQueue, ordered_map

_Result = TypeVar("_Result")

# Enough that the threads end at about the same time, however much the images' sizes vary.
_JOBS_A_THREAD = 32


def decode_batch(
    strings: Sequence[bytes],
    size: Sequence[int | None],
    wanted: PixelFormat,
    fit: str | None,
    threads: int,
) -> Any:
    """Return the images as one array, or as a list if their shapes differ.

    `size` may have None for a side, unless there is a `fit`. A ParseError's `record` is the number
    of the image at fault.
    """
    stated, dtype = (*size, wanted.channels), wanted.array_dtype

    def open_one(number: int) -> tuple[Encoded, Any]:
        image = open_image(strings[number])
        shape = image.shape_as(wanted)
        if fit:
            return image, (*size, shape[-1])
        check_shape(shape, stated)
        return image, shape

    def decode_one(number: int) -> None:
        image, _ = opened.get(number) or open_one(number)
        crop = crop_for(fit, (image.height, image.width), pixels[number].shape)
        image.decode_into(pixels[number], crop, wanted)

    if not strings:
        return np.empty([0, *(length or 0 for length in stated)], dtype)
    first, shape = _blaming(open_one, 0)
    is_unchanged = dtype == UINT8 and shape[:2] == (first.height, first.width)
    if is_unchanged and (together := first.decode_alike(strings, shape[-1])) is not None:
        return together

    opened, numbers = {0: (first, shape)}, range(len(strings))
    if None in stated:
        opened |= {number: _blaming(open_one, number) for number in numbers[1:]}
    pixels: Any
    if len({shape for _, shape in opened.values()}) > 1:
        pixels = [np.empty(shape, dtype) for _, shape in opened.values()]
    else:
        pixels = np.empty((len(strings), *shape), dtype)

    left: Sequence[int] = numbers
    is_stack = isinstance(pixels, np.ndarray) and len(strings) > 1
    if is_stack and jpeg.USES_LIBJPEG and jpeg.decodes_in_place(pixels, wanted):
        with JobQueue(threads) as queue:
            left = _core.decode_jpegs(queue, strings, pixels, fit, MOST_PIXELS)
    map_images(lambda number: _blaming(decode_one, number), left, threads)
    return pixels


def map_images(
    function: Callable[[Any], _Result], items: Sequence[Any], threads: int
) -> list[_Result]:
    """Return `function` of each item, shared among the threads a few at a time."""
    if threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    step = max(1, len(items) // (_JOBS_A_THREAD * threads))
    jobs = [items[start : start + step] for start in range(0, len(items), step)]
    done = ordered_map(lambda job: [function(item) for item in job], jobs, threads, ahead=len(jobs))
    return [result for results in done for result in results]


def _blaming(function: Callable[[int], _Result], number: int) -> _Result:
    try:
        return function(number)
    except ValueError as error:
        kind = ImageError if isinstance(error, ImageError) else ParseError
        raise kind(str(error), record=number) from None
