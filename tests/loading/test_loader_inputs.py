"""What a Loader can be given, and what it does when that changes under it."""

import gc
import itertools
import os
import pickle
import threading

import numpy as np
import pytest

import tfrio
from numbered import FEATURES, flat, ids, payload, write_shards
from ranks import every_mode, in_steps, on_ranks, resumed_steps, small_windows  # noqa: F401
from support import run_python
from tfrio._read.items import Items

pytestmark = pytest.mark.usefixtures("small_windows")


@every_mode
def test_a_whole_source_is_read_as_its_files_are(tmp_path, compressed, options):
    paths = write_shards(tmp_path, [11, 0, 20], compressed)
    by_paths = tfrio.Loader(paths, FEATURES, 4, **options)
    by_source = tfrio.Loader(tfrio.Source(paths, FEATURES), batch_size=4, **options)
    whole = ids(by_paths)
    assert ids(pickle.loads(pickle.dumps(by_source))) == ids(by_source) == whole
    by_paths.set_epoch(0)
    next(iter(by_paths))
    by_source.load_state_dict(by_paths.state_dict())
    assert ids(by_source) == whole[1:]


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    "index", [slice(5, 25), slice(None, 3, -2), [9, 9, 0], np.arange(30) % 4 > 0]
)
def test_subsets(tmp_path, compressed, index):
    source = tfrio.Source(write_shards(tmp_path, [12, 18], compressed), FEATURES)
    expected = np.arange(30)[index].tolist()
    assert flat(resumed_steps(source[index], [(1, 2, 1, {"even": False})])) == expected
    shuffled = tfrio.Loader(source[index], batch_size=4, shuffle=True)
    assert sorted(flat(ids(shuffled))) == sorted(expected)
    assert shuffled.state_dict()["version"] == 3
    with pytest.raises(ValueError, match="other data"):
        tfrio.Loader(source[1:], batch_size=4, shuffle=True).load_state_dict(shuffled.state_dict())


class Squares(Items):
    fingerprint = schema = "squares"

    def __len__(self):
        return 50

    def locate(self, number):
        return "nowhere", 0

    def record(self, number):
        raise NotImplementedError

    def examples(self, numbers):
        return [{"id": number**2} for number in numbers]

    def batch(self, numbers):
        return {"id": numbers**2}


@pytest.mark.parametrize("order", [{}, {"shuffle": True}, {"shuffle_window": 9}])
def test_items_that_are_not_records(order):
    source = tfrio.Source._of(Squares(), "squares")[10:]
    expected, stops = [n**2 for n in range(10, 50)], [(3, 3, 2, {"even": False})]
    assert sorted(flat(resumed_steps(source, stops, **order))) == expected
    mix = tfrio.Mix([source[:20], source[20:]], [1, 1])
    assert sorted(flat(resumed_steps(mix, stops, **order))) == expected
    (noise,) = tfrio.Loader(source, batch_size=40, transform=lambda _, rng: rng.random(), **order)
    assert len(set(noise)) == 40


@every_mode
def test_no_schema_gives_the_records_bytes(tmp_path, compressed, options):
    paths = write_shards(tmp_path, [9, 4], compressed)
    batches = list(tfrio.Loader(paths, None, 5, **options))
    assert {batch.dtype for batch in batches} == {np.dtype(object)}
    numbers = ids(tfrio.Loader(paths, FEATURES, 5, **options))
    assert [batch.tolist() for batch in batches] == [list(map(payload, each)) for each in numbers]


@every_mode
@pytest.mark.parametrize(("records", "lengths"), [(2, [1, 1, 0]), (7, [3, 2, 2]), (9, [3, 3, 3])])
def test_uneven_ranks_get_every_record(tmp_path, compressed, options, records, lengths):
    paths = write_shards(tmp_path, [records], compressed)
    loaders = on_ranks(paths, 1, 3, features=FEATURES, even=False, **options)
    assert [len(loader) for loader in loaders] == [len(ids(each)) for each in loaders] == lengths
    assert sorted(flat(in_steps(loaders))) == list(range(records))


