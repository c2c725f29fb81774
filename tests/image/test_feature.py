"""`ImageFeature`, in reading and in writing."""

import io
import pickle
import struct
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import tfrio
from pictures import Image, assert_same, differences, encoded, photo, png, png_of, resized
from tfrio import ImageFeature

NOISE = np.random.default_rng(0).integers(0, 256, (24, 40, 4), np.uint8)
RGB, GREY = NOISE[..., :3], NOISE[..., 0]
DEEP = np.random.default_rng(1).integers(0, 2**16, (5, 7, 4), np.uint16)


def read(value, *arguments, **options):
    record = tfrio.encode_example({"a": value})
    return tfrio.parse_single_example(record, {"a": ImageFeature(*arguments, **options)})["a"]


def read_batch(values, *arguments, **options):
    records = [tfrio.encode_example({"a": value}) for value in values]
    return tfrio.parse_example(records, {"a": ImageFeature(*arguments, **options)})["a"]


def stored(value, spec):
    return tfrio.decode_example(tfrio.encode_example({"a": value}, {"a": spec}))["a"][0]


def write(path, images):
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_batch({"a": images, "id": np.arange(len(images))})
    return path


def meeting(function, threads):
    """Make the first call on each thread wait until there are so many."""
    barrier, seen = threading.Barrier(threads), set()

    def met(*arguments, **options):
        if threading.get_ident() not in seen:
            seen.add(threading.get_ident())
            barrier.wait(30)
        return function(*arguments, **options)

    return met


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
    assert np.abs(read(data, (24, 40, 1), palette="colors")[..., 0] - grey).mean() < 1


def test_no_count_of_channels_means_the_files_own():
    names = ["grey JPEG", "grey and alpha", "CMYK", "palette", "clear palette", "alpha"]
    images = read_batch([FILES[name] for name in names], (None, None, None))
    assert [image.shape[-1] for image in images] == [1, 2, 3, 3, 4, 4]


def test_a_depth_image_or_a_mask_says_what_it_needs():
    depth = png_of(DEEP[..., :1])
    with pytest.raises(tfrio.ParseError, match="16-bit grey"):
        read(depth, (5, 7, 1))
    assert_same(read(depth, (5, 7, 1), "uint16"), DEEP[..., :1])
    assert_same(read(depth, (5, 7, 1), "uint8"), (DEEP[..., :1] >> 8).astype(np.uint8))

    mask = Image.open(io.BytesIO(FILES["palette"]))
    indexes, spec = np.atleast_3d(mask), ImageFeature((24, 40, 1), palette="index")
    with pytest.raises(tfrio.ParseError, match="palette='index'"):
        read_batch([FILES["palette"]] * 2, (24, 40, 1))
    with pytest.raises(ValueError, match="palette='index'"):
        stored(mask, ImageFeature((24, 40, 1)))
    for data in (FILES["palette"], stored(mask, spec)):
        assert_same(read(data, (24, 40, 1), palette="index"), indexes)
        assert_same(read(data, (8, 8, 1), palette="index", fit="crop"), indexes[1::3, 9:32:3])


@pytest.mark.parametrize(("fit", "crop"), [("crop", (0, 12, 24, 16)), ("stretch", (0, 0, 24, 40))])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_fit_resizes_every_kind_of_file_into_one_array(fit, crop, channels):
    options = {"fit": fit, "palette": "colors"}
    batch = read_batch(FILES.values(), (15, 10, channels), **options)
    for found, data in zip(batch, FILES.values(), strict=True):
        whole = read(data, (None, None, channels), palette="colors")
        assert differences(found, resized(whole, crop, (15, 10))).max() <= 1
        assert_same(found, read(data, (15, 10, channels), **options))


def test_fit_takes_any_sizes_and_applies_to_written_pixels_but_not_to_bytes():
    pictures = [photo(*size) for size in [(1, 1), (1, 50), (50, 1), (6, 6), (30, 20)]]
    crops = [(0, 0, 1, 1), (0, 24, 1, 1), (24, 0, 1, 1), (0, 0, 6, 6), (5, 0, 20, 20)]
    spec = ImageFeature((6, 6, 3), fit="crop")
    batch = read_batch(map(encoded, pictures), (6, 6, 3), fit="crop")
    for found, pixels, crop in zip(batch, pictures, crops, strict=True):
        assert differences(found, resized(pixels, crop, (6, 6))).max() <= 1
        assert_same(read(stored(pixels, spec)), found)
    assert stored(JPEG, spec) == JPEG


@pytest.mark.skipif(tfrio.kernels()["jpeg"] == "pillow", reason="built without libjpeg-turbo")
@pytest.mark.parametrize(("shape", "fit"), [((24, 40, 3), None), ((9, 9, 1), "crop")])
def test_a_batch_of_jpegs_runs_no_python_for_each(shape, fit):
    def calls(count):
        records, events = [tfrio.encode_example({"a": JPEG})] * count, []
        sys.setprofile(lambda *event: events.append(event[1]))
        try:
            tfrio.parse_example(records, {"a": ImageFeature(shape, fit=fit)})
        finally:
            sys.setprofile(None)
        return len(events)

    calls(2)
    assert calls(1002) < calls(2) + 100


