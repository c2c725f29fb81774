"""TensorFlow's image codecs, with its defaults. Each takes deferred values too."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from tfrio import ParseError, _image
from tfrio._arguments import import_extra
from tfrio._arrays import STRING, Array, as_array, as_dtype
from tfrio._errors import ImageError
from tfrio.compat._deferred import deferrable
from tfrio.compat._tensor import Tensor, convert, wrap

_IS_FAST_DCT = {"": True, "INTEGER_FAST": True, "INTEGER_ACCURATE": False}
_DENSITY_UNITS = {"in": 1, "cm": 2}
_CHANNELS_OF_FORMAT = {"": (1, 3), "grayscale": (1,), "rgb": (3,)}
_DEFAULT_TUNING = _image.JpegTuning(fast_dct=True, cmyk_rounds_down=True)


@deferrable
def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """Return the uint8 pixels of `contents`, in any format, with `channels` or else its own.

    A JPEG shrinks by `ratio`, and follows `fancy_upscaling` and `dct_method`. A cut one is always
    refused, so `try_recover_truncated` and `acceptable_fraction` are unused, as is `name`.
    """
    if dct_method not in _IS_FAST_DCT:
        raise ParseError(f"dct_method must be one of {list(_IS_FAST_DCT)}, not {dct_method!r}")
    tuning = _DEFAULT_TUNING._replace(
        fast_dct=_IS_FAST_DCT[dct_method], fancy_upsampling=bool(fancy_upscaling), ratio=ratio
    )
    return wrap(_still(_string(contents), channels, np.uint8, tuning))


@deferrable
def decode_png(
    contents: Any, channels: int = 0, dtype: Any = np.uint8, name: str | None = None
) -> Tensor:
    """Return the pixels of `contents`, in any format, with `channels` or else its own.

    `dtype` is uint8 or uint16, and `name` is unused.
    """
    if as_dtype(dtype) not in (np.uint8, np.uint16):
        raise ParseError(f"decode_png gives uint8 or uint16, not {dtype}; use decode_image")
    return wrap(_still(_string(contents), channels, dtype))


@deferrable
def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = np.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """As `decode_png` of `contents`, with `channels`. A float `dtype` gives values from 0 to 1.

    With `expand_animations` a GIF has an axis of frames, and without it gives its first. `name` is
    unused.
    """
    data, wanted = _string(contents), as_dtype(dtype)
    kind = _image.format_of(data)
    is_deep = wanted == np.uint16 or (
        wanted != np.uint8 and (kind == "png" or wanted != np.float32)
    )
    depth = np.uint16 if is_deep else np.uint8
    if kind == "gif":
        frames = _gif_frames(data, channels, depth)
        pixels = frames if expand_animations else frames[0]
    else:
        pixels = _still(data, channels, depth)
    return wrap(_rescaled(pixels, wanted))


@deferrable
def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    *,
    name: str | None = None,
) -> Tensor:
    """Return a JPEG of the uint8 `image`, which must have the channels of `format`, if given.

    `quality`, `progressive`, `optimize_size` and `chroma_downsampling` go to libjpeg, and
    `density_unit`, `x_density` and `y_density` into the header. `name` is unused.
    """
    pixels = _pixels(image, [np.uint8])
    if pixels.ndim != 3 or pixels.shape[-1] not in _CHANNELS_OF_FORMAT.get(format, ()):
        raise ParseError(f"a JPEG of format {format!r} cannot hold shape {list(pixels.shape)}")
    if not 0 <= quality <= 100 or density_unit not in _DENSITY_UNITS:
        raise ParseError("quality must be from 0 to 100, and density_unit 'in' or 'cm'")
    data = _image.encode_jpeg(
        pixels,
        max(int(quality), 1),
        subsample=chroma_downsampling,
        progressive=progressive,
        optimize=optimize_size,
        density=(_DENSITY_UNITS[density_unit], x_density, y_density),
    )
    return convert(data)


@deferrable
def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    """Return a PNG of the uint8 or uint16 `image`, or of each in a batch.

    `compression` is zlib's level, and `name` is unused.
    """
    pixels = _pixels(image, [np.uint8, np.uint16])
    if not -1 <= compression <= 9:
        raise ParseError(f"compression must be from -1 to 9, not {compression}")
    encoded = np.empty(pixels.shape[:-3], STRING)
    for place in np.ndindex(encoded.shape):
        encoded[place] = _image.encode_png(pixels[place], compression)
    return wrap(encoded)


@deferrable
def extract_jpeg_shape(
    contents: Any, output_type: Any = np.int32, name: str | None = None
) -> Tensor:
    """Return the height, width and channels of the JPEG `contents`, as `output_type`.

    `name` is unused.
    """
    if _image.format_of(data := _string(contents)) != "jpeg":
        raise ImageError(f"expected a JPEG, found {len(data)} bytes from {data[:8]!r}")
    height, width, _ = _image.shape(data)
    return convert([height, width, _image.jpeg_components(data)], output_type)


@deferrable
def is_jpeg(contents: Any, name: str | None = None) -> Tensor:
    """Tell whether each string of `contents` starts as a JPEG does. `name` is unused."""
    strings = as_array(contents, STRING)
    found = [_image.format_of(data) == "jpeg" for data in strings.flat]
    return wrap(np.array(found, bool).reshape(strings.shape))


@deferrable
def convert_image_dtype(
    image: Any, dtype: Any, saturate: bool = False, name: str | None = None
) -> Tensor:
    """Rescale `image` to `dtype`. Floats span 0 to 1, and integers 0 to their largest value.

    With `saturate`, values are clipped to the range of `dtype`. `name` is unused.
    """
    return wrap(_rescaled(np.asarray(convert(image)), as_dtype(dtype), saturate))


def _rescaled(pixels: Array, wanted: np.dtype[Any], saturate: bool = False) -> Array:
    given = pixels.dtype
    if given.kind not in "iuf" or wanted.kind not in "iuf":
        raise AttributeError(
            f"an image holds integers or floats; cannot convert {given} to {wanted}"
        )
    if given == wanted or given.kind == wanted.kind == "f":
        result = pixels.astype(wanted, copy=False)
    elif wanted.kind == "f":
        top = np.iinfo(given).max
        wide = wanted if top < float(np.finfo(wanted).max) else np.dtype(np.float32)
        result = (pixels.astype(wide) * wide.type(1 / top)).astype(wanted, copy=False)
    elif given.kind == "f":
        result = _cast(pixels * given.type(np.iinfo(wanted).max + 0.5), wanted, saturate)
    elif (levels := np.iinfo(given).max + 1) > (wanted_levels := np.iinfo(wanted).max + 1):
        result = _cast(pixels // given.type(levels // wanted_levels), wanted, saturate)
    else:
        result = _cast(pixels, wanted, saturate) * wanted.type(wanted_levels // levels)
    return np.asarray(result)


def _cast(values: Array, dtype: np.dtype[Any], saturate: bool) -> Array:
    if not saturate:
        return values.astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if values.dtype.kind != "f":
        own = np.iinfo(values.dtype)
        return values.clip(max(low, own.min), min(high, own.max)).astype(dtype)
    # The nearest float may lie beyond the largest integer.
    top = values.dtype.type(high)
    return values.clip(low, top if float(top) <= high else np.nextafter(top, 0 * top)).astype(dtype)


def _string(contents: Any) -> bytes:
    strings = as_array(contents, STRING)
    if strings.ndim:
        raise ParseError(f"contents must be one string, not strings of shape {list(strings.shape)}")
    return bytes(strings.item())


def _still(
    data: bytes, channels: int | None, dtype: Any, tuning: _image.JpegTuning = _DEFAULT_TUNING
) -> Array:
    kind, dtype = _image.format_of(data), as_dtype(dtype)
    if kind == "gif":
        first, *others = _gif_frames(data, channels, dtype)
        if others:
            raise ImageError(f"the GIF has {1 + len(others)} frames; use decode_image")
        return np.asarray(first)
    # Only a PNG has 16 bits of its own.
    depth = dtype if kind == "png" else np.uint8
    try:
        pixels = _image.decode(
            data,
            channels=channels or None,
            dtype=depth,
            palette="colors",
            tuning=tuning,
        )
    except ImageError:
        raise
    except ValueError as error:
        raise ParseError(str(error)) from None
    return _rescaled(pixels, dtype)


def _gif_frames(data: bytes, channels: int | None, dtype: Any) -> Array:
    if channels not in (None, 0, 3):
        raise ParseError(f"a GIF is decoded to 3 channels, not {channels}")
    _image.check(data)
    pillow, sequence = (import_extra(f"PIL.{name}", "image") for name in ("Image", "ImageSequence"))
    try:
        frames = [
            frame.convert("RGB") for frame in sequence.Iterator(pillow.open(io.BytesIO(data)))
        ]
    except (OSError, ValueError, IndexError) as error:
        raise ImageError(f"cannot decode the image: {error}") from None
    return _rescaled(np.stack(frames), as_dtype(dtype))


def _pixels(image: Any, dtypes: list[type]) -> Array:
    pixels = np.asarray(image if hasattr(image, "dtype") else convert(image, np.uint8))
    if pixels.dtype not in dtypes:
        raise TypeError(f"expected uint8 pixels, found {pixels.dtype}; use convert_image_dtype")
    if pixels.ndim < 3 or not (1 <= pixels.shape[-1] <= 4 and all(pixels.shape[-3:])):
        raise ParseError(f"expected [height, width, channels], found shape {list(pixels.shape)}")
    return pixels
