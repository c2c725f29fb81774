"""`tfrio inspect` on a folder of TensorFlow Datasets."""

import json

import numpy as np
import pytest

import tfrio
from support import frame, main


@pytest.fixture
def folder(tmp_path):
    """A data set whose test split has not been downloaded."""
    folder = tmp_path / "toy" / "1.0.0"
    folder.mkdir(parents=True)
    splits = [{"name": "train", "shardLengths": ["2"]}, {"name": "test", "shardLengths": ["1500"]}]
    info = {"name": "toy", "version": "1.0.0", "splits": splits}
    (folder / "dataset_info.json").write_text(json.dumps(info))
    package = "tensorflow_datasets.core.features"
    action = {
        "pythonClassName": f"{package}.tensor_feature.Tensor",
        "tensor": {"shape": {"dimensions": ["10", "7"]}, "dtype": "float32", "encoding": "none"},
    }
    features = {
        "pythonClassName": f"{package}.features_dict.FeaturesDict",
        "featuresDict": {"features": {"action": action, "odd": {"pythonClassName": "my.Own"}}},
    }
    (folder / "features.json").write_text(json.dumps(features))
    record = tfrio.encode_example({"action": np.zeros(70, np.float32)})
    (folder / "toy-train.tfrecord-00000-of-00001").write_bytes(frame(record, record))
    return folder


def test_splits_shapes_and_code_that_runs(folder, capsys):
    assert main(["inspect", str(folder.parent)]) == 0
    out = capsys.readouterr().out
    lines = {" ".join(line.split()) for line in out.splitlines()}
    assert {"train 2", "test 1,500", "action float32 [10, 7]"} <= lines
    assert "my.Own" in out
    defined = {}
    exec(out[out.index("import tfrio") :], defined)
    assert defined["source"][1]["action"].shape == (10, 7)


def test_json_keeps_the_report_on_the_files(folder, capsys):
    assert main(["inspect", "--json", str(folder)]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["records"], report["tfds"]["splits"]) == (2, {"train": 2, "test": 1500})
    assert main(["inspect", "--json", str(folder.parent)]) == 0
    assert json.loads(capsys.readouterr().out) == report
    (folder / "toy-train.tfrecord-00000-of-00001").unlink()
    assert main(["inspect", "--json", str(folder)]) == 0
    assert json.loads(capsys.readouterr().out) == {"tfds": report["tfds"]}


def test_shards_are_held_to_the_metadata(folder, capsys):
    assert main(["inspect", str(folder)]) == 0
    assert "the split 'test' lacks" in capsys.readouterr().out
    (folder / "toy-train.tfrecord-00000-of-00001").write_bytes(b"")
    assert main(["inspect", str(folder)]) == 1
    assert "toy-train.tfrecord-00000-of-00001: " in capsys.readouterr().out


def test_a_large_folder_is_only_listed(folder, capsys, monkeypatch):
    monkeypatch.setattr("tfrio._cli.inspect._MOST_TFDS_BYTES_READ", 0)
    info = folder / "dataset_info.json"
    info.write_text(info.read_text().replace('["2"]', '["2", "2"]'))
    (folder / "toy-train.tfrecord-00000-of-00001").rename(
        folder / "toy-train.tfrecord-00000-of-00002"
    )
    assert main(["inspect", str(folder)]) == 1
    out = capsys.readouterr().out
    assert "were not read" in out and "toy-train.tfrecord-00001-of-00002" in out


@pytest.mark.parametrize(
    "command", ["count", "head", "verify", "index", "inspect --schema", "convert"]
)
def test_every_command_takes_the_folder_above(folder, command):
    info = folder / "dataset_info.json"
    info.write_text(info.read_text().replace('["1500"]', "[]"))
    output = [str(folder.parent.parent / "out")] * (command == "convert")
    assert main([*command.split(), str(folder.parent), *output]) == 0


def test_broken_metadata_does_not_hide_the_records(folder, capsys):
    (folder / "features.json").write_text('{"pythonClassName": ')
    assert main(["inspect", str(folder)]) == 0
    out, err = capsys.readouterr()
    assert "action" in out
    assert "features.json" in err
