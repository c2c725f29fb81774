"""Which epoch a pass gives, and `repeat`, which goes through one after another."""

import inspect
import itertools
import json
import pickle
import threading

import pytest

import tfrio
from numbered import FEATURES, flat, ids, write_shards
from ranks import every_mode, on_ranks, small_windows  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_windows")


def take(batches, count):
    return ids(itertools.islice(batches, count))


@pytest.fixture
def make(tmp_path):
    paths = write_shards(tmp_path, [23, 17])
    return lambda **options: tfrio.Loader(paths, FEATURES, 4, **{"shuffle": True} | options)


def epoch(make, number, **options):
    loader = make(**options)
    loader.set_epoch(number)
    return ids(loader)


def resumed(make, loader):
    other = make()
    other.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    return other


def test_each_pass_is_a_new_epoch_even_if_it_is_cut_short(make):
    loader, epochs = make(), [epoch(make, number) for number in range(9)]
    assert epochs[0] != epochs[1]
    assert [ids(loader), take(loader, 10), take(loader, 2)] == [*epochs[:2], epochs[2][:2]]
    assert ids(pickle.loads(pickle.dumps(loader))) == ids(loader) == epochs[3]
    loader.set_epoch(7)
    assert [ids(loader), ids(loader)] == epochs[7:]


def test_a_look_at_the_first_batch_is_no_pass(make):
    loader, whole = make(), epoch(make, 0)
    assert take(loader, 1) == take(loader, 1) == whole[:1]
    assert take(loader, 4) == whole[:4]
    other = resumed(make, loader)
    iter(other)
    assert take(other, 1) == whole[4:5]
    other.set_epoch(0)
    assert ids(other) == whole[4:]


def test_on_several_ranks_a_pass_that_was_left_early_needs_set_epoch(make):
    ranks = {"rank": 1, "world_size": 2}
    loader = make(**ranks)
    take(loader, 1), take(loader, len(loader)), take(loader, 2)
    with pytest.raises(RuntimeError, match="epoch 1 was left early.*set_epoch"):
        next(iter(loader))
    loader.set_epoch(2)
    assert ids(loader) == epoch(make, 2, **ranks)
    unshuffled = make(shuffle=False, **ranks)
    assert take(unshuffled, 2) == take(unshuffled, 2)


def test_a_state_from_after_the_loop_leads_to_the_next_epoch(make):
    loader = make()
    ids(loader)
    state = loader.state_dict()
    assert (state["epoch"], state["records"]) == (1, 0)
    assert resumed(make, loader).state_dict() == state
    assert ids(resumed(make, loader)) == epoch(make, 1)
    # A loop that starts again with the epoch that it saved in gets nothing twice.
    other = resumed(make, loader)
    other.set_epoch(0)
    assert [ids(other), ids(other)] == [[], epoch(make, 1)]
    other.set_epoch(0)
    assert ids(other) == epoch(make, 0)


@every_mode
def test_a_state_at_the_end_is_taken_and_one_beyond_it_is_not(tmp_path, compressed, options):
    loader = tfrio.Loader(write_shards(tmp_path, [10], compressed), FEATURES, 4, **options)
    take(loader, 3)
    state = loader.state_dict()
    assert state["records"] == 10
    loader.load_state_dict(state)
    assert (ids(loader), len(ids(loader))) == ([], 3)
    with pytest.raises(ValueError, match="beyond the end.*11 records of 10"):
        loader.load_state_dict(state | {"records": 11})


def test_a_version_1_state_may_count_a_short_last_batch_as_full(tmp_path):
    loader = tfrio.Loader(write_shards(tmp_path, [10], compressed=True), FEATURES, 4)
    loader.load_state_dict(loader.state_dict() | {"version": 1, "records": 12})
    assert ids(loader) == []


