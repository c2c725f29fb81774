"""A batch of small PNGs is decoded as one image, and must equal them decoded one by one."""

import zlib

import numpy as np
import pytest

import pictures
import tfrio
from pictures import COLOUR_TYPES, Image, chunk


def png(seed, channels=1, filters=None, change=lambda stream: stream, extra=b""):
    """Return a PNG of 4 x 5 pixels whose rows have random bytes, and by default every filter."""
    rows = np.random.default_rng(seed).integers(0, 256, (4, 1 + 5 * channels), np.uint8)
    rows[:, 0] = (seed + np.arange(4)) % 5 if filters is None else filters
    streams = [change(zlib.compress(rows.tobytes()))]
    return pictures.png(5, 4, 8, COLOUR_TYPES[channels], extra=extra, streams=streams)


def decode(strings, channels):
    records = [tfrio.encode_example({"image": data}) for data in strings]
    return tfrio.parse_example(records, {"image": tfrio.ImageFeature((4, 5, channels))})["image"]


def one_by_one(strings, channels):
    return np.stack([tfrio.image.decode(data, channels=channels) for data in strings])


@pytest.mark.parametrize("channels", COLOUR_TYPES)
def test_no_filter_reaches_into_the_image_above(channels, monkeypatch):
    strings = [png(seed, channels) for seed in range(10)]
    expected = one_by_one(strings, channels)
    monkeypatch.delattr(Image, "open")
    np.testing.assert_array_equal(decode(strings, channels), expected)


@pytest.mark.parametrize("other", [png(1, 3), png(1, extra=chunk(b"tEXt", b"a\0b"))], ids=range(2))
def test_another_form_is_decoded_apart(other):
    for strings in ([png(0), other], [other, png(0)]):
        for channels in (1, 3):
            np.testing.assert_array_equal(decode(strings, channels), one_by_one(strings, channels))


@pytest.mark.parametrize(
    "broken",
    [
        png(1, filters=9),
        png(1, change=lambda stream: stream[:-9]),
        png(1, change=lambda stream: zlib.compress(b"\0")),
        png(1)[:45],
        png(1)[:-16] + bytes(4) + png(1)[-12:],
        png(1)[:-1],
    ],
    ids=range(6),
)
def test_a_broken_one_is_named(broken):
    with pytest.raises(tfrio.ParseError, match="record 1"):
        decode([png(0), broken, png(2)], 1)
