import numpy as np
import pytest

import tfrio
from numbered import FEATURES, flat, flip, ids, offset_of, write_shards
from support import frame, require


def read_on_ranks(loaders):
    epochs = [ids(loader) for loader in loaders]
    assert {len(epoch) for epoch in epochs} == {len(loaders[0])}
    return sorted(flat(flat(epochs)))


def on_two_ranks(paths, on_damage, **options):
    options |= {"world_size": 2, "on_damage": on_damage}
    return [tfrio.Loader(paths, FEATURES, 3, rank=rank, **options) for rank in range(2)]


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"shuffle_buffer": 4}])
@pytest.mark.parametrize("record", [0, 3, 15, 18])
@pytest.mark.parametrize("byte", [0, 9, 14], ids=["length", "checksum", "payload"])
def test_a_flip_costs_one_record_and_ranks_stay_in_step(tmp_path, options, record, byte):
    paths = write_shards(tmp_path, [19, 6])
    flip(paths[0], offset_of(record) + byte)
    damage = []
    seen = read_on_ranks(on_two_ranks(paths, damage.append, **options))
    assert seen == [number for number in range(25) if number != record]
    # With a buffer, each rank finds it as it counts. Otherwise the rank that owns the record does.
    reports = 2 if "shuffle_buffer" in options else 1
    lost = str(paths[0]), offset_of(record), offset_of(record + 1)
    assert [each[:3] for each in damage] == [lost] * reports
    with pytest.raises(tfrio.DataLossError):
        read_on_ranks(on_two_ranks(paths, None, **options))


def test_a_batch_that_loses_every_record_still_comes(tmp_path):
    (path,) = write_shards(tmp_path, [3])
    flip(path, offset_of(2) + 14)
    assert ids(tfrio.Loader(path, FEATURES, 1, on_damage=lambda _: None)) == [[0], [1], []]


@pytest.mark.parametrize("options", [{}, {"shuffle_buffer": 4}])
@pytest.mark.parametrize("cut_while_open", [False, True])
def test_a_cut_gzip_file_keeps_what_came_before(tmp_path, options, cut_while_open):
    paths = write_shards(tmp_path, [300, 20], compressed=True)
    damage = []
    loaders = on_two_ranks(paths, damage.append, **options)
    paths[0].write_bytes(paths[0].read_bytes()[:-500])
    if not cut_while_open:
        loaders = on_two_ranks(paths, damage.append, **options)
    sound = sorted(flat(ids(tfrio.read_batches(paths, FEATURES, 9, on_damage=lambda _: None))))
    assert 20 < len(sound) < 320
    assert read_on_ranks(loaders) == sound
    assert {each.path for each in damage} == {str(paths[0])}


IMAGES = FEATURES | {"image": tfrio.ImageFeature((4, 6, 3)), "mask": tfrio.ImageFeature((4, 6, 3))}
BROKEN = {2: "mask", 3: "image", 4: "image", 9: "image", 10: "mask", 11: "image"}
SOUND = [number for number in range(12) if number not in BROKEN]


@pytest.fixture
def images(tmp_path):
    """Return a file, and the start of the damage report for each of its broken images."""
    require("PIL")
    records, reports, path = [], [], tmp_path / "images"
    for number in range(12):
        image = tfrio.image.encode(np.full((4, 6, 3), number, np.uint8))
        example = {"id": number, "image": image, "mask": image}
        start = len(frame(*records))
        if number in BROKEN:
            example[BROKEN[number]] = image[:-30]
        records.append(tfrio.encode_example(example))
        if number in BROKEN:
            reports.append((str(path), start, len(frame(*records)), f"record {number}"))
    path.write_bytes(frame(*records))
    return path, reports


def heads(damage):
    return sorted((*each[:3], each.reason.partition(":")[0]) for each in damage)


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"shuffle_buffer": 4}])
@pytest.mark.parametrize("transform", [None, lambda example, rng: example])
def test_a_broken_image_is_damage_and_ranks_stay_in_step(images, options, transform):
    (path, reports), damage = images, []
    options = options | {"world_size": 2, "transform": transform}
    loaders = [
        tfrio.Loader(path, IMAGES, 3, rank=rank, on_damage=damage.append, **options)
        for rank in range(2)
    ]
    epochs = list(map(list, loaders))
    assert list(map(len, epochs)) == [2, 2]
    batches = list(filter(None, flat(epochs)))
    assert sorted(flat(ids(batches))) == SOUND
    assert all(batch["mask"][:, 0, 0, 0].tolist() == batch["id"].tolist() for batch in batches)
    assert heads(damage) == reports
    assert [each.reason.split("'")[1] for each in sorted(damage)] == list(BROKEN.values())
    with pytest.raises(tfrio.ParseError):
        list(tfrio.Loader(path, IMAGES, 3, rank=0, **options))


def test_an_image_that_a_transform_cannot_decode_is_damage(images):
    def decode(example, rng):
        return example | {name: tfrio.image.decode(example[name][0]) for name in ("image", "mask")}

    (path, reports), damage = images, []
    loader = tfrio.Loader(path, None, 4, transform=decode, on_damage=damage.append)
    assert flat(flat(ids(loader))) == SOUND and heads(damage) == reports
    with pytest.raises(tfrio.ParseError) as caught:
        list(tfrio.Loader(path, None, 4, transform=decode))
    assert (caught.value.path, caught.value.record) == (str(path), 2)


def test_the_key_of_a_mix_follows_the_images_that_are_left(images):
    source = tfrio.Source(images[0], IMAGES)
    mix = tfrio.Mix([source[:6], source[6:]], [1, 1], key="from")
    (batch,) = tfrio.Loader(mix, batch_size=12, on_damage=lambda _: None)
    assert sorted(batch["id"]) == SOUND and (batch["from"] == batch["id"] // 6).all()


def test_an_image_of_another_shape_is_no_damage(images):
    features = {"image": tfrio.ImageFeature((5, 6, 3))}
    with pytest.raises(tfrio.ParseError) as caught:
        list(tfrio.Loader(tfrio.Source(images[0], features)[5:], batch_size=3, on_damage=print))
    assert (caught.value.path, caught.value.record) == (str(images[0]), 5)
    assert caught.value.feature == "image" and str(caught.value).count("record") == 1


def test_the_readers_in_order_skip_broken_images_too(images):
    (path, reports), damage = images, []
    examples = tfrio.read_examples(path, IMAGES, on_damage=damage.append)
    assert [example["id"] for example in examples] == SOUND and heads(damage) == reports
    damage.clear()
    batches = tfrio.read_batches(path, IMAGES, 3, on_damage=damage.append)
    assert ids(batches) == [[0, 1], [5], [6, 7, 8]] and heads(damage) == reports
