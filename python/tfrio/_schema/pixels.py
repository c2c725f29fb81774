"""Images to and from pixels: JPEG by simplejpeg, which is quickest, and all else by Pillow.

Both release the GIL while they decode.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

import numpy as np

from tfrio._arguments import import_extra
from tfrio._arrays import Array, DType, as_array
from tfrio._pool import ordered_map
from tfrio._schema.partitions import ListError
from tfrio._schema.small_pngs import decode_small_pngs

simplejpeg = import_extra("simplejpeg", "image")
Image = import_extra("PIL.Image", "image")

# Height, width and channels, each of which may be None for any.
ImageShape: TypeAlias = tuple[int | None, ...]

MOST_PIXELS = 2**26

# Enough that the threads end at about the same time, however much the images' sizes vary.
_JOBS_A_THREAD = 16
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_JPEG_SPACES = {1: "GRAY", 3: "RGB", 4: "RGBA"}
# libjpeg's warnings that pixels are lost. Its others are about quirks that leave them whole.
_LOST_PIXELS = re.compile("premature end|bad huffman|bad arithmetic|instead of RST", re.IGNORECASE)
_TOO_LARGE = f"more than the limit of {MOST_PIXELS} pixels"

Image.init()
# Pillow would hand an EPS file, which IPTC can also hold, to Ghostscript to run.
_FORMATS = ["PNG", "JPEG", *(name for name in Image.ID if name not in ("EPS", "IPTC"))]


def decode_images(strings: Sequence[bytes], wanted: ImageShape, dtype: DType, threads: int) -> Any:
    """Return the images as one array, or as a list if their shapes differ.

    Every header is checked before any memory is set aside. ListError names an image at fault.
    """
    if len(strings) > 1 and dtype == np.uint8:
        with _blaming(0):
            first = _Encoded(strings[0], wanted)
        if (together := decode_small_pngs(strings, first.shape)) is not None:
            return together
    images = []
    for number, data in enumerate(strings):
        with _blaming(number):
            images.append(_Encoded(data, wanted))
    shapes = {image.shape for image in images} or {tuple(length or 0 for length in wanted)}
    pixels: Any
    if len(shapes) == 1:
        pixels = np.empty((len(images), *shapes.pop()), dtype)
    else:
        pixels = [np.empty(image.shape, dtype) for image in images]

    def decode(numbers: range) -> None:
        for number in numbers:
            with _blaming(number):
                images[number].decode_into(pixels[number])

    step = max(1, len(images) // (_JOBS_A_THREAD * threads))
    jobs = [range(len(images))[start : start + step] for start in range(0, len(images), step)]
    list(ordered_map(decode, jobs, threads, ahead=len(jobs)))
    return pixels


def encode_png(value: Any, wanted: ImageShape, dtype: DType) -> bytes:
    if isinstance(value, Image.Image) and not _is_deep_grey(value):
        value = _converted(value, wanted[-1] or _channels_of(value))
    array = as_array(value, dtype)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or array.size == 0 or array.shape[-1] > 4:
        raise ValueError(f"expected an image's bytes or pixels, found shape {list(array.shape)}")
    _check_shape(array.shape, wanted)
    if dtype == np.uint16 and array.shape[-1] > 1:
        raise ValueError("Pillow encodes uint16 only with one channel; pass a PNG's bytes instead")
    file = io.BytesIO()
    Image.fromarray(array[..., 0] if array.shape[-1] == 1 else array).save(file, "PNG")
    return file.getvalue()


class _Encoded:
    """An image whose header has been read. `shape` is what it decodes as."""

    def __init__(self, data: bytes, wanted: ImageShape) -> None:
        self._data, self._image, space = data, None, None
        if data.startswith(b"\xff\xd8"):
            with suppress(ValueError, KeyError):
                height, width, space, _ = simplejpeg.decode_jpeg_header(data)
        if space in ("Gray", "RGB", "YCbCr"):
            channels = 1 if space == "Gray" else 3
        else:
            self._image = _open(data)
            (width, height), channels = self._image.size, _channels_of(self._image)
        self.shape: tuple[int, ...] = height, width, wanted[-1] or channels
        _check_shape(self.shape, wanted)

    def decode_into(self, out: Array) -> None:
        channels = out.shape[-1]
        image, self._image = self._image, None  # A loaded image holds a copy of the pixels.
        if image is None and out.dtype == np.uint8 and channels in _JPEG_SPACES:
            try:
                simplejpeg.decode_jpeg(self._data, _JPEG_SPACES[channels], buffer=out)
                return
            except ValueError as error:
                if _LOST_PIXELS.search(str(error)):
                    raise
        image = image or _open(self._data)
        # Pillow converts only bytes, so 16 bits go through it as two images.
        planes = _byte_planes(image, self._data, out.dtype.itemsize)
        high, *low = (np.atleast_3d(_converted(plane, channels)) for plane in planes)
        out[...] = high.astype(np.uint16) << 8 | low[0] if low else high


def _byte_planes(image: Any, data: bytes, count: int) -> list[Any]:
    """Return an image's high bytes and, if `count` is 2, its low ones."""
    if _is_deep_grey(image):
        values = as_array(np.asarray(image), np.dtype(np.uint16))
        return [Image.fromarray(part.astype(np.uint8)) for part in (values >> 8, values)[:count]]
    if count == 1 or ";16" not in str(image.tile):
        return [image] * count
    if image.format != "PNG" or image.tile[0].args not in ("RGB;16B", "RGBA;16B"):
        raise ValueError("Pillow reads only 8 bits of this kind of image; read it as uint8")
    # Pillow keeps the high bytes of colour. Told the other byte order, it keeps the low ones.
    low = _open(data)
    low.tile = [tile._replace(args=tile.args.replace("16B", "16L")) for tile in low.tile]
    return [image, low]


def _open(data: bytes) -> Any:
    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.UnidentifiedImageError:
        raise ValueError(f"its {len(data)} bytes, from {data[:8]!r}, are no known format") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise ValueError(f"it has {_TOO_LARGE}") from None


def _is_deep_grey(image: Any) -> bool:
    return bool(image.mode.startswith(("I", "F")))


def _channels_of(image: Any) -> int:
    is_grey = _is_deep_grey(image) or image.mode in ("1", "L", "LA")
    return (1 if is_grey else 3) + (not _is_deep_grey(image) and image.has_transparency_data)


def _converted(image: Any, channels: int) -> Any:
    if image.mode == "P" and image.has_transparency_data:
        image = image.convert("RGBA")
    return image if image.mode == _MODES[channels] else image.convert(_MODES[channels])


def _check_shape(found: tuple[int, ...], wanted: ImageShape) -> None:
    if found[0] * found[1] > MOST_PIXELS:
        raise ValueError(f"it has {found[0]} x {found[1]} pixels, {_TOO_LARGE}")
    if any(length not in (None, actual) for length, actual in zip(wanted, found, strict=True)):
        raise ValueError(f"expected shape {list(wanted)}, found {list(found)}")


@contextmanager
def _blaming(number: int) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # Pillow's readers raise errors of many classes for bad data.
        raise ListError(number, f"cannot decode the image: {error}") from None
