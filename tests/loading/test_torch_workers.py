"""How a `Dataset` keeps its epochs whole in workers, and gets batches out of them."""

import copy
import gc
import itertools
import multiprocessing
import pickle
import time

import numpy as np
import pytest

import tfrio
from numbered import FEATURES, ids, write_shards
from support import require

require("torch", "torchdata")

import torch  # noqa: E402
from torch.utils.data import ChainDataset, DataLoader, IterableDataset  # noqa: E402
from torchdata.stateful_dataloader import StatefulDataLoader  # noqa: E402

from tfrio.torch import Dataset, _board, _passes, _pipe  # noqa: E402

pytestmark = [
    pytest.mark.peer,
    pytest.mark.filterwarnings(
        "error::UserWarning", "ignore:This DataLoader will create", "ignore:'set_vital'"
    ),
]
FORK = multiprocessing.get_context("fork")


@pytest.fixture
def paths(tmp_path):
    return write_shards(tmp_path, [17, 0, 3, 30])


def shuffled(paths, **options):
    return Dataset(paths, FEATURES, 4, shuffle=True, **options)


def loader_of(dataset, workers, kind=DataLoader, **options):
    context = FORK if workers else None
    return kind(dataset, None, num_workers=workers, multiprocessing_context=context, **options)


def epoch_of(paths, epoch, **options):
    loader = tfrio.Loader(paths, FEATURES, 4, shuffle=True, **options)
    loader.set_epoch(epoch)
    return ids(loader)


def states_of(loader):
    return [copy.deepcopy(loader.state_dict()) for _ in loader]


def resumed(paths, workers, state, epoch=None, **options):
    dataset = shuffled(paths)
    loader = loader_of(dataset, workers, StatefulDataLoader, **options)
    loader.load_state_dict(state)
    if epoch is not None:
        dataset.set_epoch(epoch)
    return loader


@pytest.mark.parametrize("workers", [0, 3])
def test_set_epoch_after_a_state_gives_that_epoch(paths, workers):
    states = states_of(loader_of(shuffled(paths), workers, StatefulDataLoader))
    for taken in (1, 5, 6, 13):
        assert ids(resumed(paths, workers, states[taken - 1], 1)) == epoch_of(paths, 1)


@pytest.mark.parametrize("workers", [0, 3])
def test_an_epoch_that_overruled_a_state_resumes_in_turn(paths, workers):
    first = states_of(loader_of(shuffled(paths), workers, StatefulDataLoader))[4]
    states = states_of(resumed(paths, workers, first, 2))
    # After one step, two of three workers still have the old epoch's state.
    for taken, epoch in [(1, None), (2, 2), (8, None)]:
        assert ids(resumed(paths, workers, states[taken - 1], epoch)) == epoch_of(paths, 2)[taken:]
    assert ids(resumed(paths, workers, states[0], 1)) == epoch_of(paths, 1)
    assert ids(resumed(paths, workers, states[7], 0)) == epoch_of(paths, 2)[8:]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_state_overrules_an_epoch_that_was_set_for_an_earlier_pass(paths, workers):
    dataset = shuffled(paths)
    loader = loader_of(dataset, workers, StatefulDataLoader)
    state = states_of(loader)[2]
    dataset.set_epoch(1)
    assert ids(loader) == epoch_of(paths, 1)
    loader.load_state_dict(state)
    assert ids(loader) == epoch_of(paths, 0)[3:]


def test_resuming_with_too_many_workers_is_refused(paths, monkeypatch):
    batches = iter(shuffled(paths))
    monkeypatch.setattr(_board, "_MOST_WORKERS", 0)
    with pytest.raises(ValueError, match="can resume with at most 0 workers"):
        batches.load_state_dict(batches.state_dict())


def test_set_epoch_may_follow_a_peek(paths):
    dataset, is_set = shuffled(paths), FORK.Event()
    loader = loader_of(
        dataset, 2, persistent_workers=True, worker_init_fn=lambda worker: worker and is_set.wait()
    )
    next(iter(loader))
    dataset.set_epoch(3)
    is_set.set()
    assert ids(loader) == epoch_of(paths, 3)


def test_set_epoch_after_the_workers_have_started_is_refused(paths):
    dataset = shuffled(paths)
    batches = iter(loader_of(dataset, 2))
    dataset.set_epoch(3)
    with pytest.raises(RuntimeError, match=r"set_epoch\(3\) came after the workers had begun"):
        next(batches)


@pytest.mark.parametrize("workers", [2, 5])
def test_a_worker_that_starts_late_has_the_same_epoch(paths, workers):
    dataset, is_set = shuffled(paths), FORK.Event()
    batches = iter(
        loader_of(dataset, workers, worker_init_fn=lambda worker: worker and is_set.wait())
    )
    first = next(batches)
    dataset.set_epoch(3)
    is_set.set()
    assert ids([first, *batches]) == epoch_of(paths, 0)
    assert ids(dataset) == epoch_of(paths, 3)


