"""Folders written by hand: finding them, their shards, and metadata that is wrong."""

import json
import multiprocessing
import os
import pickle
import struct
import sys
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

import tfrio
from support import require
from web_server import WebServer

CORE = "tensorflow_datasets.core.features"


def tensor(*axes, dtype="int64", **more):
    content = {"shape": {"dimensions": list(map(str, axes))}, "dtype": dtype, **more}
    return {"pythonClassName": f"{CORE}.tensor_feature.Tensor", "tensor": content}


def group(**features):
    name = f"{CORE}.features_dict.FeaturesDict"
    return {"pythonClassName": name, "featuresDict": {"features": features}}


def write(folder, features=None, shards=([0, 1], [2]), split=(), **info):
    """Write a folder whose records each hold one of the values of `shards` under "id"."""
    folder.mkdir(parents=True, exist_ok=True)
    train = {"name": "train", "shardLengths": [str(len(shard)) for shard in shards]} | dict(split)
    info = {"name": "data", "version": folder.name, "splits": [train]} | info
    (folder / "dataset_info.json").write_text(json.dumps(info))
    (folder / "features.json").write_text(json.dumps(features or group(id=tensor())))
    for number, values in enumerate(shards):
        with tfrio.TFRecordWriter(shard(folder, number, len(shards))) as writer:
            for value in values:
                writer.write(tfrio.encode_example({"id": value}))
    return folder


def shard(folder, number, count=2):
    return folder / f"data-train.tfrecord-{number:05}-of-{count:05}"


def ids(*arguments, **keywords):
    return [record["id"] for record in tfrio.tfds.load(*arguments, **keywords)]


def test_the_latest_finished_version_is_found(tmp_path):
    for version in ("1.9.0", "1.10.0", "2.0.0.incompleteAB12", "incomplete.AB12_2.0.0"):
        write(tmp_path / "data" / "small" / version)
    (tmp_path / "data/small/3.0.0").mkdir()
    for folder in ("data/small", "data", "."):
        assert tfrio.tfds.info(tmp_path / folder).version == "1.10.0"


def test_several_configs_are_listed(tmp_path):
    write(tmp_path / "small/1.0.0")
    write(tmp_path / "large/1.0.0")
    with pytest.raises(ValueError, match="several configs.*large.*small"):
        tfrio.tfds.load(tmp_path, "train")


def test_missing_metadata_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no dataset_info.json"):
        tfrio.tfds.info(tmp_path)
    (write(tmp_path) / "features.json").unlink()
    with pytest.raises(FileNotFoundError, match="features.json"):
        tfrio.tfds.info(tmp_path)


def test_only_the_shards_that_are_read_need_exist(tmp_path):
    shard(write(tmp_path), 1).unlink()
    source = tfrio.tfds.load(tmp_path, "train")
    assert len(source) == 3 and source[1] == {"id": 1}
    assert [b["id"].tolist() for b in tfrio.Loader(source[:2], batch_size=2)] == [[0, 1]]
    with pytest.raises(FileNotFoundError, match="00001-of-00002"):
        source[2]


def test_threads_scan_a_shard_once(tmp_path):
    size = shard(write(tmp_path, shards=[range(5000)]), 0, 1).stat().st_size
    with WebServer(tmp_path, latency=0.01) as server, ThreadPoolExecutor(6) as threads:
        source = tfrio.tfds.load(server.url, "train")
        server.clear_log()
        assert list(threads.map(source.__getitem__, range(6))) == [{"id": n} for n in range(6)]
        assert size <= server.sent < 1.1 * size


def read_in_a_worker(source):
    """Return whether a forked process, which ends as a DataLoader's does, can read record 1."""
    worker = multiprocessing.get_context("fork").Process(target=source.record, args=[1])
    worker.start()
    worker.join()
    return worker.exitcode == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_workers_scan_a_shard_once_and_leave_nothing_behind(tmp_path, monkeypatch):
    size = shard(write(tmp_path, shards=[range(5000)]), 0, 1).stat().st_size
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    with WebServer(tmp_path) as server:
        source = tfrio.tfds.load(server.url, "train")
        server.clear_log()
        assert read_in_a_worker(source) and read_in_a_worker(pickle.loads(pickle.dumps(source)))
        assert source[2] == {"id": 2}
        assert size <= server.sent < 1.1 * size
    del source
    assert os.listdir(temporary) == []


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_shard_that_a_worker_read_is_held_to_its_version(tmp_path):
    source = tfrio.tfds.load(write(tmp_path), "train")
    assert read_in_a_worker(source)
    write(tmp_path, shards=([5, 6], [2]))
    with pytest.raises(tfrio.DataLossError, match="has changed.*Open the data again"):
        source[0]


