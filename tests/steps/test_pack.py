"""Packed rows, beside those of a plain loop over the documents."""

import json
import pickle

import numpy as np
import pytest

import tfrio
from support import ROOT, frame, require, run_python
from web_server import WebServer

KEYS = ("tokens", "segment_ids", "positions")
TOKENS = {"tokens": tfrio.RaggedFeature("int32")}


def documents_of(lengths, first=1):
    return np.split(np.arange(sum(lengths)) + first, np.cumsum(lengths)[:-1])


def write(path, documents, options=None, features=TOKENS, **more):
    with tfrio.TFRecordWriter(path, options, features=features, **more) as writer:
        writer.write_batch({"tokens": documents})
    return path


def packed_plainly(documents, length):
    cells = [(token, number) for number, document in enumerate(documents) for token in document]
    rows = []
    for start in range(0, len(cells), length):
        tokens, owners = zip(*cells[start : start + length], strict=True)
        ids = [sorted(set(owners)).index(owner) + 1 for owner in owners]
        positions = [place - owners.index(owner) for place, owner in enumerate(owners)]
        rows.append([[*part, *[0] * (length - len(part))] for part in (tokens, ids, positions)])
    return rows


def listed(rows):
    return [[row[key].tolist() for key in KEYS] for row in rows]


def unbatched(batches):
    return [list(row) for batch in listed(batches) for row in zip(*batch, strict=True)]


@pytest.mark.parametrize("seed", range(20))
def test_rows_equal_those_of_a_plain_loop(tmp_path, seed):
    rng = np.random.default_rng(seed)
    documents = documents_of([*rng.choice([0, 0, 1, 2, 4, 7, 30], 12), 1])
    split, length = rng.integers(13), int(rng.choice([1, 2, 4, 7, 500]))
    paths = [
        write(tmp_path / "a", documents[:split]),
        write(tmp_path / "b", documents[split:], "GZIP"),
    ]
    chosen = [*rng.integers(0, 13, 9), 12] if seed % 2 else range(13)
    rows = tfrio.pack(tfrio.Source(paths, TOKENS)[chosen], "tokens", length)
    expected = packed_plainly([documents[n] for n in chosen], length)
    assert listed(pickle.loads(pickle.dumps(rows))) == expected
    numbers = rng.integers(0, len(rows), 8)
    assert unbatched([rows.batch(numbers)]) == [expected[n] for n in numbers]
    assert listed(pickle.loads(pickle.dumps(rows[::-1]))) == expected[::-1]
    assert rows.batch([])["positions"].shape == (0, length)


@pytest.mark.parametrize(
    "spec",
    [
        None,
        tfrio.VarLenFeature("int16"),
        tfrio.RaggedFeature("float32", value_key="ids"),
        tfrio.FixedLenFeature([3], "uint8"),
        tfrio.FixedLenSequenceFeature([], "int32", allow_missing=True),
        tfrio.RawFeature([-1], "uint16"),
    ],
    ids=repr,
)
def test_each_kind_of_list(tmp_path, spec):
    documents, features = documents_of([3, 3, 3]), spec and {"tokens": spec}
    source = tfrio.Source(write(tmp_path / "a", documents, features=features), features)
    rows = tfrio.pack(source, "tokens", 4)
    assert listed(rows) == packed_plainly(documents, 4)
    dtypes = [np.int64 if spec is None else spec.dtype, np.int32, np.int32]
    assert [rows[0][key].dtype for key in KEYS] == dtypes
    assert [rows.features[key].dtype for key in KEYS] == dtypes


def test_rows_can_be_saved_as_records(tmp_path):
    rows = tfrio.pack(
        tfrio.Source(write(tmp_path / "a", documents_of([3, 4])), TOKENS), "tokens", 5
    )
    paths = tfrio.write_shards(tmp_path / "rows", rows, processes=1)
    assert listed(tfrio.Source(paths, rows.features)) == packed_plainly(documents_of([3, 4]), 5)


def test_a_feature_list(tmp_path):
    documents = documents_of([3, 0, 4])
    records = [tfrio.encode_sequence_example(None, {"tokens": tokens}) for tokens in documents]
    (tmp_path / "a").write_bytes(frame(*records))
    lists = {"tokens": tfrio.FixedLenSequenceFeature([], "int64")}
    rows = tfrio.pack(tfrio.Source(tmp_path / "a", sequence_features=lists), "tokens", 5)
    assert listed(rows) == packed_plainly(documents, 5)


@pytest.mark.parametrize("options", [None, "GZIP"])
@pytest.mark.parametrize("order", [{"shuffle": True}, {"shuffle_window": 16}])
def test_a_loader_gives_each_row_once_among_ranks(tmp_path, options, order):
    documents = documents_of(np.random.default_rng(0).integers(0, 40, 60))
    rows = tfrio.pack(tfrio.Source(write(tmp_path / "a", documents, options), TOKENS), "tokens", 8)
    loaders = [tfrio.Loader(rows, batch_size=5, rank=n, world_size=2, **order) for n in range(2)]
    found = [row for loader in loaders for row in unbatched(loader)]
    assert found != sorted(found) == packed_plainly(documents, 8)


