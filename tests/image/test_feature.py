import io
import pickle
import struct
import threading
import tracemalloc
import zlib

import numpy as np
import pytest

import tfrio
from support import require
from tfrio import ImageFeature
from tfrio._schema.compiler import compile_schema

require("PIL")

from PIL import Image  # noqa: E402

NOISE = np.random.default_rng(0).integers(0, 256, (24, 40, 4), np.uint8)
RGB, GREY = NOISE[..., :3], NOISE[..., 0]
DEEP = np.random.default_rng(1).integers(0, 2**16, (5, 7, 4), np.uint16)


def encoded(pixels, format="PNG", mode=None, **options):
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.convert(mode or image.mode).save(file, format, **options)
    return file.getvalue()


def png(width, height, depth, colour_type, rows=b""):
    """A PNG made by hand, since Pillow writes neither 16-bit colour nor a false size."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def read(value, *arguments):
    record = tfrio.encode_example({"a": value})
    return tfrio.parse_single_example(record, {"a": ImageFeature(*arguments)})["a"]


def read_batch(values, *arguments):
    records = [tfrio.encode_example({"a": value}) for value in values]
    return tfrio.parse_example(records, {"a": ImageFeature(*arguments)})["a"]


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


JPEG = encoded(RGB, "JPEG")
FILES = {
    "JPEG": JPEG,
    "progressive": encoded(RGB, "JPEG", progressive=True),
    "grey JPEG": encoded(GREY, "JPEG"),
    "CMYK": encoded(RGB, "JPEG", "CMYK"),
    "padded JPEG": JPEG[:-2] + bytes(range(40)) + JPEG[-2:],
    "JPEG with a stray header byte": JPEG[:20] + b"ab" + JPEG[20:],
    "PNG": encoded(RGB),
    "alpha": encoded(NOISE),
    "grey and alpha": encoded(NOISE[..., :2]),
    "palette": encoded(RGB, mode="P"),
    "clear palette": encoded(RGB, mode="P", transparency=bytes(range(100))),
    "one bit": encoded(GREY, mode="1"),
    "GIF": encoded(RGB, "GIF"),
    "BMP": encoded(RGB, "BMP"),
    "WebP": encoded(RGB, "WEBP"),
}


@pytest.mark.parametrize("data", FILES.values(), ids=FILES)
def test_every_kind_of_file_reads_as_pillow_shows_it(data):
    expected = np.asarray(Image.open(io.BytesIO(data)).convert("RGBA"))
    assert_same(read(data), expected[..., :3])
    assert_same(read(data, (24, 40, 4)), expected)
    assert_same(read(data, (24, 40, 3), "uint16"), expected[..., :3].astype(np.uint16) * 257)
    # A JPEG's grey is its own brightness channel, from before the colours were clipped.
    grey = expected[..., :3] @ [0.299, 0.587, 0.114]
    assert np.abs(read(data, (24, 40, 1))[..., 0] - grey).mean() < 1


def test_no_count_of_channels_means_the_files_own():
    names = ["grey JPEG", "grey and alpha", "CMYK", "palette", "clear palette", "alpha"]
    images = read_batch([FILES[name] for name in names], (None, None, None))
    assert [image.shape[-1] for image in images] == [1, 2, 3, 3, 4, 4]


@pytest.mark.parametrize(("channels", "colour_type"), [(1, 0), (3, 2), (4, 6)])
def test_sixteen_bits_are_kept_or_scaled(channels, colour_type):
    pixels = DEEP[..., :channels]
    data = png(7, 5, 16, colour_type, b"".join(b"\0" + r.astype(">u2").tobytes() for r in pixels))
    assert_same(read(data, (5, 7, None), "uint16"), pixels)
    assert_same(read(data, (5, 7, channels)), (pixels >> 8).astype(np.uint8))
    assert_same(read(data, (5, 7, 3), "uint16"), np.broadcast_to(pixels[..., :3], (5, 7, 3)))


def test_pixels_are_tensorflows():
    require("tensorflow")
    import tensorflow as tf

    for name in ("JPEG", "grey JPEG"):
        for channels in (1, 3):
            expected = tf.io.decode_jpeg(FILES[name], channels, dct_method="INTEGER_ACCURATE")
            assert_same(read(FILES[name], (24, 40, channels)), expected.numpy())
    data = tf.io.encode_png(DEEP[..., :3]).numpy()
    for dtype in ("uint8", "uint16"):
        assert_same(read(data, (5, 7, 3), dtype), tf.io.decode_png(data, 3, dtype).numpy())


def test_a_batch_is_stacked_if_it_can_be():
    assert_same(read_batch([encoded(RGB), encoded(~RGB)]), np.stack([RGB, ~RGB]))
    small, large = read_batch([encoded(RGB[:3]), encoded(RGB)])
    assert_same(small, RGB[:3])
    assert_same(large, RGB)
    assert read_batch([], (24, 40, 3)).shape == (0, 24, 40, 3)


def test_threads_change_neither_a_batch_nor_which_error_comes():
    schema = compile_schema({"a": ImageFeature()}, threads=3)
    images = np.stack([RGB + n for n in range(100)])
    records = [tfrio.encode_example({"a": encoded(image)}) for image in images]
    assert_same(schema.parse(records)["a"], images)
    records[40] = records[90] = tfrio.encode_example({"a": JPEG[:-200]})
    with pytest.raises(tfrio.ParseError, match="record 40"):
        schema.parse(records)


def test_a_readers_threads_decode_the_images(tmp_path, monkeypatch):
    with tfrio.TFRecordWriter(tmp_path / "a") as writer:
        writer.write_batch({"a": [encoded(np.tile(RGB, (16, 16, 1)), "JPEG")] * 40})
    on_worker, decode = threading.Event(), ImageFeature._decode

    def watched(*arguments):
        if threading.current_thread() is not threading.main_thread():
            on_worker.set()
        return decode(*arguments)

    monkeypatch.setattr(ImageFeature, "_decode", watched)
    batches = tfrio.read_batches(tmp_path / "a", {"a": ImageFeature()}, 4, threads=2)
    next(batches)
    assert on_worker.wait(30)


def test_a_leading_axis_counts_a_lists_images():
    one, other = encoded(RGB), encoded(RGB[:3])
    shape = (None, None, None, 3)
    assert_same(read([one, one], shape), np.stack([RGB, RGB]))
    assert read_batch([[one] * 3] * 2, (3, 24, 40, 3)).shape == (2, 3, 24, 40, 3)
    some, none = read_batch([[one], None], shape)
    assert (some.shape, none.shape) == ((1, 24, 40, 3), (0, 0, 0, 3))
    even, uneven = read_batch([[other, other], [one, other]], shape)
    assert (even.shape, [len(image) for image in uneven]) == ((2, 3, 40, 3), [24, 3])
    with pytest.raises(tfrio.ParseError, match="record 1: feature 'a': image 2: cannot decode"):
        read_batch([[one], [one, one, b"?"]], shape)


def test_a_feature_list_has_an_image_a_step():
    records = [tfrio.encode_sequence_example({}, {"a": [encoded(RGB)] * n}) for n in (2, 1)]
    _, lists, lengths = tfrio.parse_sequence_example(records, None, {"a": ImageFeature()})
    assert_same(lists["a"], np.array([[RGB, RGB], [RGB, 0 * RGB]]))
    assert lengths["a"].tolist() == [2, 1]


BROKEN = {
    "empty": (b"", "no known format"),
    "text": (b"<html>Not found", "b'<html>No'"),
    "cut JPEG": (JPEG[:-200], "Premature end"),
    "JPEG that lacks its last rows": (JPEG[:-200] + JPEG[-2:], "premature end"),
    "cut PNG": (encoded(RGB)[:-200], "truncated"),
    "PostScript": (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 40 24\n", "no known format"),
    "floats": (encoded(GREY.astype(np.float32), "TIFF"), "found float32"),
    "another size": (encoded(RGB[:5]), r"expected shape \[24, 40, 3\], found \[5, 40, 3\]"),
    "two": ([JPEG, JPEG], "expected 1 image"),
    "missing": (None, "missing|required"),
}


@pytest.mark.parametrize(("data", "reason"), BROKEN.values(), ids=BROKEN)
def test_a_broken_image_is_located(tmp_path, data, reason):
    path = tmp_path / "images"
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_batch({"camera/left": [JPEG] * 5 + [data]})
    features = {"camera": {"left": ImageFeature((24, 40, 3))}}
    with pytest.raises(tfrio.ParseError, match=reason) as caught:
        list(tfrio.read_batches(path, features, 2, threads=2))
    error = caught.value
    assert (error.path, error.record, error.feature) == (str(path), 5, "camera/left")


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [8193, 10_000, 60_000])
def test_a_claim_beyond_the_limit_takes_no_memory(side):
    frame = JPEG.index(b"\xff\xc0") + 5
    claims = (
        png(side, side, 8, 2),
        JPEG[:frame] + struct.pack(">HH", side, side) + JPEG[frame + 4 :],
    )
    read(JPEG)
    tracemalloc.start()
    try:
        for data in claims:
            with pytest.raises(tfrio.ParseError, match="limit of 67108864 pixels"):
                read(data)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_changed_bytes_give_pixels_or_a_parse_error():
    rng = np.random.default_rng(2)
    outcomes = set()
    for data in FILES.values():
        for _ in range(20):
            changed = bytearray(data)
            changed[rng.integers(min(len(data), 700))] ^= 1 << rng.integers(8)
            try:
                outcomes.add(read(changed, (24, 40, 3)).shape)
            except tfrio.ParseError:
                outcomes.add(None)
    assert outcomes == {(24, 40, 3), None}


@pytest.mark.parametrize("pixels", [RGB, NOISE, NOISE[..., :2], GREY[..., None], DEEP[..., :1]])
def test_arrays_are_written_as_png(tmp_path, pixels):
    features = {
        "one": ImageFeature(pixels.shape, pixels.dtype),
        "many": ImageFeature((None, None, None, None), pixels.dtype),
    }
    columns = {"one": np.stack([pixels, ~pixels]), "many": np.stack([[pixels] * 3] * 2)}
    with tfrio.TFRecordWriter(tmp_path / "a", features=features) as writer:
        writer.write_batch(columns)
    assert next(tfrio.read_examples(tmp_path / "a"))["one"][0].startswith(b"\x89PNG")
    (batch,) = tfrio.read_batches(tmp_path / "a", features, 2)
    for name, expected in columns.items():
        assert_same(batch[name], expected)


def test_bytes_pass_through_and_a_palette_is_applied():
    features = {"a": ImageFeature()}
    assert tfrio.encode_example({"a": JPEG}, features) == tfrio.encode_example({"a": JPEG})
    record = tfrio.encode_example({"a": Image.open(io.BytesIO(FILES["palette"]))}, features)
    assert_same(tfrio.parse_single_example(record, features)["a"], read(FILES["palette"]))


@pytest.mark.parametrize("value", [RGB / 255, GREY, RGB.T, "cat.jpg", RGB.astype(int) + 256])
def test_other_values_are_not_written(value):
    with pytest.raises((TypeError, ValueError), match="feature 'a'"):
        tfrio.encode_example({"a": value}, {"a": ImageFeature()})


def test_the_spec_is_a_checked_value():
    spec = ImageFeature([2, -1, 5, 1], "uint16")
    assert repr(spec) == "ImageFeature(shape=[2, None, 5, 1], dtype='uint16')"
    assert pickle.loads(pickle.dumps(spec)) == spec
    for arguments in [[(4, 4)], [(3, 32, 32)], [(0, 4, 3)], [(4, 4, 3), "float32"]]:
        with pytest.raises(ValueError, match="image"):
            ImageFeature(*arguments)