class SlowToRestart(Dataset):
    """In its second pass, worker 1 starts only after worker 0 has, and then the test has acted."""

    def __iter__(self):
        self.starts = getattr(self, "starts", 0) + 1
        worker = torch.utils.data.get_worker_info().id
        if self.starts == 2 and worker == 1:
            self.may_start.wait()
        return super().__iter__()


def test_a_persistent_worker_that_restarts_late_has_the_same_epoch(paths):
    dataset = SlowToRestart(paths, FEATURES, 4, shuffle=True)
    dataset.may_start = FORK.Event()
    loader = loader_of(dataset, 2, persistent_workers=True)
    assert ids(loader) == epoch_of(paths, 0)
    dataset.set_epoch(1)
    batches = iter(loader)
    first = next(batches)
    dataset.set_epoch(2)
    dataset.may_start.set()
    assert ids([first, *batches]) == epoch_of(paths, 1)
    assert ids(loader) == epoch_of(paths, 2)


class TwoEpochs(IterableDataset):
    def __init__(self, dataset):
        self.dataset = dataset

    def __iter__(self):
        for epoch in range(2):
            self.dataset.set_epoch(epoch)
            yield from self.dataset


def test_set_epoch_works_from_inside_another_dataset(paths):
    batches = ids(loader_of(TwoEpochs(shuffled(paths)), 2))
    assert sorted(batches) == sorted(epoch_of(paths, 0) + epoch_of(paths, 1))
    dataset = shuffled(paths)
    loader = loader_of(ChainDataset([dataset]), 2, persistent_workers=True)
    for epoch in range(2):
        dataset.set_epoch(epoch)
        assert ids(loader) == epoch_of(paths, epoch)


@pytest.mark.parametrize("persistent", [False, True])
def test_a_dataset_inside_another_refuses_to_repeat_its_order(paths, persistent):
    loader = loader_of(ChainDataset([shuffled(paths)]), 2, persistent_workers=persistent)
    assert ids(loader) == epoch_of(paths, 0)
    with pytest.raises(RuntimeError, match="would repeat epoch 0.* set_epoch"):
        ids(loader)


each_kind_of_workers = pytest.mark.parametrize(
    ("workers", "options"),
    [
        (0, {}),
        (1, {"prefetch_factor": 20}),
        (3, {}),
        (2, {"persistent_workers": True}),
        (2, {"kind": StatefulDataLoader, "persistent_workers": True}),
    ],
)


@each_kind_of_workers
def test_each_pass_is_a_new_epoch_and_a_peek_is_none(paths, workers, options):
    dataset = shuffled(paths)
    loader = loader_of(dataset, workers, **options)
    for epoch, taken in [(0, 1), (0, None), (1, 2), (2, 1), (2, len(loader)), (3, None)]:
        assert ids(itertools.islice(loader, taken)) == epoch_of(paths, epoch)[:taken]
    dataset.set_epoch(0)
    for epoch, taken in [(0, 1), (0, None), (1, None)]:
        assert ids(itertools.islice(loader, taken)) == epoch_of(paths, epoch)[:taken]


@each_kind_of_workers
def test_on_several_ranks_a_short_pass_needs_set_epoch(paths, workers, options):
    ranks = {"rank": 1, "world_size": 2}
    dataset = shuffled(paths, **ranks)
    loader = loader_of(dataset, workers, **options)
    for epoch, taken in [(0, 1), (0, len(loader)), (1, 2)]:
        assert ids(itertools.islice(loader, taken)) == epoch_of(paths, epoch, **ranks)[:taken]
    with pytest.raises(RuntimeError, match="epoch 1 was left early.* set_epoch"):
        ids(loader)
    dataset.set_epoch(2)
    assert ids(loader) == epoch_of(paths, 2, **ranks)


@pytest.mark.parametrize("workers", [0, 2])
def test_the_epochs_go_on_from_a_loaded_state(paths, workers):
    dataset = shuffled(paths)
    dataset.set_epoch(4)
    loader = loader_of(dataset, workers, StatefulDataLoader)
    middle = states_of(loader)[2]
    after_the_loop = loader.state_dict()
    loader = resumed(paths, workers, middle)
    assert [ids(loader), ids(loader)] == [epoch_of(paths, 4)[3:], epoch_of(paths, 5)]
    loader = resumed(paths, workers, after_the_loop)
    assert [ids(loader), ids(loader)] == [epoch_of(paths, 5), epoch_of(paths, 6)]


def state_after(paths, batches, epoch, **options):
    dataset = shuffled(paths)
    dataset.set_epoch(epoch)
    loader = loader_of(dataset, 2, StatefulDataLoader, **options)
    ids(itertools.islice(loader, batches))
    return loader.state_dict()