@every_mode
def test_a_folder_keeps_the_indexes_and_a_stale_one_is_an_error(tmp_path, compressed, options):
    paths, folder = write_shards(tmp_path, [9, 4], compressed), tmp_path / "indexes"
    folder.mkdir()
    assert len(tfrio.Loader(paths, FEATURES, 5, index=folder, **options)) == 3
    assert len(list(folder.iterdir())) == 2
    tfrio.build_index(paths[0])
    write_shards(tmp_path, [8], compressed)
    with pytest.raises(tfrio.DataLossError, match="index"):
        list(tfrio.Loader(paths, FEATURES, 5, on_damage=print, **options))
    assert len(flat(ids(tfrio.Loader(paths, FEATURES, 5, index=False, **options)))) == 12


@pytest.mark.slow
@every_mode
@pytest.mark.parametrize("on_damage", [None, print])
@pytest.mark.parametrize("is_under_way", [False, True])
def test_files_that_are_replaced_are_an_error(
    tmp_path, compressed, options, on_damage, is_under_way
):
    def write(value):
        for shard in range(20):
            with tfrio.TFRecordWriter(tmp_path / "new", "GZIP" if compressed else None) as writer:
                writer.write_batch({"id": [value] * 500})
            os.replace(tmp_path / "new", tmp_path / f"shard-{shard}")

    write(1)
    loader = tfrio.Loader(
        tmp_path,
        FEATURES,
        1000,
        on_damage=on_damage,
        threads=1,
        **options | ({"shuffle_window": 2000} if "shuffle_window" in options else {}),
    )
    batches = iter(loader)
    seen = ids([next(batches)] if is_under_way else batches)
    write(2)
    # What was open or in memory already may still come, but nothing of the new files.
    with pytest.raises(tfrio.DataLossError):
        for batch in itertools.chain(batches, loader):
            seen += ids([batch])
    assert set(flat(seen)) == {1} and len(seen) <= 10


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"features": FEATURES}, "leave out features"),
        ({"index": False}, "leave out index"),
        ({"check_crc": False}, "leave out check_crc"),
        ({"batch_size": None}, "batch_size=N"),
        ({"transform": "crop"}, "transform"),
        ({"shuffle_window": 0}, "shuffle_window"),
    ],
)
def test_wrong_arguments_are_named(tmp_path, wrong, message):
    source = tfrio.Source(write_shards(tmp_path, [1]), FEATURES)
    with pytest.raises((TypeError, ValueError), match=message):
        tfrio.Loader(source, **{"batch_size": 1} | wrong)


@pytest.mark.slow
@pytest.mark.parametrize("key", [None, "from"])
@pytest.mark.parametrize("transform", [None, lambda example, rng: example])
@pytest.mark.parametrize("fails", [False, True])
def test_no_loading_thread_is_left(tmp_path, key, transform, fails):
    features = FEATURES | ({"absent": FEATURES["id"]} if fails else {})
    source = tfrio.Source(write_shards(tmp_path, [3000], compressed=True), features)
    options = {"shuffle_window": 100, "threads": 3, "transform": transform}
    loader = tfrio.Loader(tfrio.Mix([source, source], [1, 1], key=key), batch_size=2, **options)
    before = set(threading.enumerate())
    gc.disable()
    try:
        # Which thread is loading when the pass ends differs from try to try.
        for _ in range(30):
            if fails:
                with pytest.raises(tfrio.ParseError) as caught:
                    next(iter(loader))
                assert caught.value.feature == "absent"
            else:
                next(iter(loader))
            assert set(threading.enumerate()) <= before
    finally:
        gc.enable()


def test_live_iterators_at_exit_are_quiet(tmp_path):
    script = """
        import os, sys, warnings, tfrio
        os.dup2(1, 2)
        warnings.showwarning = lambda *_: None  # This keeps the iterators until late in the exit.
        features = {"id": tfrio.FixedLenFeature([], "int64")}
        iterators = [
            iter(tfrio.Loader(sys.argv[1], features, 2, threads=3, transform=transform, **order))
            for order in ({}, {"shuffle_window": 50}, {"shuffle_buffer": 50})
            for transform in (None, lambda example, rng: example)
        ]
        print(len([next(batches) for batches in iterators]))
    """
    assert run_python(script, *write_shards(tmp_path, [3000], compressed=True)) == "6\n"


def test_default_threads_are_shared_among_the_ranks(tmp_path, monkeypatch):
    monkeypatch.delenv("LOCAL_WORLD_SIZE", raising=False)
    (path,), before = write_shards(tmp_path, [3000]), threading.active_count()
    batches = iter(tfrio.Loader(path, FEATURES, 1, world_size=os.cpu_count()))
    next(batches)
    assert threading.active_count() == before
