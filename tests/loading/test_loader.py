import itertools
import json
import os
import shutil
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tfrio
from numbered import FEATURES, flat, flip, ids, offset_of, write_shards
from support import run_python
from tfrio._loader import Place

MODES = {
    "ordered": (False, {}),
    "permuted": (False, {"shuffle": True}),
    "buffered": (False, {"shuffle_buffer": 5}),
    "gzip": (True, {}),
    "gzip buffered": (True, {"shuffle_buffer": 5}),
}
every_mode = pytest.mark.parametrize(("compressed", "options"), MODES.values(), ids=MODES)
shard_sizes = st.lists(st.integers(0, 30), min_size=1, max_size=5)


def can_share(records, batch_size, world_size):
    """Whether some number of steps gives every rank batches of 1 to `batch_size` records."""
    return any(n * world_size <= records <= n * world_size * batch_size for n in range(records + 1))


def on_every_rank(paths, batch_size, world_size, **options):
    return [
        tfrio.Loader(paths, FEATURES, batch_size, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]


def take(loader, steps):
    return ids(itertools.islice(loader, steps))


@pytest.mark.slow
@every_mode
@settings(max_examples=100)
@given(shard_sizes, st.integers(1, 7), st.integers(1, 5), st.booleans(), st.data())
def test_once_each_in_step_and_resumed(compressed, options, counts, size, ranks, drop, data):
    total = sum(counts)
    options = options | {"drop_remainder": drop, "threads": data.draw(st.integers(1, 3))}
    with tempfile.TemporaryDirectory() as folder:
        paths = write_shards(Path(folder), counts, compressed)
        if not drop and not can_share(total, size, ranks):
            with pytest.raises(ValueError, match="drop_remainder"):
                on_every_rank(paths, size, ranks, **options)
            return
        loaders = on_every_rank(paths, size, ranks, **options)
        for loader in loaders:
            loader.set_epoch(3)
        epochs = [ids(loader) for loader in loaders]

        steps = len(loaders[0])
        assert [len(epoch) for epoch in epochs] == [steps] * ranks
        seen = flat(flat(epochs))
        assert len(set(seen)) == len(seen) == total - (total % (size * ranks) if drop else 0)
        for epoch in epochs:
            assert all(len(batch) == size for batch in (epoch if drop else epoch[:-2]))
            assert all(1 <= len(batch) <= size for batch in epoch)

        stop = data.draw(st.integers(0, steps))
        loaders[-1].set_epoch(3)
        assert take(loaders[-1], stop) == epochs[-1][:stop]
        state = json.loads(json.dumps(loaders[-1].state_dict()))
        for loader, epoch in zip(on_every_rank(paths, size, ranks, **options), epochs, strict=True):
            loader.load_state_dict(state)
            assert ids(loader) == epoch[stop:]
            loader.set_epoch(3)
            assert ids(loader) == epoch


@pytest.mark.slow
@every_mode
@given(shard_sizes, st.integers(2, 5), st.integers(1, 3), st.integers(2, 4), st.booleans())
def test_workers_divide_a_rank(compressed, options, counts, size, ranks, workers, drop):
    """The plan that `tfrio.torch` follows, without the cost of starting processes."""
    assume(drop or can_share(sum(counts), size, ranks))
    with tempfile.TemporaryDirectory() as folder:
        paths = write_shards(Path(folder), counts, compressed)
        for loader in on_every_rank(paths, size, ranks, drop_remainder=drop, **options):
            whole = ids(loader)
            interleaved = [None] * len(whole)
            for worker in range(workers):
                plan = replace(loader._config, worker=worker, workers=workers, stated_threads=1)
                results = list(loader._epochs.batches(plan, Place(0)))
                own = interleaved[worker::workers] = ids(batch for batch, _ in results)
                for done, (_, place) in enumerate(results, 1):
                    rest = loader._epochs.batches(plan, place)
                    assert ids(batch for batch, _ in rest) == own[done:]
            if "shuffle_buffer" in options:
                assert list(map(len, interleaved)) == list(map(len, whole))
                assert sorted(flat(interleaved)) == sorted(flat(whole))
            else:
                assert interleaved == whole


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["ordered", "permuted", "gzip"])
@given(shard_sizes, st.lists(st.tuples(*[st.integers(1, 4)] * 3), max_size=3))
def test_resume_with_other_ranks_and_batch_sizes(mode, counts, stages):
    compressed, options = MODES[mode]
    with tempfile.TemporaryDirectory() as folder:
        paths = write_shards(Path(folder), counts, compressed)
        last = tfrio.Loader(paths, FEATURES, 3, **options)
        order, seen = flat(ids(last)), []
        last.set_epoch(0)
        state = last.state_dict()
        for size, ranks, steps in stages:
            loaders = on_every_rank(paths, size, ranks, drop_remainder=True, **options)
            for loader in loaders:
                loader.load_state_dict(state)
                loader.set_epoch(0)
            seen += flat(flat(zip(*(take(loader, steps) for loader in loaders), strict=True)))
            state = loaders[0].state_dict()
        last.load_state_dict(state)
        last.set_epoch(0)
        assert seen + flat(ids(last)) == order


@every_mode
def test_an_epoch_of_several_blocks(tmp_path, compressed, options):
    paths = write_shards(tmp_path, [15_000, 5_001], compressed)
    epochs = [ids(loader) for loader in on_every_rank(paths, 100, 2, **options)]
    assert sorted(flat(flat(epochs))) == list(range(20_001))


