"""PNG, and the forms that only it has: palettes, alpha and 16 bits."""

import io
import zlib

import numpy as np
import pytest

import tfrio
from pictures import (
    Image,
    assert_same,
    chunk,
    differences,
    encoded,
    photo,
    png,
    png_of,
    resized,
    unfiltered,
)
from tfrio.image import decode, encode

RGB = photo(13, 21)
DEEP = np.random.default_rng(1).integers(0, 2**16, (5, 7, 4), np.uint16)
CLASSES = np.array([[0, 1, 2, 255], [255, 2, 0, 0]], np.uint8)[..., None]


def interlaced_rows(pixels):
    starts = [(0, 0), (0, 4), (4, 0), (0, 2), (2, 0), (0, 1), (1, 0)]
    steps = [(8, 8), (8, 8), (8, 4), (4, 4), (4, 2), (2, 2), (2, 1)]
    passes = [pixels[y::dy, x::dx] for (y, x), (dy, dx) in zip(starts, steps, strict=True)]
    return b"".join(unfiltered(part) for part in passes if part.size)


def mask(format="PNG"):
    image, file = Image.frombytes("P", (4, 2), CLASSES.tobytes()), io.BytesIO()
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, *[200, 100, 50] * 253])
    image.save(file, format, optimize=False)
    return file.getvalue()


@pytest.fixture(params=[False, True], ids=["strict", "LOAD_TRUNCATED_IMAGES"])
def any_pillow_setting(request, monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", request.param)


@pytest.mark.slow
@pytest.mark.usefixtures("any_pillow_setting")
@pytest.mark.parametrize("interlaced", [0, 1])
@pytest.mark.parametrize(
    "pixels", [RGB, 0 * RGB, 0 * RGB + np.uint8([173, 0, 0]), RGB[:1], RGB[:, :1]], ids=range(5)
)
def test_any_missing_bytes_of_rows_are_an_error(interlaced, pixels):
    rows = (interlaced_rows if interlaced else unfiltered)(pixels)
    height, width, _ = pixels.shape
    assert_same(decode(png(width, height, 8, 2, rows, interlaced=interlaced)), pixels)
    for end in range(len(rows)):
        with pytest.raises(tfrio.ParseError, match="cannot decode"):
            decode(png(width, height, 8, 2, rows[:end], interlaced=interlaced))


@pytest.mark.usefixtures("any_pillow_setting")
def test_any_changed_or_missing_byte_is_an_error():
    data = mask()[:33] + chunk(b"PLTE", bytes(12)) + mask()[mask().index(b"IDAT") - 4 :]
    decode(data)
    for at in range(len(data)):
        for broken in (data[:at], data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]):
            with pytest.raises(tfrio.ParseError, match="cannot decode"):
                decode(broken)


def test_the_streams_own_checksum_counts_in_any_chunk():
    stream = zlib.compress(unfiltered(RGB))
    assert_same(decode(png(21, 13, 8, 2, streams=[stream[:-4], stream[-4:]])), RGB)
    with pytest.raises(tfrio.ParseError):
        decode(png(21, 13, 8, 2, streams=[stream[:-4], bytes(4)]))


def test_a_few_bytes_cannot_claim_a_large_image():
    with pytest.raises(tfrio.ParseError, match="bytes cannot hold 8192 x 8192"):
        decode(png(8192, 8192, 8, 2, bytes(1 + 3 * 8192)))
    blank = np.zeros((2048, 2048, 1), np.uint8)
    assert not decode(png_of(blank), channels=1).any()


@pytest.mark.parametrize("format", ["PNG", "GIF", "BMP", "TIFF"])
def test_one_channel_of_a_palette_is_asked_for_by_name(format):
    data = mask(format)
    with pytest.raises(ValueError, match="palette='index'.*palette='colors'"):
        decode(data, channels=1)
    assert_same(decode(data, channels=1, palette="index"), CLASSES)
    assert_same(decode(data, channels=None, palette="index", dtype="u2"), CLASSES.astype("u2"))
    assert decode(data, channels=1, palette="colors")[0].ravel().tolist() == [0, 38, 75, 124]
    assert decode(data)[0, 1].tolist() == [128, 0, 0]


def test_colours_are_no_indexes():
    with pytest.raises(ValueError, match="needs an image with a palette"):
        decode(png_of(RGB), channels=1, palette="index")


@pytest.mark.parametrize("data", [mask(), png_of(CLASSES)], ids=["palette", "grey"])
def test_indexes_are_resized_without_blending(data):
    found = decode(data, channels=1, palette="index", size=(6, 2))
    assert_same(found, CLASSES[:, 1::2].repeat(3, 0))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits_are_kept_or_scaled(channels):
    pixels = DEEP[..., :channels]
    for data in (png_of(pixels), encode(pixels)):
        assert tfrio.image.shape(data) == pixels.shape
        assert_same(decode(data, channels=None, dtype="uint16"), pixels)
        assert_same(decode(data, channels=channels, dtype="uint8"), (pixels >> 8).astype("u1"))
        colour = np.broadcast_to(pixels[..., : 3 if channels > 2 else 1], (5, 7, 3))
        assert_same(decode(data, dtype="uint16"), colour)


@pytest.mark.parametrize("channels", [1, 3, None])
def test_sixteen_bit_grey_needs_a_dtype(channels):
    grey = DEEP[..., :1]
    for data in (png_of(grey), png_of(DEEP[..., :2]), encoded(grey, "TIFF")):
        with pytest.raises(ValueError, match="dtype='uint16'"):
            decode(data, channels=channels)
    assert_same(decode(png_of(DEEP), channels=4), (DEEP >> 8).astype(np.uint8))


def test_colour_becomes_grey_as_in_libpng():
    colours = np.array([[[0, 0, 128, 1], [0, 255, 0, 2], [128, 0, 128, 3], [255] * 4]], np.uint8)
    assert decode(png_of(colours[..., :3]), channels=1).ravel().tolist() == [14, 149, 52, 255]
    assert decode(png_of(colours), channels=2).ravel().tolist() == [14, 1, 149, 2, 52, 3, 255, 255]
    assert_same(decode(png_of(RGB), channels=1), decode(png_of(RGB), channels=2)[..., :1])
    stated = png_of(colours, extra=chunk(b"sRGB", b"\0"))
    assert decode(stated, channels=1).ravel().tolist() == [46, 200, 85, 255]


def test_a_clear_colour_becomes_alpha():
    for pixels in (RGB, RGB[..., :1], DEEP[..., :3], DEEP[..., :1]):
        data = png_of(pixels, extra=chunk(b"tRNS", pixels[0, 0].astype(">u2").tobytes()))
        alpha = decode(data, channels=4, dtype="uint16")[..., 3]
        assert_same(alpha == 0, (pixels == pixels[0, 0]).all(-1))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_resized_crop_is_within_one_level_of_pillows(channels):
    rng = np.random.default_rng(channels)
    pixels = rng.integers(0, 256, (70, 300, channels), np.uint8)
    data = png_of(pixels)
    for crop in [(0, 0, 70, 300), (69, 299, 1, 1), (5, 9, 31, 2), (3, 17, 64, 33)]:
        for size in [(1, 1), (1, 90), (90, 1), (31, 33), (224, 224)]:
            found = decode(data, channels=None, crop=crop, size=size)
            assert differences(found, resized(pixels, crop, size)).max() <= 1


def test_resizing_keeps_sixteen_bits():
    data = png_of(np.array([[[1000], [1003]], [[1005], [1008]]], np.uint16))
    assert decode(data, channels=1, dtype="uint16", size=(1, 1)).item() == 1004
