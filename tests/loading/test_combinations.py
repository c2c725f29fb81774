"""Features of the loader where they meet: storage, subsets, mixes, windows, damage, transforms."""

import gzip
import io
import itertools
import pickle
import random

import numpy as np
import pytest

import tfrio
from numbered import FEATURES, flat, ids, offset_of, payload, write_shards
from ranks import on_ranks, small_windows  # noqa: F401
from support import frame, require
from web_server import WebServer

pytestmark = pytest.mark.usefixtures("small_windows")


def with_draw(example, rng):
    return {**example, "draw": rng.integers(2**62)}


def column(epochs, name):
    """Return each rank's batches. Under a transform, one that lost all its records may be `{}`."""
    return [[batch[name].tolist() if batch else [] for batch in epoch] for epoch in epochs]


def content_of(numbers, damaged=None):
    data = bytearray(frame(*map(payload, numbers)))
    if damaged is not None:
        data[offset_of(damaged, numbers[0]) + 14] ^= 1
    return bytes(data)


def random_subset(rng, folder, counter, lost):
    """Return a Source over a few odd files, and its ids. Those of damaged records go in `lost`."""
    files, numbers = [], []
    for name in "abc"[: rng.randint(1, 3)]:
        own = list(itertools.islice(counter, rng.choice([0, 1, 5, 30])))
        damaged = rng.choice([None, rng.choice(own or [None])])
        lost.add(damaged)
        numbers += own
        data = rng.choice([bytes, gzip.compress])(content_of(own, damaged))
        (folder / name).write_bytes(data)
        files.append(rng.choice([folder / name, io.BytesIO(data)]))
    source = tfrio.Source(files, FEATURES, index=rng.choice([None, folder / "indexes"]))
    if not any(isinstance(file, io.BytesIO) for file in files):
        source = pickle.loads(pickle.dumps(source))
    mask = np.array([rng.random() < 0.6 for _ in numbers], bool)
    repeats = rng.choices(range(len(numbers)), k=len(numbers))
    index = rng.choice([np.s_[:], np.s_[2:], np.s_[::-2], np.s_[:0], mask, repeats])
    return source[index], np.array(numbers, int)[index].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_the_sound_records_come_alike_with_and_without_a_transform(tmp_path_factory, seed):
    rng, counter, lost = random.Random(seed), itertools.count(), set()
    sources, numbers = zip(
        *(random_subset(rng, tmp_path_factory.mktemp("data"), counter, lost) for _ in "ab"),
        strict=True,
    )
    is_mix = all(numbers) and rng.random() < 0.7
    data = tfrio.Mix(sources, [1, rng.choice([0.1, 2])], key="source") if is_mix else sources[0]
    options = rng.choice([{}, {"shuffle": True}, {"shuffle_window": rng.choice([1, 3, 20, 10**9])}])
    options |= {"even": False, "threads": 2, "on_damage": lambda damage: None, "epoch": 3}
    shape = rng.choice([1, 4, 40]), rng.randint(1, 3)
    plain = list(map(list, on_ranks(data, *shape, **options)))
    transformed = list(map(list, on_ranks(data, *shape, transform=with_draw, **options)))

    assert column(transformed, "id") == column(plain, "id")
    found = flat(flat(column(plain, "id")))
    draws = set(zip(found, flat(flat(column(transformed, "draw"))), strict=True))
    assert len({draw for _, draw in draws}) == len(draws)
    if is_mix:
        assert column(transformed, "source") == column(plain, "source")
        assert flat(flat(column(plain, "source"))) == [int(n in numbers[1]) for n in found]
        assert lost.isdisjoint(found)
    else:
        assert sorted(found) == sorted(n for n in numbers[0] if n not in lost)


@pytest.mark.parametrize("transform", [None, with_draw])
def test_damage_in_one_file_object_is_not_taken_for_anothers(transform):
    files = [io.BytesIO(content_of(range(4), damaged=0)), io.BytesIO(content_of(range(4, 8)))]
    mix = tfrio.Mix([tfrio.Source(file, FEATURES) for file in files], [1, 1], key="source")
    damage = []
    (batch,) = tfrio.Loader(mix, None, 8, transform=transform, on_damage=damage.append, threads=1)
    found = sorted(zip(batch["id"].tolist(), batch["source"].tolist(), strict=True))
    assert found == [(number, number // 4) for number in range(1, 8)]
    assert len(damage) == 1


def test_file_objects_each_have_their_own_index(tmp_path):
    paths = write_shards(tmp_path, [3, 5])
    files = [io.BytesIO(path.read_bytes()) for path in paths]
    source = tfrio.Source(files, FEATURES, index=list(map(tfrio.build_index, paths)))
    assert source.batch(range(8))["id"].tolist() == list(range(8))


def test_a_folder_keeps_no_index_of_a_file_object(tmp_path):
    assert len(tfrio.Source(io.BytesIO(content_of(range(3))), index=tmp_path)) == 3
    assert not list(tmp_path.iterdir())


def test_a_window_over_most_of_a_remote_file_makes_few_requests(tmp_path):
    require("aiohttp")
    (path,) = write_shards(tmp_path, [2000])
    mask = np.random.default_rng(0).random(2000) < 0.8
    with WebServer(tmp_path) as server:
        source = tfrio.Source(f"{server.url}/{path.name}", FEATURES)[mask]
        server.clear_log()
        loader = tfrio.Loader(source, batch_size=50, shuffle_window=4000)
        assert sorted(flat(ids(loader))) == np.flatnonzero(mask).tolist()
        assert len(server.requests) < 20
