"""Statistics, images, the page, and a Source's view in a notebook."""

import base64
import json
import math
import os
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import tfrio
import tfrio.image
from support import frame, main, require
from tfrio._survey.profile import Numbers

require("PIL")

HOSTILE = '</td><script>alert(1)</script><img src=x onerror="alert(2)"> $x$ &amp; ../\x1b'


def picture(height=4, width=6, format="jpeg", channels=3, dtype="uint8"):
    pixels = np.random.default_rng(0).integers(256, size=(height, width, channels))
    return tfrio.image.encode(pixels.astype(dtype), format)


def save(*rows):
    records = (row if isinstance(row, bytes) else tfrio.encode_example(row) for row in rows)
    Path("data").write_bytes(frame(*records))
    return "data"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    def run(*argv, status=0):
        assert main(list(argv)) == status
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return run


def lines(text):
    return {" ".join(line.split()) for line in text.splitlines()}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def thumbnails(self):
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        return [base64.b64decode(src.removeprefix("data:image/jpeg;base64,")) for src in sources]


def test_numbers_and_images_are_summed_up(run):
    path = save(
        {"id": 2**63 - 1, "x": [1.0, math.nan], "odd": math.nan, "photo": picture(4, 6)},
        {"id": -3, "x": [2.0, math.inf, 6.0], "photo": [picture(8, 6, "png"), b"text"]},
    )
    assert {
        "id -3 9223372036854775807 4.61169e+18 0",
        "odd - - - 1",
        "x 1 6 3 1 (and 1 infinite)",
        "photo JPEG (1), PNG (1), other (1) 4 to 8 6 3",
    } <= lines(run("inspect", path))
    features = json.loads(run("inspect", "--json", path))["features"]
    assert features["x"]["numbers"] == {"min": 1, "max": 6, "mean": 3, "nans": 1, "infinities": 1}
    assert features["photo"]["images"]["height"] == [4, 8]


def test_a_histogram_stands_for_all_of_sorted_values():
    numbers = Numbers()
    for label in np.repeat([0, 1, 3], [100, 300, 600]):
        numbers.add(np.full(100, label))
    counts = np.array(numbers.histogram())
    np.testing.assert_allclose(counts / counts.sum(), [0.1, 0.3, 0, 0.6], atol=0.04)
    assert numbers.summary()[:3] == (0, 3, 2.1)


def test_the_schema_decodes_images(run):
    def record(height, **more):
        context = {
            "same": picture(),
            "sized": picture(height, channels=1 if more else 3),
            "pair": [picture()] * 2,
            "depth": picture(format="png", channels=1, dtype="uint16"),
            "mixed": b"text" if more else picture(),
        }
        return tfrio.encode_sequence_example(context | more, {"frames": [picture()] * height})

    path, defined = save(record(2), record(3, rare=picture())), {}
    exec(run("inspect", "--schema", path), defined)
    assert defined["features"] == {
        "same": tfrio.ImageFeature([4, 6, 3]),
        "sized": tfrio.ImageFeature([None, 6, 3]),
        "pair": tfrio.ImageFeature([2, 4, 6, 3]),
        "depth": tfrio.ImageFeature([4, 6, 1], "uint16"),
        "rare": tfrio.ImageFeature([None, 4, 6, 3]),
        "mixed": tfrio.FixedLenFeature([], "string"),
    }
    examples = tfrio.read_examples(
        path, defined["features"], sequence_features=defined["sequence_features"]
    )
    assert [lists["frames"].shape for _, lists in examples] == [(2, 4, 6, 3), (3, 4, 6, 3)]


@pytest.mark.parametrize("way", ["page", "notebook"])
def test_keys_and_values_stay_text(run, way):
    row = {
        HOSTILE: picture(512, 256),
        f"{HOSTILE}2": HOSTILE,
        f"{HOSTILE}3": 1,
        "cut": picture()[:99],
    }
    os.rename(save(row, HOSTILE.encode()), path := "<b>data")
    if way == "page":
        run("inspect", path, "--html", "page.html")
    page = Page(
        Path("page.html").read_text() if way == "page" else tfrio.Source(path)._repr_html_()
    )
    assert {"script", "b"}.isdisjoint(tag for tag, _ in page.tags)
    assert not any("onerror" in attributes or "href" in attributes for _, attributes in page.tags)
    assert HOSTILE.replace("\x1b", r"\x1b") in page.texts
    assert list(map(tfrio.image.shape, page.thumbnails())) == [(128, 64, 3)]
    assert sum(tag == "svg" for tag, _ in page.tags) == 1


def test_a_notebook_shows_the_first_records_of_a_subset(run):
    source = tfrio.Source(save(*({"id": n} for n in range(500))))
    assert {"the first 100 records", "499", "400"} <= set(Page(source[::-1]._repr_html_()).texts)
    assert "the first 0 records" in source[:0]._repr_html_()


def test_the_page_replaces_no_records(run):
    before = Path(save({"id": 1})).read_bytes()
    run("inspect", "--html", "data", "data", status=2)
    assert Path("data").read_bytes() == before


def test_head_saves_files_under_names_of_its_own(run):
    jpeg, png = picture(), picture(format="png")
    path = save({"../up": [jpeg, png], "name": "../a.jpg", "raw": b"\0\1"}, {"id": 1}, png)
    assert "saved ../up as out/new/record-000-001.png" in lines(
        run("head", path, "--save", "out/new")
    )
    assert {str(file): file.read_bytes() for file in Path().rglob("*.*")} == {
        "out/new/record-000-000.jpg": jpeg,
        "out/new/record-000-001.png": png,
        "out/new/record-002-000.png": png,
    }
    saved = json.loads(run("head", path, "--save", "out", "-n", "1", "--json"))["saved"]
    assert saved[0] == {"feature": "../up", "path": "out/record-000-000.jpg"}


def test_verify_finds_every_broken_image(run):
    jpeg, png = picture(48, 48), picture(format="png")
    rows = [
        {"photo": b"<html>Not found</html>", "text": "words", "raw": b"\xff\xd8\xff\0"},
        {"photo": jpeg, "text": "words", "raw": bytes(4)},
        {"photo": [png, jpeg[:-300]], "raw": bytes(4)},
        tfrio.encode_sequence_example({"photo": b""}, {"frames": [png, png[:-20]]}),
    ]
    path = save(*rows)
    assert "no damage" in run("verify", path)
    report = json.loads(run("verify", "--images", "--json", path, status=1))
    assert (report["records"], report["images"]) == (4, 3)
    starts = [
        "record 0: feature 'photo': its",
        "record 2: feature 'photo': image 1: ",
        "record 3: feature 'frames': image 1: ",
        "record 3: feature 'photo': its 0",
    ]
    assert [
        one["reason"][: len(start)] for one, start in zip(report["damage"], starts, strict=True)
    ] == starts
    assert report["damage"][-1]["end"] == os.path.getsize(path)
    said = run("verify", "--images", save({"photo": jpeg}, png))
    assert said == "2 sound records in 1 file, 2 sound images, no damage\n"
