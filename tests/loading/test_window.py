import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tfrio
from numbered import FEATURES, flat, flip, ids, offset_of, write_shards
from ranks import in_steps, on_ranks, resumed_steps, small_windows, stages  # noqa: F401
from support import require, run_python
from tfrio._loader import Place
from tfrio._loader.window import Blocks, Lane
from web_server import WebServer, one_in

pytestmark = pytest.mark.usefixtures("small_windows")

shard_sizes = st.lists(st.integers(0, 90), min_size=1, max_size=4)
windows = st.integers(1, 8) | st.integers(9, 400)
keys = st.integers(0, 2**64 - 1)


@settings(max_examples=300)
@given(st.integers(1, 3000), st.integers(1, 40) | st.integers(41, 3000), keys, st.data())
def test_a_lane_is_a_permutation_that_stays_within_its_window(count, window, key, data):
    places = range(7, 7 + count)
    lane = Lane(places, window, key, mixes_ends=data.draw(st.booleans()))
    mixed = lane.mixed(places).tolist()
    assert sorted(mixed) == list(places)
    for turn in data.draw(st.lists(st.integers(0, count - 1), max_size=20)):
        reach = lane.reach(places[turn : turn + 1])
        assert mixed[turn] in reach and len(reach) <= window


@given(st.integers(1, 300), st.integers(1, 40), keys, st.data())
def test_blocks_line_up_every_record_once(count, length, key, data):
    sizes = np.random.default_rng(key).choice([1, 1, 1, 50], count)
    bytes_before = data.draw(st.sampled_from([None, np.append(0, sizes.cumsum()).take]))
    blocks = Blocks(count, length, key, bytes_before)
    line = blocks.numbers(np.arange(count)).tolist()
    assert sorted(line) == list(range(count))
    a, b, c, d = sorted(data.draw(st.lists(st.integers(0, count - 1), min_size=4, max_size=4)))
    longest = data.draw(st.integers(1, 50))
    first, covering = blocks.covering(range(b, c + 1), range(a, d + 1), longest)
    found = flat(covering)
    assert all(0 < len(run) <= longest for run in covering)
    assert b < first + len(covering[0]) and first + len(found) - len(covering[-1]) <= c
    assert found == line[first : first + len(found)]
    assert max(a, b - length + 1) <= first <= b and c < first + len(found) <= min(d + 1, c + length)


@pytest.mark.slow
@given(shard_sizes, st.booleans(), windows, st.integers(2, 7), st.integers(1, 5), st.data())
def test_once_each_in_step_and_resumed_alike(counts, compressed, window, size, ranks, data):
    total = sum(counts)
    assume(total >= ranks)
    with tempfile.TemporaryDirectory() as folder:
        paths = write_shards(Path(folder), counts, compressed)
        options = {"features": FEATURES, "shuffle_window": window, "epoch": 2}
        loaders = on_ranks(paths, size, ranks, threads=1, **options)
        epochs = [ids(loader) for loader in loaders]
        assert sorted(flat(flat(epochs))) == list(range(total))
        assert [len(epoch) for epoch in epochs] == [len(loaders[0])] * ranks

        stop = data.draw(st.integers(1, len(epochs[0])))
        loaders[0].set_epoch(2)
        in_steps(loaders[:1], stop)
        resumed = on_ranks(paths, size, ranks, loaders[0].state_dict(), threads=3, **options)
        assert [ids(loader) for loader in resumed] == [epoch[stop:] for epoch in epochs]


@pytest.mark.slow
@settings(max_examples=100)
@given(shard_sizes, st.booleans(), windows, stages, st.booleans())
def test_resuming_again_and_again_on_other_ranks(counts, compressed, window, stages, is_large):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        if is_large:
            # Ranks whose shares are shorter than a large window have one lane in common.
            patch.setattr("tfrio._loader.sizing._DEFAULT_WINDOW_BYTES", 0)
        source = tfrio.Source(write_shards(Path(folder), counts, compressed), FEATURES)
        steps = resumed_steps(source, stages, shuffle_window=window, threads=1)
        assert sorted(flat(steps)) == list(range(sum(counts)))


