"""What `tfrio.image` does whatever the format."""

import numpy as np
import pytest

import tfrio
from pictures import as_image, assert_same, chunk, encoded, photo, png_of
from support import require, run_python
from tfrio.image import center_crop, decode, encode, random_crop, shape

RGB = photo(24, 40)
JPEG, PNG = encoded(RGB, "JPEG"), encoded(RGB)


def test_any_buffer_of_bytes_is_taken():
    kinds = [bytearray, memoryview, lambda b: np.frombuffer(b, "u1"), lambda b: np.array(b, object)]
    for kind in kinds:
        assert shape(kind(JPEG)) == (24, 40, 3)
        assert_same(decode(kind(PNG)), RGB)
    for wrong in ("cat.jpg", RGB, None, 3):
        with pytest.raises(TypeError, match="encoded image's bytes"):
            decode(wrong)


@pytest.mark.parametrize("data", [JPEG, PNG], ids=["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("crop", crop) for crop in [(0, 0, 25, 1), (0, 40, 1, 1), (-1, 0, 2, 2), (0, 0, 0, 1)]],
        *[("crop", crop) for crop in [(0, 0, 1), (0.5, 0, 1, 1), (2**64, 0, 1, 1)]],
        *[("size", size) for size in [(0, 1), (-2, -2), 224, (2, 2, 3), (2**14, 2**14)]],
        ("channels", 0),
        ("channels", 5),
        ("palette", "yes"),
        ("palette", "index"),
    ],
)
def test_a_wrong_argument_is_named_and_is_no_damage(data, name, value):
    with pytest.raises((TypeError, ValueError), match=name) as caught:
        decode(data, **{"crop": (0, 0, 9, 9), "size": (4, 4), name: value})
    assert not isinstance(caught.value, tfrio.ParseError)


def test_pixels_in_any_form_are_encoded():
    for value in (RGB, RGB.tolist(), RGB.astype(int), np.asfortranarray(RGB), as_image(RGB)):
        assert_same(decode(encode(value)), RGB)
        assert encode(value, "JPG") == encode(RGB, "jpeg")
    assert shape(encode(RGB[..., 0])) == (24, 40, 1)


@pytest.mark.parametrize(
    ("arguments", "options", "reason"),
    [
        ([RGB / 255], {}, "found float64"),
        ([RGB.astype(int) + 256], {}, "uint8"),
        ([RGB.T], {}, r"found shape \[3, 40, 24\]"),
        ([RGB[:0]], {}, "found shape"),
        ([RGB, "gif"], {}, "'png' or 'jpeg'"),
        ([RGB, "jpeg"], {"quality": 0}, "quality"),
        ([RGB, "jpeg"], {"quality": 101}, "quality"),
        ([photo(2, 2, 4), "jpeg"], {}, "not 4 of uint8"),
        ([RGB.astype(np.uint16), "jpeg"], {}, "not 3 of uint16"),
        ([np.zeros((1, 65501), np.uint8), "jpeg"], {}, "at most 65500"),
    ],
)
def test_what_a_file_cannot_hold_is_refused(arguments, options, reason):
    with pytest.raises((TypeError, ValueError), match=reason):
        encode(*arguments, **options)


def test_random_crops_cover_the_ranges_that_are_asked_for():
    rng = np.random.default_rng(0)
    options = {"area": (0.1, 0.3), "aspect": (0.5, 2)}
    crops = [random_crop((600, 800, 3), rng, **options) for _ in range(4000)]
    top, left, height, width = np.transpose(crops)
    assert (top.min(), left.min(), max(top + height), max(left + width)) == (0, 0, 600, 800)
    areas = np.quantile(height * width / 480_000, [0, 0.5, 1])
    assert areas == pytest.approx([0.1, 0.2, 0.3], abs=0.005)
    assert np.quantile(width / height, [0, 0.5, 1]) == pytest.approx([0.5, 1, 2], abs=0.03)
    assert random_crop((600, 800), np.random.default_rng(0), **options) == crops[0]


def test_a_random_crop_that_cannot_fit_falls_back_to_the_middle():
    rng = np.random.default_rng(0)
    assert random_crop((3, 1000), rng) == (0, 498, 3, 4)
    assert random_crop((1000, 3), rng) == (498, 0, 4, 3)
    assert random_crop((1, 1), rng) == (0, 0, 1, 1)


def test_the_centre_crop_is_a_square():
    assert center_crop((256, 341, 3), 0.875) == (16, 58, 224, 224)
    assert center_crop((9, 4)) == (2, 0, 4, 4)
    assert center_crop((3, 3), 0.01) == (1, 1, 1, 1)


def test_wrong_ranges_are_refused():
    rng = np.random.default_rng(0)
    for name, value in [("area", (0.5, 0.1)), ("area", (8, 100)), ("aspect", (0, 1))]:
        with pytest.raises(ValueError, match=name):
            random_crop((9, 9), rng, **{name: value})
    with pytest.raises(ValueError, match="fraction"):
        center_crop((9, 9), 224)
    with pytest.raises(ValueError, match="height, width"):
        center_crop(JPEG)


@pytest.mark.skipif(tfrio.kernels()["jpeg"] == "pillow", reason="built without libjpeg-turbo")
def test_jpeg_needs_no_pillow():
    source = """
        import sys, numpy, tfrio
        sys.modules["PIL"] = None
        features = {"a": tfrio.ImageFeature((4, 4, 3), fit="crop", format="jpeg")}
        record = tfrio.encode_example({"a": numpy.zeros((9, 7, 3), "u1")}, features)
        print(tfrio.parse_example([record] * 2, features)["a"].shape)
    """
    assert run_python(source).strip() == "(2, 4, 4, 3)"


@pytest.mark.peer
def test_pixels_are_tensorflows():
    require("tensorflow")
    import tensorflow as tf

    for data in (JPEG, encoded(RGB, "JPEG", "L")):
        for channels in (1, 3):
            expected = tf.io.decode_jpeg(data, channels, dct_method="INTEGER_ACCURATE")
            assert_same(decode(data, channels=channels), expected.numpy())
    deep = np.random.default_rng(0).integers(0, 2**16, (20, 30, 4), np.uint16)
    for pixels in (deep, deep.astype(np.uint8)):
        for stored in (1, 2, 3, 4):
            data = tf.io.encode_png(pixels[..., :stored]).numpy()
            assert_same(
                tf.io.decode_png(encode(pixels[..., :stored]), 0, pixels.dtype).numpy(),
                pixels[..., :stored],
            )
            for channels in (1, 3, 4):
                for dtype in ("uint8", "uint16"):
                    expected = tf.io.decode_png(data, channels, dtype).numpy()
                    assert_same(decode(data, channels=channels, dtype=dtype), expected)
    noise = deep[..., :3].astype(np.uint8)
    noise[0] = noise[0, :, :1]
    gammas = [chunk(b"gAMA", gamma.to_bytes(4, "big")) for gamma in (45455, 55556, 97000, 220000)]
    for data in [png_of(noise, extra=extra) for extra in (chunk(b"sRGB", b"\0"), *gammas)]:
        assert_same(decode(data, channels=1), tf.io.decode_png(data, 1).numpy())
    mask = encoded(RGB, mode="P")
    assert_same(decode(mask, channels=1, palette="colors"), tf.io.decode_png(mask, 1).numpy())
