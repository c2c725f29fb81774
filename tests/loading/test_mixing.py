"""How well the orders mix, and what that costs in memory."""

import itertools

import numpy as np

import tfrio
from numbered import FEATURES, flat, ids, write_shards
from ranks import on_ranks
from support import require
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
