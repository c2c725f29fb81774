"""Large records, which a Source copies from the file's mapping once it has been read enough."""

import os
import random

import pytest

import tfrio
from numbered import flip

FEATURES = {"image": tfrio.FixedLenFeature([], "string")}
IMAGES = [random.Random(i).randbytes(150_000 + i) for i in range(8)]
ORDER = [5, 0, 7, 2, 4, 1, 6, 3]


@pytest.fixture
def path(tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "a") as writer:
        writer.write_batch({"image": IMAGES})
    return tmp_path / "a"


@pytest.fixture
def source(path):
    source = tfrio.Source(path, FEATURES)
    for _ in range(6):
        assert list(source.batch(ORDER)["image"]) == [IMAGES[i] for i in ORDER]
    return source


@pytest.mark.parametrize("bytes_lost", [1, 500_000])
def test_a_file_that_shrinks_is_an_error(path, source, bytes_lost):
    os.truncate(path, path.stat().st_size - bytes_lost)
    with pytest.raises(tfrio.DataLossError, match="shrank"):
        source.batch(ORDER)


def test_a_file_that_is_rewritten_with_sound_records_is_an_error(path, source, tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "b") as writer:
        writer.write_batch({"image": [image[::-1] for image in IMAGES]})
    with open(path, "r+b") as file:
        file.write((tmp_path / "b").read_bytes())
    with pytest.raises(tfrio.DataLossError, match="replaced or written to"):
        source.batch(ORDER)


@pytest.mark.parametrize("features", [FEATURES, None])
@pytest.mark.parametrize("order", [{}, {"shuffle": True}])
def test_a_large_batch_is_read_in_parts_and_fails_at_its_first_damage(tmp_path, features, order):
    def read(**options):
        for batch in tfrio.Loader(path, features, 40, threads=4, **order, **options):
            yield from batch["image"] if features else map(image_of, batch)

    def image_of(payload):
        return tfrio.decode_example(payload)["image"][0]

    with tfrio.TFRecordWriter(path := tmp_path / "a") as writer:
        writer.write_batch({"image": IMAGES * 10})
    assert sorted(read()) == sorted(IMAGES * 10)
    flip(path, path.stat().st_size - 200_000)
    with pytest.raises(tfrio.DataLossError) as caught:
        list(read())
    assert caught.value.record == 78
    assert len(list(read(on_damage=lambda _: None))) == 79
