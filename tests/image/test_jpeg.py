"""JPEG, with libjpeg-turbo in the core or with Pillow in its place."""

import numpy as np
import pytest

import tfrio
from pictures import assert_same, differences, encoded, photo, resized, shown
from tfrio.image import decode, encode

KINDS = {
    "4:4:4": {"subsampling": "4:4:4"},
    "4:2:2": {"subsampling": "4:2:2"},
    "4:2:0": {"subsampling": "4:2:0"},
    "progressive": {"progressive": True},
    "progressive 4:4:4": {"progressive": True, "subsampling": "4:4:4"},
    "restarts": {"restart_marker_blocks": 3},
    "grey": {"mode": "L"},
    "progressive grey": {"mode": "L", "progressive": True},
    "RGB": {"keep_rgb": True},
    "CMYK": {"mode": "CMYK"},
}
# Pillow writes neither. Other sampling factors on the same blocks make a valid, scrambled image.
RESAMPLED = {"4:4:0": ("4:2:2", 0x12, (48, 64)), "4:1:1": ("4:2:0", 0x41, (48, 64))}


def jpeg(kind, pixels):
    if kind not in RESAMPLED:
        return encoded(pixels, "JPEG", quality=90, **KINDS[kind])
    like, factors, size = RESAMPLED[kind]
    data = bytearray(jpeg(like, np.resize(pixels, (*size, 3))))
    data[data.index(b"\xff\xc0") + 11] = factors
    return bytes(data)


def any_crop(rng, rows, columns):
    height, width = (int(np.ceil(side * rng.random() ** 2)) for side in (rows, columns))
    return rng.integers(rows - height + 1), rng.integers(columns - width + 1), height, width


@pytest.mark.parametrize("kind", [*KINDS, *RESAMPLED])
def test_a_crop_holds_the_pixels_that_the_whole_image_has_there(kind):
    rng = np.random.default_rng(0)
    for size in [(1, 1), (2, 35), (33, 3), (17, 18), (49, 66), (64, 48)]:
        data = jpeg(kind, rng.integers(0, 256, (*size, 3), np.uint8))
        whole, grey = shown(data), decode(data, channels=1)
        assert_same(decode(data), whole)
        for _ in range(40):
            top, left, height, width = crop = any_crop(rng, *whole.shape[:2])
            part = np.s_[top : top + height, left : left + width]
            assert_same(decode(data, crop=crop), whole[part])
            assert_same(decode(data, crop=crop, channels=1), grey[part])


@pytest.mark.parametrize("kind", [*KINDS, *RESAMPLED])
def test_a_resized_crop_is_within_one_level_of_pillows(kind):
    rng = np.random.default_rng(1)
    data = jpeg(kind, rng.integers(0, 256, (90, 123, 3), np.uint8))
    for channels in (1, 3):
        whole = decode(data, channels=channels)
        for _ in range(40):
            crop, size = any_crop(rng, *whole.shape[:2]), any_crop(rng, 150, 150)[2:]
            found = decode(data, channels=channels, crop=crop, size=size)
            assert differences(found, resized(whole, crop, size)).max() <= 1


@pytest.mark.parametrize("kind", ["4:4:4", "4:2:2", "4:2:0", "progressive", "grey"])
def test_shrinking_in_the_dct_moves_nothing(kind):
    rng = np.random.default_rng(2)
    data = jpeg(kind, photo(603, 701))
    whole = shown(data)
    for side in (600, 540, 300, 270, 140):
        crop = (rng.integers(604 - side), rng.integers(702 - side), side, side)
        for size in [(1, 1), (7, 3), (64, 66)]:
            errors = differences(decode(data, crop=crop, size=size), resized(whole, crop, size))
            assert errors.mean() < 2
    # A bright bar's middle is where it would be without the DCT's help.
    bar = np.zeros((603, 701, 3), np.uint8)
    bar[200:283, 301:390] = 255
    data, crop = jpeg(kind, bar), (13, 37, 555, 601)
    both = decode(data, crop=crop, size=(64, 64)), resized(shown(data), crop, (64, 64))
    found, expected = (np.tensordot(np.indices(p.shape), p, 3) / p.sum() for p in both)
    assert found == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"], ids=["bare", "with an end marker"])
