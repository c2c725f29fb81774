"""How well the orders mix, and what that costs in memory."""

import itertools
import weakref

import numpy as np
import pytest

import tfrio
from numbered import FEATURES, flat, ids, write_shards
from ranks import on_ranks
from support import require
from tfrio._index import Catalog
from tfrio._loader import sizing, tables
from web_server import WebServer


def test_a_batch_holds_records_from_all_over_and_seldom_neighbours(tmp_path):
    source = tfrio.Source(write_shards(tmp_path, [20_000]), FEATURES)
    orders = []
    for seed, epoch in [(0, 0), (0, 1), (1, 0)]:
        (loader,) = on_ranks(source, 100, 1, epoch=epoch, seed=seed, shuffle_window=2000)
        orders.append(np.array(ids(loader)))
        tenths = [len(set(batch // 2000)) for batch in orders[-1]]
        assert np.mean(tenths) > 8 and min(tenths) > 4
        assert (np.diff(np.sort(orders[-1])) == 1).mean() < 0.15
    assert all((a == b).mean() < 0.01 for a, b in itertools.combinations(orders, 2))


def test_small_compressed_data_is_fetched_once(tmp_path):
    require("aiohttp")
    (path,) = write_shards(tmp_path, [3000], compressed=True)
    with WebServer(tmp_path) as server:
        loader = tfrio.Loader(f"{server.url}/{path.name}", FEATURES, 50, shuffle_window=200)
        server.clear_log()
        assert sorted(flat(ids(loader))) == list(range(3000))
        assert len(server.requests) == 1


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    """100,000 records of about 40 bytes, which count up."""
    path = tmp_path_factory.mktemp("sorted") / "data"
    with tfrio.TFRecordWriter(path, tfrio.TFRecordOptions("GZIP", compression_level=1)) as writer:
        writer.write_batch({"id": np.arange(100_000)})
    return tfrio.Source(path, FEATURES)


def scale_down(monkeypatch, window_bytes):
    """Shrink every size, so that the default window has `window_bytes`."""
    factor = sizing._DEFAULT_WINDOW_BYTES // window_bytes
    for name, value in list(vars(sizing).items()):
        if name.endswith(("_BYTES", "_BLOCK")):
            monkeypatch.setattr(sizing, name, value // factor)
    monkeypatch.setattr(tables, "_MOST_BYTES_A_CHUNK", tables._MOST_BYTES_A_CHUNK // factor)


@pytest.mark.parametrize("is_small", [False, True])
@pytest.mark.parametrize(("ranks", "length"), [(1, None), (64, None), (1, 2000), (8, 2000)])
def test_data_that_fits_the_window_is_shuffled_exactly(
    numbers, monkeypatch, is_small, ranks, length
):
    if not is_small:
        scale_down(monkeypatch, 4 << 20)
    # The second source would not fit its share of the window by weight.
    for parts, weights in ([numbers], [1]), ([numbers[:50], numbers[50:]], [1, 1]):
        mix = tfrio.Mix(parts, weights, length=length)
        loader = tfrio.Loader(mix, batch_size=100, shuffle=True, rank=0, world_size=ranks)
        first = np.array(flat(ids(itertools.islice(loader, 2))))
        large = first[first >= 50]
        assert len(set(large // 1000)) > 50 and len(set(large // 100)) > 0.8 * len(large)


@pytest.mark.parametrize(("ranks", "length"), [(1, None), (2, None), (32, None), (1, 3000)])
def test_a_default_window_draws_on_150_places_at_a_time(numbers, monkeypatch, ranks, length):
    scale_down(monkeypatch, 1 << 20)
    data = numbers if length is None else tfrio.Mix([numbers], [1], length=length)
    loader = tfrio.Loader(data, batch_size=1500, shuffle=True, rank=ranks - 1, world_size=ranks)
    block = loader.state_dict()["shuffle_window"] // 200
    for batch in ids(loader)[:-1]:
        assert len({number // block for number in batch}) >= 150


def test_a_window_is_bounded_in_bytes_when_records_differ(tmp_path, monkeypatch):
    def load(self, start, stop):
        shards = real(self, start, stop)
        held[start] = np.diff(self.bytes_before(np.array([start, stop])))[0]
        weakref.finalize(shards[0], held.pop, start)
        peaks.append(sum(held.values()))
        return shards

    with tfrio.TFRecordWriter(tmp_path / "data", "GZIP") as writer:
        writer.write_batch({"id": np.arange(20_000)})
        writer.write_batch({"id": np.arange(20_000, 21_000), "content": [bytes(8000)] * 1000})
    scale_down(monkeypatch, 2 << 20)
    held, peaks, real = {}, [], Catalog.load
    monkeypatch.setattr(Catalog, "load", load)
    loader = tfrio.Loader(tmp_path / "data", FEATURES, 100, shuffle=True, threads=1)
    assert sorted(flat(ids(loader))) == list(range(21_000))
    assert 1 << 20 < max(peaks) < 3 << 20
