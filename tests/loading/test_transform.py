import itertools
import pickle
import threading

import numpy as np
import pytest

import tfrio
from numbered import FEATURES, flat, flip, ids, offset_of, write_shards
from ranks import every_mode, on_ranks, small_windows  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_windows")


def noisy(example, rng):
    return {"id": example["id"], "noise": rng.random()}


def noise_by_record(batches):
    return {n: x for batch in batches for n, x in zip(batch["id"], batch["noise"], strict=True)}


@every_mode
def test_a_record_has_the_same_randomness_however_it_is_read(tmp_path, compressed, options):
    options = options | {"features": FEATURES, "transform": noisy}
    paths = write_shards(tmp_path, [23, 17], compressed)
    source = tfrio.Source(paths, FEATURES)
    expected = noise_by_record(tfrio.Loader(source, batch_size=40, transform=noisy, threads=1))
    assert len(set(expected.values())) == 40

    loaders = on_ranks(paths, 3, 2, threads=3, **options)
    first = flat(itertools.islice(loader, 2) for loader in loaders)
    rest = flat(on_ranks(paths, 3, 2, loaders[0].state_dict(), **options))
    assert noise_by_record(first + rest) == expected
    subset = noise_by_record(tfrio.Loader(source[::-3], batch_size=4, transform=noisy))
    assert subset.items() < expected.items()
    for change in ({"epoch": 1}, {"seed": 1}):
        other = noise_by_record(*on_ranks(paths, 5, 1, **options, **change))
        assert set(other.values()).isdisjoint(expected.values())


@every_mode
def test_it_leaves_the_order_alone(tmp_path, compressed, options):
    paths = write_shards(tmp_path, [50, 61], compressed)
    plain = tfrio.Loader(paths, FEATURES, 37, **options)
    assert ids(tfrio.Loader(paths, FEATURES, 37, transform=noisy, **options)) == ids(plain)


def test_the_generator_is_a_whole_one(tmp_path):
    def use(example, rng):
        assert isinstance(rng, np.random.Generator)
        copy = pickle.loads(pickle.dumps(rng))
        return [child.random() for child in [*rng.spawn(1), *rng.spawn(1), rng, copy]]

    (batch,) = tfrio.Loader(write_shards(tmp_path, [5]), FEATURES, 5, transform=use)
    assert (batch[:, 2] == batch[:, 3]).all() and len(set(batch.ravel())) == 15


def test_leaves_are_stacked_or_listed_and_no_schema_gives_whole_examples(tmp_path):
    def nest(example, rng):
        return {"pair": (example["id"], {"text": example["text"][0]}), "list": example["list"]}

    (batch,) = tfrio.Loader(write_shards(tmp_path, [3]), batch_size=3, transform=nest)
    numbers, inner = batch["pair"]
    assert numbers.tolist() == [[0], [1], [2]] and inner["text"].tolist() == [b"", b"x", b"xx"]
    assert [row.tolist() for row in batch["list"]] == [[], [1], [1, 1]]


def meeting(count):
    """Return a transform that fails unless `count` threads are in it at once."""
    together, calls = threading.Barrier(count, timeout=20), itertools.count()

    def meet(example, rng):
        if next(calls) < count:
            together.wait()
        return example

    return meet


def test_one_batch_is_spread_over_the_threads(tmp_path):
    paths = write_shards(tmp_path, [60])
    assert ids(tfrio.Loader(paths, FEATURES, 60, transform=meeting(3), threads=3)) == [
        list(range(60))
    ]


@pytest.mark.parametrize("prefetch", [0, 2])
def test_large_batches_do_not_pile_up(tmp_path, prefetch):
    calls = []
    options = {"transform": lambda example, rng: calls.append(0), "threads": 8}
    loader = tfrio.Loader(
        write_shards(tmp_path, [5000]), FEATURES, 512, prefetch=prefetch, **options
    )
    next(iter(loader))
    assert 512 <= len(calls) <= 512 + max(512 * prefetch, 8 * 16)


class Unusual(Exception):
    def __init__(self, first, second):
        super().__init__(first, second)


@every_mode
@pytest.mark.parametrize(
    ("error", "raised"),
    [(ValueError("no"), ValueError), (Unusual(1, 2), Unusual), (StopIteration(), RuntimeError)],
)
@pytest.mark.parametrize("threads", [1, 3])
def test_an_error_comes_in_order_and_says_where(
    tmp_path, compressed, options, error, raised, threads
):
    def fail(example, rng):
        if example["id"] == 27:
            raise type(error)(*error.args)
        return example

    paths, before = write_shards(tmp_path, [20, 20], compressed), set(threading.enumerate())
    whole, seen = ids(tfrio.Loader(paths, FEATURES, 4, **options)), []
    with pytest.raises(raised) as caught:
        for batch in tfrio.Loader(paths, FEATURES, 4, transform=fail, threads=threads, **options):
            seen += ids([batch])
    assert seen == list(itertools.takewhile(lambda batch: 27 not in batch, whole))
    said = [str(caught.value), *getattr(caught.value, "__notes__", ())]
    assert sum(f"{paths[1]}: record 7" in text for text in said) == 1
    assert set(threading.enumerate()) <= before


@every_mode
def test_a_record_that_does_not_fit_is_located(tmp_path, compressed, options):
    paths = write_shards(tmp_path, [0, 1], compressed)
    loader = tfrio.Loader(paths, {"absent": FEATURES["id"]}, 4, transform=noisy, **options)
    with pytest.raises(tfrio.ParseError) as caught:
        list(loader)
    assert (caught.value.path, caught.value.record) == (str(paths[1]), 0)


