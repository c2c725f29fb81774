"""`tfrio.torch.Loader` and `collate` in one process."""

import contextlib
import itertools
import pickle
import threading

import numpy as np
import pytest

import tfrio
from numbered import FEATURES, flip, ids, offset_of, write_shards
from support import require

require("torch")

import torch  # noqa: E402
from torch.utils.data import DataLoader, Subset  # noqa: E402

from tfrio.torch import Loader, collate  # noqa: E402

pytestmark = pytest.mark.peer

COUNTS = [17, 0, 3, 30]
MIXED = FEATURES | {
    "text": tfrio.FixedLenFeature([], "string"),
    "list": tfrio.VarLenFeature("int64"),
    "ragged": tfrio.RaggedFeature("int64"),
}
each_mode = pytest.mark.parametrize(
    ("compressed", "options"),
    [
        (False, {"shuffle": True}),
        (False, {"shuffle": True, "rank": 2, "world_size": 3, "even": False}),
        (True, {}),
        (True, {"shuffle_window": 12}),
        (True, {"shuffle_buffer": 6}),
    ],
)


@pytest.fixture
def paths(tmp_path):
    return write_shards(tmp_path, COUNTS)


def epoch_of(paths, epoch, **options):
    loader = tfrio.Loader(paths, FEATURES, 4, **options)
    loader.set_epoch(epoch)
    return ids(loader)


