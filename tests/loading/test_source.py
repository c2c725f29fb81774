import io
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfrio
from numbered import FEATURES, flip, offset_of, payload, write_shards
from support import ROOT, frame, require, run_python


@pytest.fixture
def paths(tmp_path):
    return write_shards(tmp_path, [0, 7, 0, 1, 12, 0])


def test_records_are_numbered_through_the_files(paths):
    source = tfrio.Source(paths, FEATURES)
    assert len(source) == 20
    assert [source.record(i) for i in range(20)] == [payload(i) for i in range(20)]
    assert [example["id"] for example in source] == list(range(20))
    assert source[np.int8(-1)]["id"] == 19
    assert source.batch([19, 0, 7, 7, -2])["id"].tolist() == [19, 0, 7, 7, 18]
    assert source.batch(np.arange(20, dtype=np.uint8)[::-9])["id"].tolist() == [19, 10, 1]
    assert source.batch([])["id"].shape == (0,)


def test_without_a_schema(paths):
    source = tfrio.Source(paths)
    assert source[3]["text"].tolist() == [b"xxx"]
    with pytest.raises(ValueError, match="features"):
        source.batch([0])


def test_sequence_examples(tmp_path):
    path = tmp_path / "data"
    records = [tfrio.encode_sequence_example({"id": n}, {"x": [[n]] * n}) for n in (1, 2)]
    path.write_bytes(frame(*records))
    steps = {"x": tfrio.FixedLenSequenceFeature([], "int64")}
    source = tfrio.Source(path, FEATURES, sequence_features=steps)
    assert source[1][1]["x"].tolist() == [2, 2]
    assert source.batch([1, 0])[1]["x"].tolist() == [[2, 2], [1, 0]]
    (batch,) = tfrio.Loader(path, FEATURES, 2, sequence_features=steps)
    assert batch[1]["x"].tolist() == [[1, 0], [2, 2]]


def test_wrong_indices(paths):
    source = tfrio.Source(paths, FEATURES)
    for index in (20, -21, 2**63):
        with pytest.raises(IndexError, match="20 records"):
            source[index]
        with pytest.raises(IndexError, match="20 records"):
            source.batch([index])
    for indices in ([0.5], [True], [[0]], 0):
        with pytest.raises(TypeError, match="integers"):
            source.batch(indices)


@pytest.mark.parametrize("features", [None, FEATURES])
def test_errors_say_where(paths, features):
    paths[3].write_bytes(frame(b"\xff"))
    flip(paths[4], offset_of(10, first=8) + 13)
    source = tfrio.Source(paths, features)
    with pytest.raises(tfrio.ParseError) as malformed:
        source[7]
    assert (malformed.value.path, malformed.value.record) == (str(paths[3]), 0)
    with pytest.raises(tfrio.DataLossError) as lost:
        source[10]
    where = lost.value.path, lost.value.record, lost.value.offset
    assert where == (str(paths[4]), 2, offset_of(10, first=8))


def test_compressed_files_are_read_at_random_too(tmp_path):
    source = tfrio.Source(write_shards(tmp_path, [3, 4], compressed=True), FEATURES)
    assert source.batch([6, 0, 2])["id"].tolist() == [6, 0, 2]


def test_pipes_are_refused_unread():
    reading, writing = os.pipe()
    os.write(writing, frame(b"a"))
    os.close(writing)
    with open(reading, "rb") as pipe:
        for reader in (tfrio.Source, lambda path: tfrio.Loader(path, FEATURES, 1)):
            for path in (pipe, f"/dev/fd/{reading}"):
                with pytest.raises(ValueError, match="read_batches"):
                    reader(path)
        assert pipe.read() == frame(b"a")


def test_file_objects(paths):
    def files():
        return [io.BytesIO(path.read_bytes()) for path in paths]

    assert tfrio.Source(files(), FEATURES).batch([9, 2, 3])["id"].tolist() == [9, 2, 3]
    for options in ({}, {"shuffle_buffer": 3}):
        loader = tfrio.Loader(files(), FEATURES, 20, **options)
        for _ in range(2):
            assert [sorted(batch["id"]) for batch in loader] == [list(range(20))]


def test_a_change_of_directory_does_not_change_the_data(paths, monkeypatch):
    monkeypatch.chdir(paths[1].parent)
    source = tfrio.Source(paths[1].name, FEATURES)
    loader = tfrio.Loader(paths[1].name, FEATURES, 7, shuffle_buffer=2)
    monkeypatch.chdir(ROOT)
    assert source[6]["id"] == 6
    assert sorted(next(iter(loader))["id"]) == list(range(7))


def test_pickle_and_repr(paths):
    source = tfrio.Source(paths, FEATURES)
    copy = pickle.loads(pickle.dumps(source))
    assert copy[13]["id"] == 13
    assert repr(copy) == repr(source) != repr(tfrio.Source(paths[::-1], FEATURES))
    script = "import sys, tfrio; print(tfrio.Source(sys.argv[1:]))"
    assert run_python(script, *paths).strip() == repr(source)


def test_threads_share_a_source(tmp_path):
    source = tfrio.Source(write_shards(tmp_path, [3] * 300), FEATURES)
    requests = np.random.default_rng(0).integers(900, size=(200, 50))
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(source.batch, requests))
    np.testing.assert_array_equal([batch["id"] for batch in batches], requests)


@pytest.mark.peer
def test_grain_recipe():
    require("grain")
    script = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"
    output = run_python(script, ROOT / "examples" / "grain_pipeline.py")
    assert output.splitlines()[-1] == "1000 records, 1000 different"
