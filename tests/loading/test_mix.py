import collections
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfrio
from numbered import FEATURES, flat, flip, ids, offset_of, write_shards
from ranks import in_steps, on_ranks, resumed_steps, small_windows, stages  # noqa: F401
from support import require
from tfrio._index import Catalog
from tfrio._loader.shares import MOST_DRAWS, Shares
from web_server import WebServer

pytestmark = pytest.mark.usefixtures("small_windows")

weights = st.sampled_from([0, 1e-9, 0.1, 1 / 3, 1, 1, 2, 7.5, 100])
orders = st.sampled_from([{}, {"shuffle": True}, *({"shuffle_window": n} for n in (1, 9, 40, 999))])


@pytest.fixture(scope="module")
def wholes(tmp_path_factory):
    """Plain and compressed sources of the numbers below 400. Part n of a mix starts at 100 * n."""
    return [
        tfrio.Source(write_shards(tmp_path_factory.mktemp("mix"), [130, 270], kind), FEATURES)
        for kind in (False, True)
    ]


@given(
    st.lists(weights, min_size=1, max_size=20).filter(any),
    st.sampled_from([0, MOST_DRAWS - 500]),
    st.none() | st.integers(0, 2**64 - 1),
)
def test_every_source_has_its_share_at_every_draw(weights, first, key):
    shares, draws = Shares(weights, key), np.arange(first, first + 500)
    taken = np.zeros((len(weights), 500), int)
    for source, numbers, rows in shares.split(draws, np.arange(500)):
        taken[source, rows] += 1
        assert numbers.tolist() == shares.count(source, draws[rows]).tolist()
        assert (np.diff(numbers) == 1).all()
    assert (taken.sum(axis=0) == 1).all()
    due = np.outer(weights, np.arange(1, 501)) / sum(weights)
    bound = math.ceil(math.log2(len(weights))) * (1 if key is None else 2.5)
    assert np.abs(taken.cumsum(axis=1) - due).max() <= bound + 1e-9


