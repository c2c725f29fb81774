import copy
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import tfrio
from numbered import FEATURES, flat, flip, ids, offset_of, write_shards
from support import ROOT, require, run_python

require("torch", "torchdata")

import torch  # noqa: E402
from torch.utils._pytree import tree_map  # noqa: E402
from torch.utils.data import DataLoader  # noqa: E402
from torchdata.stateful_dataloader import StatefulDataLoader  # noqa: E402

from tfrio.torch import Dataset  # noqa: E402

pytestmark = [
    pytest.mark.peer,
    pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:'set_vital'"),
]

COUNTS = [17, 0, 3, 30]
MIXED = FEATURES | {
    "text": tfrio.FixedLenFeature([], "string"),
    "list": tfrio.VarLenFeature("int64"),
    "ragged": tfrio.RaggedFeature("int64"),
}
some_modes = pytest.mark.parametrize(
    ("compressed", "options"),
    [(False, {"shuffle": True}), (True, {}), (True, {"shuffle_buffer": 6})],
)


@pytest.fixture
def paths(tmp_path):
    return write_shards(tmp_path, COUNTS)


@some_modes
def test_any_number_of_workers_gives_the_loaders_batches(tmp_path, compressed, options):
    paths = write_shards(tmp_path, COUNTS, compressed)
    options = options | {"rank": 1, "world_size": 3}
    expected = ids(tfrio.Loader(paths, FEATURES, 4, **options))
    dataset = Dataset(paths, FEATURES, 4, **options)
    for workers in (0, 1, 3, 6):
        dataset.set_epoch(0)
        loader = DataLoader(dataset, batch_size=None, num_workers=workers)
        batches = ids(loader)
        assert len(batches) == len(loader)
        if "shuffle_buffer" in options:
            assert sorted(flat(batches)) == sorted(flat(expected))
        else:
            assert batches == expected


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_set_epoch_reaches_persistent_workers(paths, method, request):
    dataset = copy.deepcopy(Dataset(paths, FEATURES, 4, shuffle=True))
    # PyTorch then moves tensors that are already shared, and a spawned worker moves them back.
    torch.multiprocessing.set_sharing_strategy("file_system")
    request.addfinalizer(lambda: torch.multiprocessing.set_sharing_strategy("file_descriptor"))
    workers = {"num_workers": 2, "persistent_workers": True, "multiprocessing_context": method}
    loader = DataLoader(dataset, batch_size=None, **workers)
    reference = tfrio.Loader(paths, FEATURES, 4, shuffle=True)
    for epoch in (0, 1, 5):
        dataset.set_epoch(epoch)
        reference.set_epoch(epoch)
        assert ids(loader) == ids(reference)
    assert ids(loader) == ids(reference)


@some_modes
@pytest.mark.parametrize("workers", [0, 2])
def test_stateful_dataloader_resumes_exactly(tmp_path, compressed, options, workers):
    paths = write_shards(tmp_path, COUNTS, compressed)

    def fresh():
        dataset = Dataset(paths, FEATURES, 4, **options)
        dataset.set_epoch(2)
        return StatefulDataLoader(dataset, batch_size=None, num_workers=workers)

    first = fresh()
    steps = [(batch["id"].tolist(), copy.deepcopy(first.state_dict())) for batch in first]
    whole = [batch for batch, _ in steps]
    for stop in (1, 4, 12, 13):
        resumed = fresh()
        resumed.load_state_dict(steps[stop - 1][1])
        assert ids(resumed) == whole[stop:]
    resumed.dataset.set_epoch(2)
    assert ids(resumed) == whole


def test_tensors_share_the_arrays_memory(paths, monkeypatch):
    arrays = []
    from_numpy = torch.from_numpy
    monkeypatch.setattr(
        torch, "from_numpy", lambda array: from_numpy(arrays.append(array) or array)
    )
    batch = next(iter(DataLoader(Dataset(paths, FEATURES, 4), batch_size=None)))
    assert batch["id"].data_ptr() == arrays[0].ctypes.data


def add_other_tensors(batch):
    batch = tree_map(lambda tensor: tensor + 1000, batch)
    batch["sparse"] = batch["id"].to_sparse()
    batch["large"] = batch["id"].repeat(50_000)
    batch["bfloat16"] = batch["id"].bfloat16()
    batch["tracked"] = batch["id"].float().requires_grad_()
    batch["transposed"] = batch["id"].reshape(2, 2).T
    return batch