@pytest.mark.parametrize("name", ["WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE"])
def test_one_of_several_processes_needs_its_rank(make, monkeypatch, name):
    monkeypatch.setenv(name, "2")
    for options in {}, {"rank": 0}, {"world_size": 2}:
        loader = make(**options)
        with pytest.raises(ValueError, match=f"{name} is 2.*rank and world_size"):
            next(iter(loader))
    assert [len(ids(make(world_size=1))), len(ids(make(rank=1, world_size=2)))] == [10, 5]
    monkeypatch.setenv(name, "1")
    assert len(ids(make())) == 10


@pytest.mark.slow
@every_mode
@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("transform", [None, lambda example, rng: {"id": rng.integers(1000)}])
def test_repeat_gives_epoch_after_epoch_and_resumes(
    tmp_path, compressed, options, ranks, transform
):
    paths = write_shards(tmp_path, [13, 8], compressed)

    def last_rank():
        return on_ranks(paths, 4, ranks, features=FEATURES, transform=transform, **options)[-1]

    by_passes = last_rank()
    expected = flat(ids(by_passes) for _ in range(6))
    for stop in len(by_passes), 2 * len(by_passes) + 1:
        loader, other = last_rank(), last_rank()
        assert take(loader.repeat(), stop) == expected[:stop]
        other.load_state_dict(loader.state_dict())
        assert take(other.repeat(), 9) == expected[stop : stop + 9]


def test_repeat_goes_on_from_a_state_that_is_loaded_after_its_first_batch(make):
    saved, loader = make(), make()
    unbroken, batches = saved.repeat(), loader.repeat()
    take(unbroken, 13)
    next(batches)
    loader.load_state_dict(saved.state_dict())
    assert take(batches, 12) == take(unbroken, 12)
    assert loader.state_dict() == saved.state_dict()


def test_repeat_goes_on_where_it_was_left_whatever_is_looked_at(make):
    loader, expected = make(), take(make().repeat(), 25)
    assert flat(take(loader.repeat(), count) for count in (7, 1, 7)) == expected[:15]
    batches = loader.repeat()
    take(batches, 2), take(loader, 1), take(batches, 3)
    assert take(resumed(make, loader).repeat(), 5) == expected[20:]


@pytest.mark.parametrize("options", [{}, {"shuffle_window": 9}, {"shuffle_buffer": 9}])
def test_repeat_reads_ahead_into_the_next_epoch(make, options):
    def watch(example, rng):
        seen.append(example)
        if len(seen) > 40:
            is_in_next_epoch.set()
        return example

    seen, is_in_next_epoch = [], threading.Event()
    batches = make(transform=watch, threads=2, **options).repeat()
    take(batches, 10)
    assert is_in_next_epoch.wait(20)


@every_mode
def test_an_epoch_of_no_batches_cannot_be_repeated(tmp_path, compressed, options):
    paths = write_shards(tmp_path, [3], compressed)
    with pytest.raises(ValueError, match="no batches"):
        next(tfrio.Loader(paths, FEATURES, 4, drop_remainder=True, **options).repeat())


def test_a_loader_of_globbed_paths_can_be_pickled(tmp_path):
    write_shards(tmp_path, [3])
    loader = tfrio.Loader(tmp_path.glob("shard-*"), FEATURES, 4)
    assert ids(pickle.loads(pickle.dumps(loader))) == [[0, 1, 2]]


def test_the_arguments_show_in_the_signature_and_the_repr(make):
    parameters = inspect.signature(tfrio.Loader).parameters
    assert list(parameters)[:3] == ["paths", "features", "batch_size"]
    assert all(name in tfrio.Loader.__doc__ for name in parameters)
    shown = repr(make(rank=1, world_size=2, shuffle_window=8, storage_options={"secret": "x"}))
    assert shown.startswith("<tfrio.Loader of <tfrio.Source of 40 records in 2 files")
    assert shown.endswith("batch_size=4, shuffle_window=8, seed=0, rank=1, world_size=2>")