@pytest.mark.parametrize("epoch", [None, 5])
@pytest.mark.parametrize("late", ["workers", "main process"])
@pytest.mark.parametrize(
    "options", [{}, {"persistent_workers": True}, {"snapshot_every_n_steps": 5}], ids=str
)
def test_the_pass_that_torchdata_drops_moves_no_epoch(paths, epoch, late, options, monkeypatch):
    """It starts workers on a finished state, and at once begins another pass beside them."""
    state = state_after(paths, None, 4, **options)
    owner, name = (_passes.Pass, "_resume") if late == "workers" else (_board.Board, "begin_pass")
    method = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: time.sleep(0.1) or method(*arguments))
    loader = resumed(paths, 2, state, epoch, **options)
    assert [ids(loader), ids(loader)] == [epoch_of(paths, 5), epoch_of(paths, 6)]


def test_batches_replayed_since_a_snapshot_are_not_cut_from_another_epoch(paths):
    options = {"snapshot_every_n_steps": 5}
    state = state_after(paths, 7, 4, **options)
    loader = resumed(paths, 2, state, 4, **options)
    assert [ids(loader), ids(loader)] == [epoch_of(paths, 4)[7:], epoch_of(paths, 5)]
    with pytest.raises(RuntimeError, match="epoch 5 .* snapshot_every_n_steps"):
        ids(resumed(paths, 2, state, 5, **options))


@pytest.mark.parametrize("workers", [0, 1])
def test_a_process_among_others_needs_its_rank(paths, workers, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ValueError, match="WORLD_SIZE is 2.* world_size"):
        ids(loader_of(shuffled(paths), workers))


def test_dropping_an_iterator_ends_its_workers(paths):
    before = set(multiprocessing.active_children())
    gc.disable()
    try:
        next(iter(loader_of(shuffled(paths), 2)))
        assert set(multiprocessing.active_children()) <= before
    finally:
        gc.enable()


@pytest.mark.parametrize("workers", [0, 2])
def test_ranks_that_were_forked_with_one_dataset_keep_their_own_epochs(paths, workers):
    dataset, results, both_are_set = shuffled(paths), FORK.SimpleQueue(), FORK.Barrier(2)

    def rank(epoch):
        loader = loader_of(dataset, workers, persistent_workers=workers > 0)
        ids(loader)
        dataset.set_epoch(epoch)
        both_are_set.wait(60)
        results.put((epoch, ids(loader)))

    ranks = [FORK.Process(target=rank, args=[epoch]) for epoch in (1, 2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    assert [process.exitcode for process in ranks] == [0, 0]
    assert dict(results.get() for _ in ranks) == {n: epoch_of(paths, n) for n in (1, 2)}
    assert ids(dataset) == epoch_of(paths, 0)


def test_a_second_pass_in_file_order_is_the_same(paths):
    dataset = Dataset(paths, FEATURES, 4)
    assert ids(dataset) == ids(dataset)


def test_a_dataset_made_in_inference_mode(paths):
    with torch.inference_mode():
        dataset = shuffled(paths)
    dataset.set_epoch(1)
    assert ids(loader_of(dataset, 2)) == epoch_of(paths, 1)
    assert ids(pickle.loads(pickle.dumps(shuffled(paths)))) == epoch_of(paths, 0)


def add_noise(example, rng):
    return example | {"noise": rng.random()}


def test_workers_give_the_loaders_batches_of_a_transformed_mix(paths):
    source = tfrio.Source(paths, FEATURES)
    mix = tfrio.Mix([source[:10], source[10:]], [1, 1], key="from")
    options = {"batch_size": 4, "shuffle_window": 12, "transform": add_noise, "even": False}
    batches, expected = (
        [{name: column.tolist() for name, column in batch.items()} for batch in loader]
        for loader in (loader_of(Dataset(mix, **options), 2), tfrio.Loader(mix, **options))
    )
    assert batches == expected


def tensors_for(batch):
    """Make tensors of many sizes and kinds, so that the ring wraps and grows."""
    number = int(batch["id"][0])
    rng = np.random.default_rng(number)
    lengths = rng.integers(1 << 17, size=40 if number == 30 else 4)
    kinds = [torch.bool, torch.float16, torch.complex64, torch.uint16]
    return [
        *(torch.from_numpy(rng.integers(1 << 60, size=length)) for length in lengths),
        *(torch.arange(number % 3).to(kind) for kind in kinds),
        torch.tensor(number),
    ]


@pytest.mark.parametrize("largest_ring", [0, 2 << 20, 16 << 20])
def test_batches_are_the_callers_to_keep(paths, monkeypatch, largest_ring):
    monkeypatch.setattr(_pipe, "_LARGEST_RING", largest_ring)
    dataset = Dataset(paths, FEATURES, 1)
    gc.collect()
    batches = iter(loader_of(dataset, 2, collate_fn=tensors_for))
    kept = list(itertools.islice(batches, 50))
    assert len(_pipe._incoming) == (2 if largest_ring else 0)
    assert not list(batches)
    del batches
    assert not _pipe._incoming
    torch.testing.assert_close(kept, list(map(tensors_for, dataset)), rtol=0, atol=0)