def test_a_state_is_for_the_same_rows(tmp_path):
    source = tfrio.Source(write(tmp_path / "a", documents_of([5, 5, 5])), TOKENS)
    state = tfrio.Loader(tfrio.pack(source, "tokens", 8), batch_size=1).state_dict()
    for other in (tfrio.pack(source, "tokens", 9), tfrio.pack(source[::-1], "tokens", 8)):
        with pytest.raises(ValueError, match="other data"):
            tfrio.Loader(other, batch_size=1).load_state_dict(state)


def test_one_pass_and_then_only_the_records_of_a_row(tmp_path):
    require("fsspec", "aiohttp")
    documents = documents_of([300] * 2000, first=2**21)
    size = write(tmp_path / "data", documents, index=True).stat().st_size
    with WebServer(tmp_path) as server:
        source = tfrio.Source(f"{server.url}/data", TOKENS)
        server.clear_log()
        tfrio.pack(source, "tokens", 64, index=tmp_path / "index")
        assert 0.9 * size < server.sent < 1.1 * size

        server.clear_log()
        rows = tfrio.pack(source[1000:], "tokens", 400, index=tmp_path / "index")
        assert server.sent < size / 100
        server.clear_log()
        assert rows[1]["tokens"].tolist() == [*documents[1001][100:], *documents[1002][:200]]
        assert server.sent == 2 * size / 2000
    (index,) = (tmp_path / "index").glob("*steps*")
    assert index.stat().st_size < 8.5 * 2000


def test_an_index_that_miscounts_a_record_is_refused(tmp_path):
    documents = [[1] * 200, [2, 2], [300], [3] * 200]
    path = write(tmp_path / "a", documents)
    tfrio.pack(tfrio.Source(path, TOKENS), "tokens", 8, index=tmp_path / "index")
    write(path, [documents[n] for n in (0, 2, 1, 3)])
    with pytest.raises(tfrio.DataLossError, match="stale"):
        list(tfrio.pack(tfrio.Source(path, TOKENS), "tokens", 8, index=tmp_path / "index"))


@pytest.mark.parametrize(
    ("features", "key", "length", "message"),
    [
        (TOKENS, "token", 4, "no feature 'token'.*'tokens'"),
        (None, "token", 4, "record 0: feature 'token'.*missing.*'tokens'"),
        ({"token": tfrio.RaggedFeature("int64")}, "token", 4, "no record .* has any values"),
        ({"tokens": tfrio.RaggedFeature("string")}, "tokens", 4, "needs a list of numbers"),
        ({"tokens": tfrio.FixedLenFeature([], "int64")}, "tokens", 4, "needs a list of numbers"),
        ({"tokens": tfrio.FixedLenFeature([1, 2], "int64")}, "tokens", 4, "needs a list"),
        ({"tokens": tfrio.ShapedFeature("int64")}, "tokens", 4, "needs a list"),
        ({"tokens": tfrio.RaggedFeature("int8")}, "tokens", 4, "record 0: .*does not fit in int8"),
        (None, "positions", 4, "of its own"),
        (TOKENS, "tokens", 0, "length"),
        (TOKENS, "tokens", 2**31, "length"),
    ],
)
def test_what_cannot_be_packed_is_named(tmp_path, features, key, length, message):
    with pytest.raises(ValueError, match=message):
        tfrio.pack(tfrio.Source(write(tmp_path / "a", [[1, 200]]), features), key, length)


TRAINING = """
    import json, os, sys
    sys.path.insert(0, sys.argv[1])
    import torch._dynamo  # Each rank would otherwise import it for itself.
    import train_language_model as example

    def logging(model, batch, loss_of=example.loss_of):
        with open(f"{folder}/{torch.distributed.get_world_size()}.jsonl", "a") as log:
            print(json.dumps(batch["tokens"].ravel().tolist()), file=log)
        return loss_of(model, batch)

    folder, example.loss_of = sys.argv[2], logging
    example.stop_and_resume(folder)
"""


@pytest.mark.peer
@pytest.mark.slow
def test_the_example_trains_on_each_token_once_in_the_right_shares(tmp_path):
    require("torch")
    # Each token is unique. One corpus has long documents and the other short ones.
    write(tmp_path / "books.gz", documents_of([448] * 12), "GZIP")
    write(tmp_path / "chats.gz", documents_of([9] * 256, first=5377), "GZIP")
    run_python(TRAINING, ROOT / "examples", tmp_path)
    on_two, on_three = (
        np.concatenate(
            list(map(json.loads, (tmp_path / f"{ranks}.jsonl").read_text().splitlines()))
        )
        for ranks in (2, 3)
    )
    assert sorted([*on_two, *on_three]) == list(range(1, 7681))
    assert len(on_two) == 2 * 6 * 4 * 64
    for tokens in (on_two, on_three):
        assert np.mean(tokens <= 5376) == pytest.approx(0.7, abs=0.02)