def test_the_state_grows_only_when_the_steps_change(tmp_path):
    source = tfrio.Source(write_shards(tmp_path, [2000]), FEATURES)

    def state_after(shapes):
        state = None
        for size, ranks in shapes:
            loader = on_ranks(source, size, ranks, state, shuffle_window=100, threads=1)[0]
            next(iter(loader))
            state = loader.state_dict()
        return state

    assert state_after([(4, 2)] * 30)["stages"] == "4x2e30"
    assert len(json.dumps(state_after([(4, 2), (3, 3)] * 25))) < 600


@pytest.mark.parametrize("workers", [2, 3])
def test_workers_change_nothing(tmp_path, workers):
    paths = write_shards(tmp_path, [300, 211], compressed=True)
    for loader in on_ranks(paths, 4, 2, features=FEATURES, shuffle_window=70):
        whole, epochs = ids(loader), loader._epochs
        for worker in range(workers):
            plan = replace(loader._config, worker=worker, workers=workers, stated_threads=1)
            results = list(epochs.batches(plan, Place(0)))
            assert ids(batch for batch, _ in results) == whole[worker::workers]
            place = epochs.restore(plan, epochs.save(plan, results[4][1]))
            rest = ids(batch for batch, _ in epochs.batches(plan, place))
            assert rest == whole[worker::workers][5:]


@pytest.mark.parametrize("index", [slice(10, 150), slice(None, None, -3), [170, 3, 3, 90, 4, 199]])
def test_a_subset(tmp_path, index):
    source = tfrio.Source(write_shards(tmp_path, [120, 80], compressed=True), FEATURES)[index]
    steps = resumed_steps(source, [(1, 3, 1, {"even": False})], shuffle_window=4)
    assert sorted(flat(steps)) == sorted(np.arange(200)[index])


def test_shuffling_compressed_files_uses_a_window_that_the_state_names(tmp_path):
    loader = tfrio.Loader(write_shards(tmp_path, [50], compressed=True), FEATURES, 7, shuffle=True)
    order = flat(ids(loader))
    assert order != sorted(order) == list(range(50))
    assert loader.state_dict()["shuffle_window"] == (256 << 20) // (offset_of(50) // 50)


def test_the_default_window_of_a_subset_allows_for_the_records_between(tmp_path):
    source = tfrio.Source(write_shards(tmp_path, [1000], compressed=True), FEATURES)
    whole, run, sparse, masked = (
        tfrio.Loader(data, batch_size=7, shuffle=True).state_dict()["shuffle_window"]
        for data in (source, source[100:], source[::-5], source[np.arange(1000) % 5 == 0])
    )
    assert run == whole and sparse == masked == whole // 5


def test_a_state_is_refused_where_it_would_mean_something_else(tmp_path):
    options = {"paths": write_shards(tmp_path, [30]), "features": FEATURES, "batch_size": 2}
    loader = tfrio.Loader(**options, shuffle_window=8)
    next(iter(loader))
    state, exact = loader.state_dict(), tfrio.Loader(**options, shuffle=True)
    assert state["version"] == exact.state_dict()["version"] == 3
    for reader, saved in [
        (exact, state),
        (loader, exact.state_dict()),
        (tfrio.Loader(**options, shuffle_window=9), state),
    ]:
        with pytest.raises(ValueError, match="shuffle_window"):
            reader.load_state_dict(saved)
    loader.load_state_dict(state | {"records": 4})
    with pytest.raises(ValueError, match="stages come to 2 records"):
        list(loader)
    with pytest.raises(ValueError, match="not both"):
        tfrio.Loader(**options, shuffle_window=8, shuffle_buffer=8)


@pytest.mark.parametrize("as_source", [False, True])
def test_a_damaged_record_shortens_one_batch(tmp_path, as_source):
    paths = write_shards(tmp_path, [40, 20])
    flip(paths[0], offset_of(17) + 14)
    damage = []
    data, options = (
        (tfrio.Source(paths, FEATURES), {}) if as_source else (paths, {"features": FEATURES})
    )
    loaders = on_ranks(data, 4, 2, shuffle_window=10, on_damage=damage.append, **options)
    epochs = [ids(loader) for loader in loaders]
    assert sorted(flat(flat(epochs))) == [n for n in range(60) if n != 17]
    assert [len(epoch) for epoch in epochs] == [8, 8]
    assert [each[:3] for each in damage] == [(str(paths[0]), offset_of(17), offset_of(18))]