def test_a_batch_is_stacked_if_it_can_be():
    assert_same(read_batch([encoded(RGB), encoded(~RGB)]), np.stack([RGB, ~RGB]))
    small, large = read_batch([encoded(RGB[:3]), encoded(RGB)])
    assert_same(small, RGB[:3])
    assert_same(large, RGB)
    assert read_batch([], (24, 40, 3)).shape == (0, 24, 40, 3)


@pytest.mark.parametrize("shape", [(None, None, 3), (24, 40, 3)])
def test_threads_change_neither_a_batch_nor_which_error_comes(tmp_path, shape):
    def load(images):
        path = write(tmp_path / "a", images)
        return next(iter(tfrio.Loader(path, {"a": ImageFeature(shape)}, 100, threads=3)))["a"]

    images = [encoded(RGB + n, "JPEG" if n % 3 else "PNG") for n in range(100)]
    assert_same(load(images), np.stack([read(image) for image in images]))
    images[40] = images[90] = JPEG[:-200]
    with pytest.raises(tfrio.ParseError, match="record 40"):
        load(images)


@pytest.mark.parametrize("reader", [tfrio.read_batches, tfrio.Loader])
def test_the_images_of_one_batch_are_spread_over_the_threads(tmp_path, monkeypatch, reader):
    path = write(tmp_path / "a", [FILES["BMP"]] * 64)
    monkeypatch.setattr(Image.Image, "tobytes", meeting(Image.Image.tobytes, 4))
    (batch,) = reader(path, {"a": ImageFeature((24, 40, 3))}, 64, threads=4)
    assert (batch["a"] == RGB).all()


def test_a_written_batch_is_spread_over_the_threads(tmp_path, monkeypatch):
    images, features = np.stack([RGB + n for n in range(64)]), {"a": ImageFeature()}
    monkeypatch.setattr(Image.Image, "save", meeting(Image.Image.save, 3))
    with tfrio.TFRecordWriter(tmp_path / "a", features=features, threads=3) as writer:
        writer.write_batch({"a": images})
    assert_same(next(tfrio.read_batches(tmp_path / "a", features, 64))["a"], images)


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


@pytest.mark.parametrize("name", [name for name in BROKEN if "cut" in name or name == "text"])
def test_the_readers_in_order_skip_a_broken_image_as_damage(tmp_path, name):
    path = write(tmp_path / "a", [JPEG, BROKEN[name][0], JPEG, JPEG, BROKEN[name][0]])
    features = {"a": ImageFeature((8, 8, 3), fit="crop"), "id": tfrio.FixedLenFeature([], "int64")}
    for read_all, size in [(tfrio.read_examples, ()), (tfrio.read_batches, (2,))]:
        damage = []
        results = list(read_all(path, features, *size, on_damage=damage.append))
        assert np.hstack([result["id"] for result in results]).tolist() == [0, 2, 3]
        assert [each.path for each in damage] == [str(path)] * 2
        assert "record 4: feature 'a'" in damage[1].reason


def test_an_image_that_only_misfits_the_spec_is_no_damage(tmp_path):
    path = write(tmp_path / "a", [JPEG])
    with pytest.raises(tfrio.ParseError, match="give the spec a fit"):
        list(tfrio.read_batches(path, {"a": ImageFeature((8, 8, 3))}, 2, on_damage=print))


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
            with pytest.raises(tfrio.ParseError, match="record 1.*limit of 67108864 pixels"):
                read_batch([JPEG, data], (8, 8, 3), fit="crop")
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


@pytest.mark.parametrize(
    "pixels", [RGB, NOISE, NOISE[..., :2], GREY[..., None], DEEP[..., :1], DEEP]
)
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


def test_arrays_are_written_as_jpeg_of_the_specs_quality():
    for quality in (30, 95):
        spec = ImageFeature(format="jpeg", quality=quality)
        assert stored(RGB, spec) == tfrio.image.encode(RGB, "jpeg", quality=quality)
    assert len(stored(RGB, spec._replace(quality=30))) < len(stored(RGB, spec)) / 1.5


def test_floats_are_stored_as_the_four_channels_of_a_png():
    floats = np.array([[1.5, -0.0, np.inf], [np.nan, 1e-40, 1500.25]], np.float32)[..., None]
    data = stored(floats, ImageFeature((2, 3, 1), "float32"))
    assert_same(read(data, (2, 3, 4)), floats.view(np.uint8))
    assert read_batch([data] * 2, (2, 3, 1), "float32").tobytes() == floats.tobytes() * 2
    for other in (JPEG, FILES["PNG"]):
        with pytest.raises(tfrio.ParseError, match="as TFDS stores it"):
            read(other, (24, 40, 1), "float32")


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
    wrong = [
        {"fit": "pad"},
        {"fit": "crop"},
        {"format": "gif"},
        {"quality": 0},
        {"palette": "index"},
    ]
    for options in wrong:
        with pytest.raises(ValueError, match=f"{next(iter(options))}|'png' or 'jpeg'"):
            ImageFeature(**options)


def test_a_pickled_spec_keeps_its_options():
    spec = ImageFeature((5, 7, 1), fit="crop", format="jpeg", quality=80, palette="colors")
    copy = pickle.loads(pickle.dumps(spec))
    assert copy == eval(repr(spec)) == spec != spec._replace(fit="stretch")
    with pytest.raises(tfrio.ParseError, match="16-bit grey"):
        tfrio.parse_single_example(tfrio.encode_example({"a": png_of(DEEP[..., :1])}), {"a": copy})