def test_damage_is_reported_to_the_caller_and_an_emptied_batch_still_comes(tmp_path):
    (path,) = write_shards(tmp_path, [3])
    flip(path, offset_of(1) + 14)
    reporters = []
    options = {
        "transform": noisy,
        "on_damage": lambda _: reporters.append(threading.current_thread()),
    }
    assert ids(tfrio.Loader(path, FEATURES, 1, threads=3, **options)) == [[0], [], [2]]
    assert reporters == [threading.current_thread()]


def test_the_generators_seed_does_what_a_seed_sequence_does(tmp_path):
    def use(example, rng):
        seed = rng.bit_generator.seed_seq
        copy = pickle.loads(pickle.dumps(seed))
        assert seed.generate_state(16).tolist() == copy.generate_state(16).tolist()
        assert np.random.default_rng(copy).random() == rng.random()
        return np.random.Generator(np.random.MT19937(seed)).random(), str(seed.entropy)

    ((noise, entropy),) = tfrio.Loader(write_shards(tmp_path, [5]), FEATURES, 5, transform=use)
    assert len(set(noise)) == len(set(entropy)) == 5


@pytest.mark.parametrize("dropped", [{0}, {1}, {0, 1, 2}, {3, 4, 5}])
def test_none_drops_a_record(tmp_path, dropped):
    def keep(example, rng):
        return None if int(example["id"]) in dropped else example

    batches = ids(tfrio.Loader(write_shards(tmp_path, [6]), FEATURES, 3, transform=keep))
    assert batches == [[n for n in batch if n not in dropped] for batch in ([0, 1, 2], [3, 4, 5])]


@pytest.mark.parametrize(
    "change",
    [
        lambda example: example,
        lambda example: {"ragged": example["ragged"].tolist()},
        lambda example: {"ragged": example["ragged"][:9], "id": example["id"]},
    ],
)
@pytest.mark.parametrize("order", [[1, 4, 7], [0, 1, 2], [0, 3], [5]])
def test_a_ragged_feature_stays_ragged(tmp_path, change, order):
    features = FEATURES | {"ragged": tfrio.RaggedFeature("int64")}
    source = tfrio.Source(write_shards(tmp_path, [8]), features)[order]

    def transform(example, rng):
        return {"inputs": change(example)}, {"other": example["ragged"][:0], "ragged": 1}

    ((inputs, others),) = tfrio.Loader(source, batch_size=3, transform=transform)
    found, expected = inputs["inputs"]["ragged"], source.batch(range(len(order)))["ragged"]
    assert found.to_list() == expected.to_list()
    assert found.row_splits.dtype == expected.row_splits.dtype
    assert {type(value) for value in others.values()} == {np.ndarray}


def test_large_records_are_read_no_further_ahead_on_more_threads(tmp_path):
    def inflate(example, rng):
        calls.append(0)
        return {"id": example["id"], "large": np.empty(40 << 20, np.uint8)}

    calls = []
    loader = tfrio.Loader(write_shards(tmp_path, [30]), FEATURES, 1, transform=inflate, threads=12)
    assert len(ids(itertools.islice(loader, 3))) == 3
    assert len(calls) <= 3 + loader.prefetch


@every_mode
@pytest.mark.parametrize("transform", [None, noisy])
def test_a_batch_transform_has_the_same_randomness_after_a_resume(
    tmp_path, compressed, options, transform
):
    def finish(batch, rng):
        return tuple(batch["id"].tolist()), rng.random()

    paths = write_shards(tmp_path, [23, 17], compressed)
    options = options | {"features": FEATURES, "transform": transform}
    plain = [ids(loader) for loader in on_ranks(paths, 4, 2, **options)]
    options["batch_transform"] = finish
    first = [list(loader) for loader in on_ranks(paths, 4, 2, threads=1, **options)]
    assert [[list(numbers) for numbers, _ in steps] for steps in first] == plain
    second = [list(loader) for loader in on_ranks(paths, 4, 2, epoch=1, **options)]
    assert len({noise for _, noise in flat(first + second)}) == 20

    loader, _ = on_ranks(paths, 4, 2, **options)
    list(itertools.islice(loader, 2))
    resumed = on_ranks(paths, 4, 2, loader.state_dict(), threads=3, **options)
    assert list(map(list, resumed)) == [steps[2:] for steps in first]


def test_batch_transforms_run_on_the_threads_and_fail_in_their_turn(tmp_path):
    def finish(batch, rng):
        if 30 in batch["id"]:
            raise KeyError("no")
        return meet(batch, rng)

    meet, seen = meeting(3), []
    loader = tfrio.Loader(
        write_shards(tmp_path, [60]), FEATURES, 5, batch_transform=finish, threads=3
    )
    with pytest.raises(KeyError):
        seen.extend(loader)
    assert flat(ids(seen)) == list(range(30))


def test_an_example_is_what_the_source_gives(tmp_path):
    def describe(example, rng):
        return repr([(name, type(value), value) for name, value in example.items()])

    features = FEATURES | {
        "text": tfrio.FixedLenFeature([], "string"),
        "texts": tfrio.FixedLenFeature([1], "string", [b""]),
        "grid": tfrio.FixedLenFeature([2, 2], "float32", np.eye(2)),
    }
    source = tfrio.Source(write_shards(tmp_path, [9]), features)
    (batch,) = tfrio.Loader(source, batch_size=9, transform=describe)
    assert batch.tolist() == [describe(example, None) for example in source]