RECORDS, RECORD_SIZE = 48_000, 1000


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """48 MB, plain and as GZIP, with indexes. Compression saves little, which is quick."""
    folder = tmp_path_factory.mktemp("large")
    noise = np.random.default_rng(0).bytes(RECORDS * RECORD_SIZE)
    blobs = [noise[start : start + RECORD_SIZE] for start in range(0, len(noise), RECORD_SIZE)]
    for name, options in [
        ("plain", None),
        ("gzip", tfrio.TFRecordOptions("GZIP", compression_level=1)),
    ]:
        with tfrio.TFRecordWriter(folder / name, options) as writer:
            writer.write_batch({"id": np.arange(RECORDS), "blob": blobs})
        tfrio.build_index(folder / name)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain", "gzip"])
def test_a_rank_fetches_its_share_in_large_requests(large, name):
    require("aiohttp")
    window, size = 16_000, (large / name).stat().st_size
    with WebServer(large) as server:
        source = tfrio.Source(f"{server.url}/{name}", FEATURES)
        loader = on_ranks(source, 100, 4, shuffle_window=window)[2]
        server.clear_log()
        whole = ids(loader)
        assert size / 4 * 0.99 < server.sent < size / 4 * 1.25
        assert server.sent / len(server.requests) > 256 << 10
        local = on_ranks(large / name, 100, 4, features=FEATURES, shuffle_window=window)[2]
        assert ids(local) == whole


@pytest.mark.slow
def test_resuming_late_on_other_ranks_fetches_about_one_window(large):
    require("aiohttp")
    local = on_ranks(large / "plain", 100, 4, features=FEATURES, shuffle_window=4000)[0]
    in_steps([local], 100)
    with WebServer(large) as server:
        source = tfrio.Source(f"{server.url}/plain", FEATURES)
        for resumed in on_ranks(source, 32, 3, local.state_dict(), shuffle_window=4000):
            server.clear_log()
            next(iter(resumed))
            assert server.sent < 1.6 * 4000 * RECORD_SIZE


def test_an_epoch_outlasts_faulty_requests(large):
    require("aiohttp")
    with WebServer(large, fault=one_in(10)) as server:
        loader = tfrio.Loader(f"{server.url}/gzip", FEATURES, 500, shuffle_window=8000)
        assert sorted(flat(ids(loader))) == list(range(RECORDS))


def test_a_damaged_compressed_block_costs_only_its_records(large, tmp_path):
    shutil.copytree(large, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("plain*"))
    flip(tmp_path / "gzip", 20_000_000)
    options, damage = {"features": FEATURES, "shuffle_window": 8000}, []
    loaders = on_ranks(tmp_path / "gzip", 500, 2, on_damage=damage.append, **options)
    epochs = [ids(loader) for loader in loaders]
    lost = sorted(set(range(RECORDS)).difference(*flat(epochs)))
    assert lost == list(range(lost[0], lost[-1] + 1)) and len(damage) == len(lost) < 1100
    assert [len(epoch) for epoch in epochs] == [48, 48]
    with pytest.raises(tfrio.DataLossError):
        in_steps(on_ranks(tmp_path / "gzip", 500, 1, **options))


def test_a_few_records_left_in_many_lanes_are_fetched_alone(large):
    require("aiohttp")
    source = tfrio.Source(large / "plain", FEATURES)
    loader = tfrio.Loader(source, batch_size=2, world_size=24, shuffle_window=2000)
    in_steps([loader], len(loader) - 1)
    with WebServer(large) as server:
        resumed = tfrio.Loader(f"{server.url}/plain", FEATURES, 48, shuffle_window=2000)
        resumed.load_state_dict(loader.state_dict())
        server.clear_log()
        assert [len(batch) for batch in ids(resumed)] == [48]
        assert server.sent < 100 * RECORD_SIZE


@pytest.mark.slow
def test_memory_is_bounded_by_the_window(large):
    script = r"""
        import re, sys, tfrio
        def peak():
            with open("/proc/self/status") as lines:
                return int(re.search(r"VmHWM:\s+(\d+)", lines.read())[1]) << 10

        features = {"blob": tfrio.FixedLenFeature([], "string")}
        loader = tfrio.Loader([sys.argv[1]] * 6, features, 100, shuffle_window=20_000, threads=2)
        before = peak()
        print(sum(len(batch["blob"]) for batch in loader), peak() - before)
    """
    records, growth = map(int, run_python(script, large / "plain").split())
    assert records == 6 * RECORDS
    assert growth < 20_000 * RECORD_SIZE + 64e6
