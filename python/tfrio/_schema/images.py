"""The spec for encoded images."""

from __future__ import annotations

import itertools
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
from tfrio._schema.base import Decoded, Division, EncodedColumn, Spec, StepKey, StoredKey
from tfrio._schema.partitions import ListError, refuse


class ImageFeature(Spec):
    """An encoded image, such as a JPEG or a PNG, read as `[B, height, width, channels]`.

    Images of different shapes make a list of arrays. In writing, pixels are encoded and bytes are
    stored as they are. Formats other than JPEG need the extra `image`.

    Args:
        shape: `(height, width, channels)`, with None for any. An image's channels are converted to
            1 (grey), 2 (grey and alpha), 3 (RGB) or 4 (RGBA). A fourth, leading axis counts the
            images in one record's list.
        dtype: uint8 or uint16, to whose range the values are scaled. The default is uint8, but
            16-bit grey must be given one. float32 is TFDS's image of one channel of floats.
        fit: How an image of another size is resized, in reading and in writing pixels. "crop"
            takes its largest middle part of the right proportions, and "stretch" all of it. With
            None, such an image is an error.
        format: "png" or "jpeg", for writing pixels.
        quality: A JPEG's, from 1 to 100.
        palette: What one channel of an image with a palette holds: its "index" values, which are
            resized without blending, or the brightness of its "colors".

    Examples:
        >>> features = {"image": tfrio.ImageFeature((224, 224, 3), fit="crop", format="jpeg")}
        >>> record = tfrio.encode_example({"image": np.zeros((375, 500, 3), np.uint8)}, features)
        >>> tfrio.parse_example([record] * 2, features)["image"].shape
        (2, 224, 224, 3)
    """

    shape: tuple[int | None, ...]
    fit: str | None
    format: str
    quality: int
    palette: str | None
    _wanted: _image.PixelFormat

    def __init__(
        self,
        shape: Iterable[SupportsIndex | None] = (None, None, 3),
        dtype: Any = None,
        *,
        fit: str | None = None,
        format: str = "png",
        quality: int = 95,
        palette: str | None = None,
    ) -> None:
        lengths: list[Any] = list(shape)
        axes = tuple(None if n in (None, -1) else int_at_least(0, "a length", n) for n in lengths)
        if len(axes) not in (3, 4) or 0 in axes[-3:] or (axes[-1] or 1) > 4:
            raise ValueError(
                "an image's shape is (height, width, 1 to 4 channels), after an optional count, "
                f"not {lengths}"
            )
        wanted = _image.PixelFormat(axes[-1], None if dtype is None else as_dtype(dtype), palette)
        wanted.check()
        if fit not in (None, "crop", "stretch"):
            raise ValueError(f"fit must be 'crop' or 'stretch', not {fit!r}")
        if fit and None in axes[-3:-1]:
            raise ValueError(f"fit needs a height and a width to resize to, not {lengths}")
        format, quality = _image.checked_format(format, quality)
        if (format, palette) == ("jpeg", "index"):
            raise ValueError("JPEG would change the values of palette='index'; use format='png'")
        super().__init__(
            shape=axes,
            dtype=wanted.array_dtype,
            fit=fit,
            format=format,
            quality=quality,
            palette=palette,
            _wanted=wanted,
        )

    def _arguments(self) -> dict[str, Any]:
        arguments = vars(self) | {"dtype": self._wanted.dtype}
        del arguments["_wanted"]
        return arguments

    # Naming the default dtype only lets 16-bit grey through, and gives the same values otherwise.
    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ImageFeature):
            return NotImplemented
        return self._identity[:-1] == other._identity[:-1]

    def __hash__(self) -> int:
        return hash(self._identity[:-1])

    @property
    def _is_list(self) -> bool:
        return len(self.shape) == 4

    @property
    def _count(self) -> int | None:
        """How many images a list holds."""
        return self.shape[0] if self._is_list else 1

    @property
    def _is_slow(self) -> bool:
        return True

    def _keys(self, name: str) -> list[StoredKey]:
        return [StoredKey(name, STRING, required=self._count is not None)]

    def _list_keys(self, name: str) -> list[StoredKey]:
        return [StoredKey(name, STRING, required=True)]

    def _division(self, name: str, count: int) -> Division:
        if not self._is_list:
            return super()._division(name, count)
        window = self._replace(shape=(None, *self.shape[1:]))
        return Division([StepKey(self._keys(name)[0])], window, self._count)

    def _table_columns(self, keys: list[StoredKey]) -> list[EncodedColumn]:
        (key,), shape = keys, self.shape[-3:]
        column = EncodedColumn(key, self.dtype, shape, self._is_list, self._decode_lists)
        return [] if key.feature_list else [column]

    # Reading.

    def _assemble(self, lists: Sequence[Decoded], single: bool, threads: int) -> Any:
        (found,) = lists
        images = self._decode_lists(found.values.tolist(), found.splits, threads=threads)
        if self._is_list:
            images = self._grouped(images, found.splits)
        if found.steps is not None and isinstance(images, list):
            images = self._grouped(images, found.steps)
        elif found.steps is not None:
            images = pad(images, found.steps, padding(None, self.dtype))
        return images[0] if single else images

    def _decode(self, strings: Sequence[bytes], threads: int = 1) -> Any:
        """Decode images into one array, or a list if they differ. ListError names a bad one."""
        try:
            return _image.decode_batch(strings, self.shape[-3:-1], self._wanted, self.fit, threads)
        except ParseError as error:
            raise ListError(error.record or 0, str(error), type(error)) from None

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
            where = f"image {error.index - splits[row]}: " if self._is_list else ""
            raise ListError(row, f"{where}{error}", error.kind) from None

    def _grouped(self, items: Array | list[Any], splits: Offsets) -> Array | list[Any]:
        """Cut `items` into rows, which are stacked as far as their shapes agree."""
        rows = rows_of(items, splits)
        lengths = set(map(len, rows)) or {self._count or 0}
        if isinstance(items, list):
            rows = [stack_leaves(row) if row else row for row in rows]
        elif len(lengths) == 1:
            return items.reshape(len(rows), *lengths, *items.shape[1:])
        # A record with no images reads the same whatever its neighbours are.
        return [row if len(row) else self._decode([]) for row in rows]

    # Writing.

    def _store(self, value: Any) -> list[Any]:
        ((strings,),) = self._store_batch([value], threads=1)
        return [strings]

    def _store_batch(self, column: Any, threads: int) -> list[Any]:
        records = [self._images_of(value) for value in items_of(column, "a column of images")]
        images = [image for record in records for image in record]
        has_pixels = not all(isinstance(image, BYTES_LIKE) for image in images)
        strings = iter(_image.map_images(self._encode, images, threads if has_pixels else 1))
        rows = (itertools.islice(strings, len(record)) for record in records)
        return [[np.fromiter(row, object) for row in rows]]

    def _images_of(self, value: Any) -> Any:
        images = items_of(value, "a list of images") if self._is_list else [value]
        if self._count not in (None, len(images)):
            raise ValueError(f"expected {self._count} images, found {len(images)}")
        return images

    def _encode(self, image: Any) -> bytes:
        if isinstance(image, np.ndarray) and image.dtype == object and image.size == 1:
            image = image.item()
        if isinstance(image, BYTES_LIKE):
            return bytes(image)
        pixels = _image.as_pixels(image, self._wanted._replace(dtype=self.dtype))
        shape: Any = self.shape[-3:]
        if self.fit and pixels.shape[:2] != shape[:2]:
            pixels = _image.fitted(pixels, shape[:2], self.fit, self.palette)
        _image.check_shape(pixels.shape, shape)
        return _image.encode(pixels, self.format, self.quality)