@pytest.mark.filterwarnings("ignore:Sparse invariant checks")
def test_a_worker_sends_only_large_and_unusual_tensors_in_shared_memory(paths):
    dataset = Dataset(paths, FEATURES, 4)
    batch, expected = (
        next(iter(DataLoader(dataset, None, num_workers=workers, collate_fn=add_other_tensors)))
        for workers in (1, 0)
    )
    assert type(batch) is dict
    assert batch["id"].tolist() == [1000, 1001, 1002, 1003]
    torch.testing.assert_close(batch, expected, check_stride=True)
    assert batch["tracked"].requires_grad
    del batch["sparse"]
    assert [name for name in batch if not batch[name].is_shared()] == ["id"]


@pytest.mark.parametrize("workers", [0, 1])
def test_strings_ragged_and_sparse_get_through_pinning(paths, workers, monkeypatch):
    batch = next(iter(DataLoader(Dataset(paths, MIXED, 3), batch_size=None, num_workers=workers)))
    # Pinning a tensor takes an accelerator. PyTorch's walk over the batch is the real one.
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor + 100)
    pinned = torch.utils.data._utils.pin_memory.pin_memory(batch)
    assert pinned["id"].tolist() == [100, 101, 102]
    assert pinned["text"].tolist() == [b"", b"x", b"xx"]
    assert pinned["ragged"].to_list() == [[], [1], [1, 1]]
    assert pinned["list"].to_dense(0).tolist() == [[0, 0], [1, 0], [1, 1]]


def test_workers_share_the_cores(paths, monkeypatch):
    started = []
    start = threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda new: start(started.append(new) or new))
    monkeypatch.setattr("loky.cpu_count", lambda: 8)

    def readers_started(_):
        return sum(thread.name == "tfrio-worker" for thread in started)

    dataset = Dataset(paths, FEATURES, 5, rank=0, world_size=2)
    loader = DataLoader(
        dataset,
        batch_size=None,
        num_workers=2,
        collate_fn=readers_started,
        worker_init_fn=lambda _: started.clear(),
    )
    # Two ranks of two workers get two cores each: the worker's own thread and one more.
    assert list(loader) == [1] * 5


def test_errors_keep_their_class_through_workers(paths):
    flip(paths[0], offset_of(5) + 14)
    with pytest.raises(tfrio.DataLossError, match="record 5"):
        ids(DataLoader(Dataset(paths, FEATURES, 4), batch_size=None, num_workers=1))


def test_rank_needs_world_size(paths):
    with pytest.raises(ValueError, match="both"):
        Dataset(paths, FEATURES, 4, rank=1)


def test_source_is_a_map_style_dataset(paths):
    source = tfrio.Source(paths, FEATURES | {"text": MIXED["text"]})
    batches = list(DataLoader(source, batch_size=8, shuffle=True, num_workers=2))
    assert sorted(flat(ids(batches))) == list(range(50))
    assert batches[0]["text"][0] == b"x" * (int(batches[0]["id"][0]) % 7)


def test_two_gloo_ranks_finish_and_resume(tmp_path):
    paths = write_shards(tmp_path, [61, 0, 2, 18])
    command = [sys.executable, Path(__file__).with_name("gloo_rank.py"), tmp_path / "rendezvous"]
    ranks = [
        subprocess.Popen(
            [*command, str(rank), *paths],
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
            stdout=subprocess.PIPE,
        )
        for rank in range(2)
    ]
    try:
        results = [json.loads(rank.communicate(timeout=240)[0]) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()
    for mode in ("shuffle", "shuffle_buffer"):
        runs = [result[mode] for result in results]
        assert sorted(flat(batch for run in runs for batch, _ in run["whole"])) == list(range(81))
        for run in runs:
            assert sum(reduced for _, reduced in run["whole"]) == 81
            assert len(run["before"]) == 5
            assert run["before"] + run["after"] == run["whole"]


def test_training_example_learns():
    script = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"
    output = run_python(script, ROOT / "examples" / "train_pytorch.py")
    assert float(output.split()[-1]) > 0.9