@pytest.mark.parametrize("options", [{"shuffle": True}, {"shuffle_buffer": 100}])
def test_order_follows_seed_and_epoch_alone(tmp_path, options):
    paths = write_shards(tmp_path, [100] * 10)

    def order(seed, epoch, size=50, threads=1):
        loader = tfrio.Loader(paths, FEATURES, size, seed=seed, threads=threads, **options)
        loader.set_epoch(epoch)
        return tuple(flat(ids(loader)))

    assert order(1, 2) == order(np.int64(1), 2, size=7, threads=3)
    orders = {order(seed, epoch) for seed in (0, 1, -1) for epoch in (0, 1)}
    assert len(orders) == 6
    if "shuffle" in options:
        assert all(abs(np.corrcoef(each, range(1000))[0, 1]) < 0.15 for each in orders)


def test_set_epoch_keeps_a_place_loaded_for_that_epoch(tmp_path):
    loader = tfrio.Loader(write_shards(tmp_path, [10]), FEATURES, 2, shuffle=True)
    loader.set_epoch(4)
    take(loader, 3)
    state = loader.state_dict()
    for epoch, steps in ((4, 2), (5, 5)):
        loader.load_state_dict(state)
        loader.set_epoch(epoch)
        assert len(ids(loader)) == steps


def test_resume_reads_nothing_twice(tmp_path):
    (path,) = write_shards(tmp_path, [40])
    loader = tfrio.Loader(path, FEATURES, 4, shuffle=True)
    whole = ids(loader)
    loader.set_epoch(0)
    take(loader, 6)
    loader.load_state_dict(loader.state_dict())
    for number in flat(whole[:6]):
        flip(path, offset_of(number) + 13)
    assert ids(loader) == whole[6:]


def test_state_is_refused_where_it_would_mean_something_else(tmp_path):
    paths = write_shards(tmp_path, [7, 7, 7, 7])
    options = {"paths": paths[:2], "features": FEATURES, "batch_size": 2, "shuffle_buffer": 4}
    state = tfrio.Loader(**options).state_dict()
    changes = [
        ({"paths": paths[2:]}, "other data"),
        ({"paths": paths[1::-1]}, "other data"),
        ({"seed": 1}, "seed"),
        ({"shuffle_buffer": None}, "shuffle_buffer"),
        ({"batch_size": 3}, "batch_size"),
        ({"world_size": 2}, "world_size"),
    ]
    for change, message in changes:
        with pytest.raises(ValueError, match=message):
            tfrio.Loader(**options | change).load_state_dict(state)
    for bad, message in [({"version": 4}, "version"), ({"records": -1}, "records")]:
        with pytest.raises(ValueError, match=message):
            tfrio.Loader(**options).load_state_dict(state | bad)
    moved = [shutil.move(path, path.with_suffix(".moved")) for path in paths[:2]]
    assert tfrio.Loader(**options | {"paths": moved}).state_dict() == state


@pytest.mark.parametrize(
    "wrong",
    [
        {"batch_size": 0},
        {"rank": 1},
        {"world_size": 0},
        {"shuffle_buffer": 0},
        {"threads": 0},
        {"prefetch": -1},
        {"seed": None},
        {"on_damage": "skip"},
    ],
)
def test_wrong_arguments_are_named(tmp_path, wrong):
    with pytest.raises((TypeError, ValueError), match=next(iter(wrong))):
        tfrio.Loader(write_shards(tmp_path, [1]), FEATURES, **{"batch_size": 1} | wrong)


@every_mode
def test_batches_are_never_overwritten(tmp_path, compressed, options):
    loader = tfrio.Loader(write_shards(tmp_path, [200], compressed), FEATURES, 4, **options)
    kept = [(batch, batch["id"].tolist()) for batch in loader]
    assert ids(batch for batch, _ in kept) == [numbers for _, numbers in kept]


@every_mode
@pytest.mark.parametrize("ending", ["break", "error"])
def test_no_thread_or_file_is_left(tmp_path, compressed, options, ending):
    paths = write_shards(tmp_path, [100] * 5, compressed)
    features = FEATURES | ({"absent": FEATURES["id"]} if ending == "error" else {})
    before = set(threading.enumerate()), len(os.listdir("/proc/self/fd"))
    loader = tfrio.Loader(paths, features, 2, threads=3, **options)
    if ending == "error":
        with pytest.raises(tfrio.ParseError, match="absent"):
            ids(loader)
    else:
        assert len(take(loader, 2)) == 2
    assert (set(threading.enumerate()), len(os.listdir("/proc/self/fd"))) == before


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["permuted", "gzip buffered"])
def test_interrupt_fork_and_exit(tmp_path, mode):
    compressed, options = MODES[mode]
    script = f"""
        import os, signal, sys, threading, tfrio
        features = dict(id=tfrio.FixedLenFeature([], "int64"))
        loader = tfrio.Loader(sys.argv[1:], features, 2, threads=3, **{options})
        try:
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            while True:
                for batch in loader:
                    pass
        except KeyboardInterrupt:
            print("interrupted", flush=True)

        running = iter(loader)
        next(running)
        if os.fork() == 0:
            print("child", sum(1 for _ in loader), flush=True)
            sys.exit()
        print("status", os.wait()[1], "parent", sum(1 for _ in running))

        unfinished = iter(loader)
        next(unfinished)
    """
    output = run_python(script, *write_shards(tmp_path, [500, 500], compressed), timeout=60)
    assert output.splitlines() == ["interrupted", "child 500", "status 0 parent 499"]