def test_a_cut_file_is_an_error_wherever_it_is_cut(kind, ending):
    data = jpeg(kind, photo(24, 40))
    scans = [at for at in range(len(data)) if data[at : at + 2] in (b"\xff\xda", b"\xff\xc4")]
    for end in [*range(len(data) - 4, 0, -11), *scans]:
        for options in (
            {},
            {"dtype": "uint16", "channels": 4, "size": (5, 5)},
            {"crop": (16, 32, 8, 8), "size": (5, 5)},
        ):
            with pytest.raises(tfrio.ParseError, match="cannot decode the image"):
                decode(data[:end] + ending, **options)


@pytest.mark.parametrize("factors", [0x42, 0x24], ids=["4x2", "2x4"])
def test_a_shrunk_crop_keeps_its_colour_with_rare_sampling_factors(factors):
    # As in RESAMPLED. The channels of an RGB file share their tables, so any factors are valid.
    data = bytearray(jpeg("RGB", np.random.default_rng(3).integers(126, 131, (320, 400, 3), "u1")))
    data[data.index(b"\xff\xc0") + 11] = factors
    data, crop, size = bytes(data), (10, 70, 300, 300), (64, 64)
    errors = differences(decode(data, crop=crop, size=size), resized(shown(data), crop, size))
    assert errors.mean() < 2


@pytest.mark.skipif(tfrio.kernels()["jpeg"] == "pillow", reason="the limit is the core's")
def test_a_sequential_file_of_endless_scans_is_refused():
    # In arithmetic coding a scan may be empty, and still costs a pass over the image.
    table = b"\xff\xdb\0\x43\0" + b"\1" * 64
    frame = b"\xff\xc9\0\x11\x08\0\x08\0\x08\3" + b"\1\x11\0\2\x11\0\3\x11\0"
    scans = b"".join(b"\xff\xda\0\x08\1%c\0\0\x3f\0" % channel for channel in (1, 2, 3))
    start, end = b"\xff\xd8" + table + frame, b"\xff\xd9"
    assert decode(start + scans + end).shape == (8, 8, 3)
    with pytest.raises(tfrio.ParseError, match="scan"):
        decode(start + scans * 200 + end)


def test_a_file_with_no_end_is_an_error_wherever_the_crop_lies():
    with pytest.raises(tfrio.ParseError, match="Premature end"):
        decode(jpeg("4:2:0", photo(200, 48))[:-100], crop=(0, 0, 8, 8))


def test_padding_is_no_damage_and_hides_none():
    data = jpeg("4:2:0", photo(48, 48))
    padded = data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    assert_same(decode(padded + b"trailer \xff\xda"), shown(data))
    with pytest.raises(tfrio.ParseError):
        decode(padded[:-200] + padded[-2:])


def test_a_thumbnails_end_is_not_the_images():
    thumbnail, data = jpeg("4:2:0", photo(8, 8)), jpeg("4:2:0", photo(48, 48))
    segment = b"\xff\xe9" + (len(thumbnail) + 2).to_bytes(2, "big") + thumbnail
    assert_same(decode(data[:2] + segment + data[2:]), shown(data))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("quality", [1, 75, 100])
def test_encoding_gives_pillows_file(channels, quality):
    noise = np.random.default_rng(3).integers(0, 256, (130, 70, channels), np.uint8)
    for pixels in (noise, noise[::-2, 3:4], noise[:1, :1]):
        expected = encoded(pixels, "JPEG", quality=quality)
        assert_same(shown(encode(pixels, "jpeg", quality=quality)), shown(expected))