@pytest.mark.slow
@settings(max_examples=100)
@given(
    st.lists(st.tuples(st.integers(1, 60), weights, st.booleans()), min_size=1, max_size=4).filter(
        lambda parts: any(weight for _, weight, _ in parts)
    ),
    st.none() | st.integers(1, 150),
    orders,
    st.lists(stages, min_size=2, max_size=2),
)
def test_exact_across_ranks_epochs_and_resumes(wholes, parts, length, order, epochs):
    sources = [wholes[kind][100 * n : 100 * n + count] for n, (count, _, kind) in enumerate(parts)]
    fractions = np.array([weight for _, weight, _ in parts]) / sum(part[1] for part in parts)
    mix = tfrio.Mix(sources, fractions, length=length)
    assert len(mix) == (length or sum(map(len, sources)))
    seen = [np.zeros(len(source), int) for source in sources]
    for epoch, stops in enumerate(epochs):
        for step in resumed_steps(mix, stops, epoch, threads=1, **order):
            for number in step:
                seen[number // 100][number % 100] += 1
            assert all(np.ptp(times) <= 1 for times in seen)
            counts = np.array([times.sum() for times in seen])
            assert np.abs(counts - fractions * counts.sum()).max() <= len(sources)
        assert counts.sum() == (epoch + 1) * len(mix)


def test_without_a_window_ranks_and_batch_size_leave_the_order_alone(wholes):
    mix = tfrio.Mix([wholes[0][:30], wholes[0][100:107]], [2, 1], length=90)
    order = flat(in_steps(on_ranks(mix, 90, 1, shuffle=True)))
    stops = [(4, 3, 2, {"even": False}), (5, 1, 3, {"even": False})]
    assert flat(resumed_steps(mix, stops, shuffle=True)) == order
    small = [number for number in order if number >= 100]
    assert small[:7] != small[7:14]


def test_unshuffled_sources_come_in_order(wholes):
    mix = tfrio.Mix([wholes[0][:5], wholes[1][100:102]], [1, 1], length=6)
    epochs = [flat(in_steps(on_ranks(mix, 4, 1, epoch=epoch))) for epoch in range(2)]
    assert epochs == [[0, 100, 1, 101, 2, 100], [3, 101, 4, 100, 0, 101]]


@pytest.mark.parametrize("order", [{}, {"shuffle": True}, {"shuffle_window": 20}])
@pytest.mark.parametrize("transform", [None, lambda example, rng: example])
def test_the_key_names_each_source_also_beside_damage(tmp_path, order, transform):
    (path,) = write_shards(tmp_path, [60])
    flip(path, offset_of(33) + 14)
    source, damage = tfrio.Source(path, FEATURES), []
    mix = tfrio.Mix([source[:20], source[20:40], source[40:]], [1, 1, 1], key="from")
    options = {"transform": transform, "on_damage": damage.append, **order}
    batches = list(tfrio.Loader(mix, batch_size=7, **options))
    assert sorted(flat(ids(batches))) == [n for n in range(60) if n != 33] and len(damage) == 1
    for batch in batches:
        assert batch["from"].dtype == np.int64
        assert batch["from"].tolist() == (batch["id"] // 20).tolist()


@pytest.mark.parametrize("order", [{}, {"shuffle": True}, {"shuffle_window": 30}])
def test_plain_compressed_and_remote_together(tmp_path, wholes, order):
    require("aiohttp")
    (path,) = write_shards(tmp_path, [250])
    with WebServer(tmp_path) as server:
        remote = tfrio.Source(f"{server.url}/{path.name}", FEATURES)
        mix = tfrio.Mix([wholes[0][:50], wholes[1][100:150], remote[200:]], [1, 1, 1])
        seen = flat(in_steps(on_ranks(mix, 8, 2, **order)))
    assert sorted(seen) == [*range(50), *range(100, 150), *range(200, 250)]


def test_a_small_source_that_repeats_is_fetched_once(tmp_path, wholes):
    require("aiohttp")
    (path,) = write_shards(tmp_path, [10])
    with WebServer(tmp_path) as server:
        mix = tfrio.Mix(
            [tfrio.Source(f"{server.url}/{path.name}", FEATURES), wholes[0][100:]], [1, 1]
        )
        server.clear_log()
        seen = flat(ids(tfrio.Loader(mix, batch_size=10, shuffle_window=50)))
        assert server.sent == path.stat().st_size
    assert {collections.Counter(seen)[number] for number in range(10)} == {15, 16}


def test_a_transform_joins_unequal_schemas_and_each_draw_has_its_own_randomness(tmp_path, wholes):
    other = tfrio.Source(write_shards(tmp_path, [2]), {"text": tfrio.FixedLenFeature([], "string")})
    mix = tfrio.Mix([wholes[0][:2], other], [1, 1], length=40, key="from")
    with pytest.raises(ValueError, match="sources 0 and 1 .* different schemas"):
        tfrio.Loader(mix, batch_size=4)

    def alike(example, rng):
        size = len(example["text"]) if example["from"] else example["id"]
        return size, rng.random()

    ((sizes, noise),) = tfrio.Loader(mix, batch_size=40, transform=alike)
    assert sizes.tolist() == [0, 0, 1, 1] * 10 and len(set(noise)) == 40


def test_a_state_belongs_to_its_mix(wholes):
    a, b = wholes[0][:50], wholes[0][50:]

    def loader(*arguments, **options):
        return tfrio.Loader(tfrio.Mix(*arguments, **options), batch_size=4, shuffle=True)

    state = loader([a, b], [1, 3]).state_dict()
    assert state["version"] == 3 and loader([a, b], [0.25, 0.75]).state_dict() == state
    for other in loader([a, b], [1, 2]), loader([b, a], [1, 3]), loader([a, b], [1, 3], length=9):
        with pytest.raises(ValueError, match="other data"):
            other.load_state_dict(state)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"weights": [1]}, "expected 2 weights"),
        ({"weights": [1, -1]}, "not negative"),
        ({"weights": [1, math.nan]}, "finite"),
        ({"weights": [1, math.inf]}, "finite"),
        ({"weights": [0, 0]}, "all 0"),
        ({"weights": [1, "2"]}, "numbers"),
        ({"weights": {0: 1, 1: 2}}, "must be a list"),
        ({"sources": []}, "at least one"),
        ({"sources": ["a", "b"]}, "must be a Source"),
        ({"length": 0}, "length"),
        ({"key": 1}, "key"),
        ({"key": "id"}, "name of a feature"),
    ],
)
def test_wrong_arguments_are_named(wholes, wrong, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tfrio.Loader(tfrio.Mix(**{"sources": wholes, "weights": [1, 1]} | wrong), batch_size=1)


def test_an_empty_source_and_a_buffer_are_refused(wholes):
    with pytest.raises(ValueError, match="source 1 is empty"):
        tfrio.Mix([wholes[0], wholes[0][:0]], [1, 1])
    with pytest.raises(ValueError, match="use shuffle_window"):
        tfrio.Loader(tfrio.Mix(wholes, [1, 1]), batch_size=1, shuffle_buffer=9)


@pytest.mark.parametrize("order", [{}, {"shuffle": True}, {"shuffle_window": 64}])
@pytest.mark.parametrize(("size", "ranks"), [(2, 4), (1, 8), (1, 16)])
def test_every_rank_meets_every_source(wholes, order, size, ranks):
    mix = tfrio.Mix([wholes[0]] * 8, [1] * 8, key="from")
    for loader in on_ranks(mix, size, ranks, threads=1, **order)[::3]:
        counts = np.bincount(np.concatenate([batch["from"] for batch in loader]), minlength=8)
        assert counts.min() > counts.mean() / 3


def test_a_change_of_weights_or_length_says_what_to_do(wholes):
    state = tfrio.Loader(tfrio.Mix(wholes, [1, 3]), batch_size=4).state_dict()
    for mix in tfrio.Mix(wholes, [1, 2]), tfrio.Mix(wholes, [1, 3], length=9):
        with pytest.raises(ValueError, match="weights or length changed.*repeat.*another seed"):
            tfrio.Loader(mix, batch_size=4).load_state_dict(state)


@pytest.mark.parametrize("order", [{}, {"shuffle_window": 20}])
@pytest.mark.parametrize("transform", [None, lambda example, rng: example])
def test_each_source_keeps_its_own_limits(tmp_path, wholes, order, transform):
    def read(**settings):
        mix = tfrio.Mix([tfrio.Source(path, FEATURES, **settings), wholes[0][100:110]], [1, 1])
        return sorted(flat(ids(tfrio.Loader(mix, batch_size=4, transform=transform, **order))))

    (path,) = write_shards(tmp_path, [10])
    tfrio.build_index(path)
    with pytest.raises(tfrio.DataLossError, match="max_record_size"):
        read(max_record_size=offset_of(1) - 16)
    flip(path, offset_of(5) - 1)
    assert read(check_crc=False) == [*range(10), *range(100, 110)]
    with pytest.raises(tfrio.DataLossError):
        read()


def test_windows_of_unlike_shapes_are_refused(tmp_path):
    features = {"ragged": tfrio.RaggedFeature("int64")}
    source = tfrio.Source(write_shards(tmp_path, [9]), features)
    for others in [tfrio.windows(source, {"ragged": range(3)}), tfrio.pack(source, "ragged", 2)]:
        mix = tfrio.Mix([tfrio.windows(source, {"ragged": range(2)}), others], [1, 1])
        with pytest.raises(ValueError, match="different schemas"):
            tfrio.Loader(mix, batch_size=2)


def test_the_work_for_a_first_batch_does_not_grow_with_the_ranks(wholes, monkeypatch):
    def counted(ranks):
        lengths, count = [], Shares.count
        with monkeypatch.context() as patch:
            patch.setattr(Shares, "count", lambda *all: lengths.append(len(all[2])) or count(*all))
            mix = tfrio.Mix([wholes[0]] * 4, [1] * 4, length=20 * ranks)
            options = {"rank": 1, "world_size": ranks, "shuffle_window": 40, "threads": 1}
            next(iter(tfrio.Loader(mix, batch_size=4, **options)))
        return sum(lengths)

    assert counted(64) < 2 * counted(4)


def test_slices_of_one_source_share_its_shards(wholes, monkeypatch):
    calls, shards = [], Catalog.shards
    monkeypatch.setattr(Catalog, "shards", lambda self: calls.append(0) or shards(self))
    mix = tfrio.Mix([wholes[0][start::50] for start in range(50)], [1] * 50)
    loader = tfrio.Loader(mix, batch_size=100, shuffle=True, on_damage=print)
    assert sorted(flat(ids(loader))) == list(range(400)) and len(calls) == 1


def test_the_repr_shows_the_shares(wholes):
    shown = repr(tfrio.Mix([wholes[0]] * 6, [5, 1, 1, 1, 1, 1], length=9))
    assert shown.startswith(f"<tfrio.Mix of 9 records an epoch: 50% {wholes[0]!r}, 10% ")
    assert shown.endswith(", and 2 more>")