@pytest.mark.parametrize("other", [([5, 6], [2]), ([0, 1], [7])])
def test_a_state_fits_a_copy_of_its_folder_but_no_other(tmp_path, other):
    def loader(folder):
        return tfrio.Loader(tfrio.tfds.load(folder, "train"), batch_size=1)

    next(iter(first := loader(write(tmp_path / "first"))))
    (resumed := loader(write(tmp_path / "copy"))).load_state_dict(first.state_dict())
    assert [batch["id"].tolist() for batch in resumed] == [[1], [2]]
    with pytest.raises(ValueError, match="other data"):
        loader(write(tmp_path / "other", shards=other)).load_state_dict(first.state_dict())


def test_an_empty_slice_is_an_empty_source(tmp_path):
    assert ids(write(tmp_path), "train[2:1]") == []


@pytest.mark.parametrize("stated", [1, 3])
def test_a_count_that_disagrees_is_data_loss(tmp_path, stated):
    features = group(id=tensor(-1))
    source = tfrio.tfds.load(
        write(tmp_path, features, split={"shardLengths": [stated, 1]}), "train"
    )
    for read in (lambda: source[0], lambda: tfrio.windows(source, {"id": 0})):
        with pytest.raises(tfrio.DataLossError, match=f"00000-of-00002.*{stated} records"):
            read()


def test_a_template_may_name_a_folder_inside(tmp_path):
    write(tmp_path, split={"filepathTemplate": "{SPLIT}/[{SHARD_INDEX}]{NUM_SHARDS}"})
    (tmp_path / "train").mkdir()
    for number in (0, 1):
        shard(tmp_path, number).rename(tmp_path / f"train/[0000{number}]00002")
    assert ids(tmp_path, "train") == [0, 1, 2]


@pytest.mark.parametrize(
    "changes",
    [
        {"name": "../data"},
        {"name": "/data"},
        {"split": {"filepathTemplate": "a/../../{SHARD_INDEX}"}},
        {"split": {"filepathTemplate": "..\\{SHARD_INDEX}"}},
        {"split": {"filepathTemplate": "file:///{SHARD_INDEX}"}},
        {"name": ".", "split": {"filepathTemplate": ".{DATASET}/{SHARD_INDEX}"}},
    ],
)
def test_no_name_leads_out_of_the_folder(tmp_path, changes):
    with pytest.raises(tfrio.ParseError, match="leads out of the folder"):
        tfrio.tfds.load(write(tmp_path, **changes), "train")


@pytest.mark.parametrize(
    ("stored", "name"), [("array_record", "ArrayRecord"), ("parquet", "Parquet")]
)
def test_other_formats_are_refused_by_name(tmp_path, stored, name):
    with pytest.raises(ValueError, match=f"stored as {name}"):
        tfrio.tfds.load(write(tmp_path, fileFormat=stored), "train")
    write(tmp_path, fileFormat=stored, alternativeFileFormats=["tfrecord"])
    assert ids(tmp_path, "train") == [0, 1, 2]


@pytest.mark.parametrize(
    "node",
    [
        {"pythonClassName": "planted.Tensor", "tensor": {"dtype": "int64"}},
        {"pythonClassName": "planted.Tensor", "jsonFeature": {"json": "{}"}},
        {"type": "planted.Tensor", "content": {}},
    ],
)
def test_an_unknown_class_is_named_and_never_imported(tmp_path, monkeypatch, node):
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    write(tmp_path, group(id=tensor(), inner=group(odd=node)))
    with pytest.raises(ValueError, match=r"'inner/odd'.*'planted.Tensor'.*keys="):
        tfrio.tfds.load(tmp_path, "train")
    assert list(tfrio.tfds.load(tmp_path, "train[:1]", keys=["id"])) == [{"id": 0}]
    assert tfrio.tfds.info(tmp_path).splits == {"train": 3}
    assert "planted" not in sys.modules


def test_keys_select_by_path_or_prefix(tmp_path):
    absent = tensor(-1)
    members = {"id": tensor(), "id/source": absent, "a": group(x=absent, y=absent), "ab": absent}
    write(tmp_path, group(**members))

    def names(*keys):
        record = tfrio.tfds.load(tmp_path, "train", keys=keys)[0]
        return {name: list(v) if isinstance(v, dict) else None for name, v in record.items()}

    assert names("id") == {"id": None}
    assert names("a") == names("a/") == {"a": ["x", "y"]}
    assert names("a/y", "id/") == {"id/source": None, "a": ["y"]}
    with pytest.raises(ValueError, match="no feature is at or under 'i'.*'a/x'"):
        names("i")


