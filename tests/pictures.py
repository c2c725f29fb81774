"""Pictures for the tests, and their files as Pillow or a careless writer makes them."""

import io
import struct
import zlib

import numpy as np

from support import require

require("PIL")

from PIL import Image  # noqa: E402

COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def photo(height, width, channels=3, seed=0):
    """Smooth colours, with grain so that any shift shows."""
    rng = np.random.default_rng(seed)
    coarse = rng.integers(20, 216, (height // 24 + 2, width // 24 + 2, 4), np.uint8)
    smooth = Image.frombytes("CMYK", coarse.shape[1::-1], coarse.tobytes()).resize((width, height))
    return (smooth + rng.integers(0, 16, (height, width, 4), np.uint8))[..., :channels].copy()


def as_image(pixels):
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def encoded(pixels, format="PNG", mode=None, **options):
    image, file = as_image(pixels), io.BytesIO()
    image.convert(mode or image.mode).save(file, format, **options)
    return file.getvalue()


def shown(data, mode="RGB"):
    return np.atleast_3d(Image.open(io.BytesIO(data)).convert(mode))


def resized(pixels, crop, size):
    top, left, height, width = crop
    part = as_image(pixels[top : top + height, left : left + width])
    return np.atleast_3d(part.resize(size[::-1], Image.Resampling.BILINEAR))


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(width, height, depth, colour_type, rows=b"", *, interlaced=0, extra=b"", streams=None):
    """Pillow writes no 16-bit colour, no interlacing and no false size."""
    header = struct.pack(">IIBBxxB", width, height, depth, colour_type, interlaced)
    data = b"".join(chunk(b"IDAT", stream) for stream in streams or [zlib.compress(rows)])
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + extra + data + chunk(b"IEND", b"")


def unfiltered(pixels):
    return b"".join(b"\0" + row.astype(row.dtype.newbyteorder(">")).tobytes() for row in pixels)


def png_of(pixels, **options):
    height, width, channels = pixels.shape
    depth = 8 * pixels.itemsize
    return png(width, height, depth, COLOUR_TYPES[channels], unfiltered(pixels), **options)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def differences(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    return np.abs(found.astype(int) - expected)
