import collections.abc
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrio
from numbered import FEATURES, payload, write_shards
from support import frame, require

COUNT = 20


@pytest.fixture(scope="module", params=["plain", "compressed"])
def source(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("subsets")
    return tfrio.Source(write_shards(folder, [7, 0, 13], request.param == "compressed"), FEATURES)


@pytest.mark.slow
@given(st.data())
def test_subsets_of_subsets_are_those_of_numpy(source, data):
    expected = np.arange(COUNT)
    for _ in range(3):
        count = len(expected)
        numbers = st.lists(st.integers(-count, count - 1)) if count else st.just([])
        mask = st.lists(st.booleans(), min_size=count, max_size=count)
        index = data.draw(st.slices(count) | numbers | mask | mask.map(lambda m: np.array(m, bool)))
        source, expected = source[index], expected[index]
        assert [example["id"] for example in source] == expected.tolist()
        assert source.batch(range(-len(source), 0))["id"].tolist() == expected.tolist()
        assert [e["id"] for e in source.__getitems__(range(len(source)))] == expected.tolist()


def test_a_subset_is_a_source_of_its_own(source):
    indices = np.array([9, 2, 2])
    subset = source[indices]
    indices[0] = 0
    assert subset.record(0) == payload(9)
    assert pickle.loads(pickle.dumps(subset))[-3]["id"] == 9
    assert source[5 :: 2**70].batch([0])["id"].tolist() == [5]
    names = [repr(each) for each in (source, subset, source[:3], source[1:4], source[[9, 2, 3]])]
    assert len(set(names)) == len(names)
    assert repr(source[:]) == repr(source)


@pytest.mark.parametrize(
    ("index", "error", "message"),
    [
        ([0, COUNT], IndexError, "20 records"),
        (np.array([2**64 - 1], np.uint64), IndexError, "20 records"),
        ([True] * 3, IndexError, "mask"),
        ([0.5], TypeError, "integers"),
        ("id", TypeError, "integers"),
        ((1, 2), TypeError, "one axis"),
    ],
)
def test_wrong_subsets(source, index, error, message):
    with pytest.raises(error, match=message):
        source[index]


@pytest.mark.peer
def test_a_tensor_of_one_number_picks_a_subset_as_an_array_does(source):
    require("torch")
    import torch

    assert source[torch.tensor([3])].batch([0])["id"].tolist() == [3]
    assert source[7:8][torch.tensor([True])].batch([0])["id"].tolist() == [7]
    assert source[torch.tensor(3)]["id"] == 3


def test_a_slice_takes_no_memory(tmp_path):
    (tmp_path / "empty").write_bytes(frame(b"") * 1_000_000)
    source = tfrio.Source(tmp_path / "empty")
    tracemalloc.start()
    subset = source[10:][::-2]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(subset), subset[0]) == (499_995, {})
    assert peak < 20_000


def test_a_subclass_that_changes_records_does_so_for_a_data_loader_too(tmp_path):
    class Doubled(tfrio.Source):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)["id"]

    assert Doubled(write_shards(tmp_path, [5]), FEATURES).__getitems__([4, 1]) == [8, 2]


def test_a_source_shows_its_schema_and_yields_its_records(source, tmp_path):
    source.features.clear()
    assert (source[2:].features, source.sequence_features) == (FEATURES, None)
    assert isinstance(source, collections.abc.Iterable)
    with tfrio.TFRecordWriter(tmp_path / "copy", features=source.features) as writer:
        writer.write_batch({"id": np.arange(5000)})
    copy = tfrio.Source(tmp_path / "copy", FEATURES)
    assert [example["id"] for example in copy[::-1]] == list(range(5000))[::-1]