def test_metadata_written_by_hand(tmp_path):
    features = {"features_dict": {"features": {"id": {"class_label": {}, "note": 1}}}}
    write(tmp_path, features, splits=[{"name": "train", "shard_lengths": [2, 1]}, {"name": "x"}])
    path = tmp_path / "features.json"
    path.write_text(path.read_text(), "utf-8-sig")
    (tmp_path / "id.labels.txt").write_bytes("\ufeffa\r\nb c\r\n\r\n".encode())
    info = tfrio.tfds.info(tmp_path)
    assert (info.splits, info.labels) == ({"train": 3, "x": 0}, {"id": ["a", "b c"]})
    assert ids(tmp_path, "all") == [0, 1, 2]


def nested(depth):
    return group(a=nested(depth - 1)) if depth else tensor()


BAD_FEATURES = {
    "not valid JSON": "{",
    "must be an object": "[]",
    "nested too deeply": "[" * 200_000,
    "limit of 16 MiB": " " * (17 << 20),
    "deeper than the limit": nested(40),
    "limit of 32768 features": group(**{str(n): group() for n in range(40_000)}),
    "limit of 1024 bytes": group(**{"a" * 2000: tensor()}),
    "must be a FeaturesDict": tensor(),
    "'a': a feature must be an object": group(a=None),
    "'a': it names no class": group(a={}),
    "'a': it has no dtype": group(a=tensor(dtype="")),
    "'a': a length must be": group(a=tensor(-2)),
    "'a': .*too large": group(a=tensor(10**14, 10**14)),
    "'a': .*limit of 32 axes": group(a=tensor(*[1] * 100)),
    "'a': strings cannot": group(a=tensor(dtype="string", encoding="zlib")),
    "given twice": group(**{"a": group(b=tensor()), "a/b": tensor()}),
}
BAD_INFO = {
    "splits must be a list": {"splits": {"train": {}}},
    "a name must have": {"name": ""},
    "same name": {"splits": [{"name": "train"}] * 2},
    "a shard's length must be.*-1": {"split": {"shardLengths": [-1]}},
    "a shard's length must be.*1.5": {"split": {"shardLengths": [1.5]}},
    "a shard's length must be.*999": {"split": {"shardLengths": ["9" * 5000]}},
    "limit of .* shards": {"split": {"shardLengths": [1] * 300_000}},
    "no shardLengths": {"split": {"shardLengths": [], "numShards": "2"}},
    "number the shards": {"split": {"filepathTemplate": "data"}},
    "unknown variable": {"split": {"filepathTemplate": "{SHARD_INDEX}{DATASET.__class__}"}},
}


@pytest.mark.slow
@pytest.mark.parametrize("message", BAD_FEATURES)
def test_bad_features(tmp_path, message):
    bad = BAD_FEATURES[message]
    (write(tmp_path) / "features.json").write_text(bad if isinstance(bad, str) else json.dumps(bad))
    with pytest.raises(tfrio.ParseError, match=f"features.json: .*{message}"):
        tfrio.tfds.info(tmp_path)


@pytest.mark.parametrize("message", BAD_INFO)
def test_bad_info(tmp_path, message):
    with pytest.raises(tfrio.ParseError, match=f"dataset_info.json: .*{message}"):
        tfrio.tfds.load(write(tmp_path, **BAD_INFO[message]), "train")


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (zlib.compress(bytes(1 << 20)), "holds over 16 bytes"),
        (zlib.compress(bytes(16))[:-2], "cut short"),
        (zlib.compress(bytes(8)), "do not fit the shape"),
        (b"plain", "header"),
        ([], "expected 1"),
    ],
    ids=range(5),
)
def test_a_bad_encoded_tensor_names_its_record(tmp_path, stored, message):
    sound = zlib.compress(struct.pack("<2q", 4, 5))
    write(tmp_path, group(id=tensor(2, encoding="zlib")), shards=[[sound, stored]])
    source = tfrio.tfds.load(tmp_path, "train")
    assert source[0]["id"].tolist() == [4, 5]
    with pytest.raises(tfrio.ParseError, match=f"00000-of-00001: record 1: .*'id'.*{message}"):
        source.batch([0, 1])


def test_a_remote_folder(tmp_path):
    require("fsspec", "aiohttp")
    write(tmp_path / "1.0.0", group(id={"classLabel": {}}))
    write(tmp_path / "2.0.0", name="%2e%2e/1.0.0/data")
    with WebServer(tmp_path) as server:
        assert tfrio.tfds.info(f"{server.url}/1.0.0").labels == {}
        source = tfrio.tfds.load(f"{server.url}/1.0.0", "train[1:]")
        assert not [request for request in server.requests if "tfrecord" in request[1]]
        assert [record["id"] for record in source] == [1, 2]
        with pytest.raises(tfrio.ParseError, match="leads out of the folder"):
            tfrio.tfds.load(f"{server.url}/2.0.0", "train")