def described(value):
    """Spell out a batch's classes, dtypes and values."""
    if isinstance(value, dict):
        return {name: described(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return list(map(described, value))
    if isinstance(value, tfrio.Ragged):
        return "ragged", described([value.flat_values, *value.nested_row_splits])
    if isinstance(value, tfrio.Sparse):
        return "sparse", described([value.indices, value.values, value.dense_shape])
    return str(value.dtype), value.tolist()


@each_mode
def test_each_pass_is_a_new_epoch_and_a_peek_is_none(tmp_path, compressed, options):
    paths = write_shards(tmp_path, COUNTS, compressed)
    epochs = [epoch_of(paths, epoch, **options) for epoch in range(3)]
    loader = Loader(paths, FEATURES, 4, **options)
    iter(loader)
    assert ids(itertools.islice(loader, 1)) == epochs[0][:1]
    assert ids(loader) == epochs[0]
    # This takes the last batch and never sees the end.
    assert ids(itertools.islice(loader, len(loader))) == epochs[1]
    assert ids(loader) == epochs[2]
    loader.set_epoch(1)
    assert ids(loader) == epochs[1]


@each_mode
def test_every_state_resumes_and_goes_on(tmp_path, compressed, options):
    paths = write_shards(tmp_path, COUNTS, compressed)
    first, second = (epoch_of(paths, epoch, **options) for epoch in range(2))
    loader = Loader(paths, FEATURES, 4, **options)
    for taken, state in enumerate([loader.state_dict() for _ in loader], 1):
        resumed = Loader(paths, FEATURES, 4, **options)
        resumed.load_state_dict(state)
        resumed.set_epoch(0)
        assert [ids(resumed), ids(resumed)] == [first[taken:], second]
    resumed.load_state_dict(loader.state_dict())
    assert ids(pickle.loads(pickle.dumps(resumed))) == second


def test_every_number_is_a_tensor(paths):
    assert described(next(iter(Loader(paths, MIXED, 3)))) == {
        "id": ("torch.int64", [0, 1, 2]),
        "text": ("object", [b"", b"x", b"xx"]),
        "list": (
            "sparse",
            [("torch.int64", part) for part in ([[1, 0], [2, 0], [2, 1]], [1, 1, 1], [3, 2])],
        ),
        "ragged": ("ragged", [("torch.int64", [1, 1, 1]), ("torch.int32", [0, 0, 1, 3])]),
    }


def test_ragged_and_sparse_tensors_keep_their_methods(paths):
    batch = next(iter(Loader(paths, MIXED, 3)))
    ragged, padded = batch["ragged"], torch.tensor([[9, 9], [1, 9], [1, 1]])
    assert torch.equal(ragged.to_tensor(9), padded)
    assert torch.equal(batch["list"].to_dense(9), padded)
    assert torch.equal(ragged[2], padded[2])
    assert ragged.row_lengths().tolist() == [0, 1, 2]
    for rows in (batch["id"] > 0, torch.tensor([1, 2]), [1, 2], slice(1, None)):
        assert described(ragged[rows])[1] == [("torch.int64", [1] * 3), ("torch.int32", [0, 1, 3])]
    assert described(pickle.loads(pickle.dumps(batch))) == described(batch)
    assert ragged.to("meta").row_splits.is_meta
    assert batch["list"].to("meta", non_blocking=True).values.is_meta


def test_ragged_reaches_embedding_bag(paths):
    ragged = next(iter(Loader(paths, MIXED, 4)))["ragged"]
    weights = torch.tensor([[0.0], [5.0]])
    bag = torch.nn.EmbeddingBag.from_pretrained(weights, mode="sum", include_last_offset=True)
    assert bag(ragged.values, ragged.row_splits).tolist() == [[0], [5], [10], [0]]


def test_whatever_arrays_a_transform_returns_become_tensors(paths):
    def transform(example, rng):
        row = np.arange(example["id"] + 1)
        return row[::-1], np.broadcast_to(row, row.shape), "name"

    mirrored, read_only, names = next(iter(Loader(paths, FEATURES, 2, transform=transform)))
    assert described(mirrored) == [("torch.int64", [0]), ("torch.int64", [1, 0])]
    assert described(read_only) == [("torch.int64", [0]), ("torch.int64", [0, 1])]
    assert names.tolist() == ["name"] * 2


def test_device_takes_every_tensor(paths):
    batch = next(iter(Loader(paths, MIXED, 3, device="meta")))
    assert all(t.is_meta for t in (batch["id"], batch["ragged"].values, batch["list"].indices))
    assert batch["text"].tolist() == [b"", b"x", b"xx"]


@pytest.mark.filterwarnings("error")
def test_pinning_with_no_gpu_changes_nothing(paths, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert ids(Loader(paths, FEATURES, 4, pin_memory=True)) == epoch_of(paths, 0)


@pytest.fixture
def cuda_calls(monkeypatch):
    """Stand in for CUDA. List the calls for each batch, by its first id, with their streams."""
    calls, thread = {}, threading.local()

    class Stream:
        def __init__(self, device, name="side"):
            self.name = f"{name} of {device}"

        def record_event(self):
            thread.last.append(f"event on {self.name}")
            return thread.last

        def wait_event(self, event):
            event.append(f"{self.name} waits")

    @contextlib.contextmanager
    def on_stream(stream):
        thread.stream = stream.name
        yield
        del thread.stream

    def note(tensor, call):
        thread.last = calls.setdefault(int(tensor[0]), [])
        thread.last.append(call)
        return tensor

    for name, function in {
        "is_available": lambda: True,
        "current_device": lambda: 1,
        "device": contextlib.nullcontext,
        "Stream": Stream,
        "stream": on_stream,
        "current_stream": lambda device: Stream(device, "main"),
    }.items():
        monkeypatch.setattr(torch.cuda, name, function)
    for name, method in {
        "pin_memory": lambda tensor: note(tensor, "pin"),
        "to": lambda tensor, to, non_blocking: note(tensor, (str(to), non_blocking, thread.stream)),
        "record_stream": lambda tensor, stream: note(tensor, f"kept for {stream.name}"),
    }.items():
        monkeypatch.setattr(torch.Tensor, name, method)
    return calls


def test_a_batch_is_copied_on_a_side_stream_that_the_callers_waits_for(paths, cuda_calls):
    loader = Loader(paths, FEATURES, 4, device="cuda", pin_memory=True)
    for step, batch in enumerate(loader, 1):
        assert cuda_calls[int(batch["id"][0])] == [
            "pin",
            ("cuda:1", True, "side of cuda:1"),
            "event on side of cuda:1",
            "main of cuda:1 waits",
            "kept for main of cuda:1",
        ]
        assert loader.state_dict()["records"] == min(4 * step, 50)
    assert len(cuda_calls) == 13


def test_all_epochs_copy_on_one_stream(paths, cuda_calls, monkeypatch):
    made, stream = [], torch.cuda.Stream
    monkeypatch.setattr(torch.cuda, "Stream", lambda gpu: made.append(gpu) or stream(gpu))
    loader = Loader(paths, FEATURES, 4, device="cuda")
    assert [len(list(loader)) for _ in range(3)] == [13] * 3
    assert made == [torch.device("cuda:1")]


def test_an_error_waits_for_the_batches_that_were_copied_ahead(paths, cuda_calls):
    flip(paths[0], offset_of(9) + 14)
    batches = iter(Loader(paths, FEATURES, 4, pin_memory=True))
    assert ids(itertools.islice(batches, 2)) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    with pytest.raises(tfrio.DataLossError, match="record 9"):
        next(batches)
    assert cuda_calls[4][0] == "pin"


@pytest.fixture
def varied(tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "varied") as writer:
        for n in (2, 2, 0, 1):
            words = np.array([b"w"] * n, object)
            writer.write_example(
                {"in/n": np.arange(n), "words": words, "pair": [b"a", b"b"], "rows": [n]}
            )
    return tmp_path / "varied"


@pytest.mark.parametrize("numbers", [[0, 1], [1, 2, 3], [2]])
@pytest.mark.parametrize(
    "features",
    [
        {"pair": tfrio.FixedLenFeature([2], "string")},
        {"in": {"n": tfrio.RaggedFeature("int64")}, "words": tfrio.RaggedFeature("string")},
        {"in/n": tfrio.VarLenFeature("int64"), "words": tfrio.VarLenFeature("string")},
        {"in/n": tfrio.FixedLenSequenceFeature([], "int64", True, -1)},
        {"words": tfrio.FixedLenSequenceFeature([], "string", True)},
        {"cut": tfrio.RaggedFeature("int64", "in/n", [tfrio.RaggedFeature.RowLengths("rows")])},
    ],
)
def test_collate_gives_the_loaders_batch(varied, features, numbers):
    source = tfrio.Source(varied, features)
    [batch] = DataLoader(Subset(source, numbers), 4, collate_fn=collate)
    [expected] = Loader(source[numbers], batch_size=4)
    assert described(batch) == described(expected)


@pytest.mark.parametrize("numbers", [[0, 1], [1, 2]])
def test_collate_gives_the_loaders_batch_of_sequences(tmp_path, numbers):
    lists = {
        "dense": tfrio.FixedLenSequenceFeature([], "int64"),
        "ragged": tfrio.RaggedFeature("int64"),
        "sparse": tfrio.VarLenFeature("int64"),
        "a": {"dense": tfrio.FixedLenSequenceFeature([], "int64")},
        "b": {"ragged": tfrio.RaggedFeature("int64")},
    }
    keys = ["dense", "ragged", "sparse", "a/dense", "b/ragged"]
    with tfrio.TFRecordWriter(tmp_path / "sequences") as writer:
        for n in (2, 2, 3):
            steps = {key: [[step] for step in range(n)] for key in keys}
            writer.write(tfrio.encode_sequence_example({"id": n}, steps))
    source = tfrio.Source(tmp_path / "sequences", FEATURES, sequence_features=lists)
    [batch] = DataLoader(source, batch_sampler=[numbers], collate_fn=collate)
    [expected] = Loader(source[numbers], batch_size=4)
    assert described(batch) == described(expected)


def test_collate_with_no_schema_stacks_or_lists(varied):
    batch = collate([tfrio.Source(varied)[n] for n in (0, 3)])
    assert described(batch["in/n"]) == [("torch.int64", [0, 1]), ("torch.int64", [0])]
    assert described(batch["pair"]) == ("object", [[b"a", b"b"]] * 2)
