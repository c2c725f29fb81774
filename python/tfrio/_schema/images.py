"""The spec for encoded images."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

import numpy as np

from tfrio import _image
from tfrio._arguments import int_at_least
from tfrio._arrays import (
    BYTES_LIKE,
    STRING,
    Array,
    Offsets,
    as_dtype,
    items_of,
    lengths_of,
    pad,
    padding,
    row_of,
    rows_of,
    stack_leaves,
)
from tfrio._errors import ParseError
from tfrio._schema.assembly import Decoded
from tfrio._schema.partitions import ListError, refuse
from tfrio._schema.plans import CustomSpec, Part, Plan


class ImageFeature(CustomSpec):
    """An encoded image, such as a JPEG or a PNG, read as `[B, height, width, channels]`.

    Images of different shapes make a list of arrays. In writing, bytes are stored as they are and
    an array becomes a PNG. Decoding and encoding need the extra `image`.

    Args:
        shape: `(height, width, channels)`, with None for any. An image of another size is an
            error; its channels are converted to 1 (grey), 2 (grey and alpha), 3 (RGB) or 4 (RGBA).
            A fourth, leading axis counts the images in one record's list.
        dtype: uint8 or uint16. Values are scaled to its range.

    Raises:
        ValueError: The shape or the dtype is not an image's.
    """

    shape: tuple[int | None, ...]

    def __init__(
        self, shape: Iterable[SupportsIndex | None] = (None, None, 3), dtype: Any = "uint8"
    ) -> None:
        lengths: list[Any] = list(shape)
        axes = tuple(None if n in (None, -1) else int_at_least(0, "a length", n) for n in lengths)
        if len(axes) not in (3, 4) or 0 in axes[-3:] or (axes[-1] or 1) > 4:
            raise ValueError(
                "an image's shape is (height, width, 1 to 4 channels), after an optional count, "
                f"not {lengths}"
            )
        if (dtype := as_dtype(dtype)) not in (np.uint8, np.uint16):
            raise ValueError(f"an image is uint8 or uint16, not {dtype}; convert it after reading")
        super().__init__(shape=axes, dtype=dtype)

    @property
    def _count(self) -> int | None:
        """How many images a list holds."""
        return self.shape[0] if len(self.shape) == 4 else 1

    def _plan(self, name: str, feature_list: bool) -> Plan:
        part = Part(name, STRING, required=feature_list or self._count is not None)
        return Plan(name, self, [part], _assemble, _store, takes_threads=True)

    def _decode(self, strings: Sequence[bytes], threads: int = 1) -> Any:
        """Decode images into one array, or a list if they differ. ListError names a bad one."""
        wanted = _image.PixelFormat(self.shape[-1], self.dtype, "colors")
        try:
            return _image.decode_batch(strings, self.shape[-3:-1], wanted, None, threads)
        except ParseError as error:
            raise ListError(error.record or 0, str(error)) from None

    def _decode_lists(
        self, strings: Sequence[bytes], splits: Offsets, present: Any = True, threads: int = 1
    ) -> Any:
        """`_decode` the images of several lists. ListError names a bad list."""
        if (wanted := self._count) is not None:
            counts = lengths_of(splits)
            wrong = (counts != wanted) & present
            refuse(wrong, lambda i: f"expected {wanted} image(s), found {counts[i]}")
        try:
            return self._decode(strings, threads)
        except ListError as error:
            row = row_of(splits, error.index)
            where = f"image {error.index - splits[row]}: " if len(self.shape) == 4 else ""
            raise ListError(row, f"{where}{error}") from None


def _assemble(spec: ImageFeature, single: bool, lists: Decoded, threads: int = 1) -> Any:
    images = spec._decode_lists(lists.values.tolist(), lists.splits, threads=threads)
    if len(spec.shape) == 4:
        images = _group(spec, images, lists.splits)
    if lists.steps is not None and isinstance(images, list):
        images = _group(spec, images, lists.steps)
    elif lists.steps is not None:
        images = pad(images, lists.steps, padding(None, spec.dtype))
    return images[0] if single else images


def _group(spec: ImageFeature, items: Array | list[Any], splits: Offsets) -> Array | list[Any]:
    """Cut `items` into rows, which are stacked as far as their shapes agree."""
    rows = rows_of(items, splits)
    lengths = set(map(len, rows)) or {spec._count or 0}
    if isinstance(items, list):
        rows = [stack_leaves(row) if row else row for row in rows]
    elif len(lengths) == 1:
        return items.reshape(len(rows), *lengths, *items.shape[1:])
    # A record with no images reads the same whatever its neighbours are.
    return [row if len(row) else spec._decode([]) for row in rows]


def _store(spec: ImageFeature, value: Any, batch: bool) -> list[Any]:
    if batch:
        raise TypeError("images are stored a record at a time")
    images = [value] if len(spec.shape) == 3 else items_of(value, "a list of images")
    if spec._count not in (None, len(images)):
        raise ValueError(f"expected {spec._count} images, found {len(images)}")
    return [np.fromiter((_encode(spec, image) for image in images), object, len(images))]


def _encode(spec: ImageFeature, image: Any) -> bytes:
    if isinstance(image, np.ndarray) and image.dtype == object and image.size == 1:
        image = image.item()
    if isinstance(image, BYTES_LIKE):
        return bytes(image)
    pixels = _image.as_pixels(image, _image.PixelFormat(spec.shape[-1], spec.dtype))
    _image.check_shape(pixels.shape, spec.shape[-3:])
    return _image.encode(pixels, "png", 95)
