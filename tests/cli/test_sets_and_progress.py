"""Sets of shards, folders of indexes, and progress."""

import gzip
import io
import json
import os
import sys
from pathlib import Path

import pytest

import tfrio
from support import frame, main, require
from tfrio._cli import progress

RECORDS = [tfrio.encode_example({"id": n}) for n in range(30)]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("set")
    for number in (0, 2):
        Path(f"set/t-0000{number}-of-00003").write_bytes(frame(*RECORDS))
    Path("plain").write_bytes(frame(*RECORDS))
    Path("packed.gz").write_bytes(gzip.compress(frame(*RECORDS)))


@pytest.mark.parametrize("path", ["set", "set/t-*"])
def test_verify_fails_on_a_missing_shard(capsys, path):
    assert main(["verify", path]) == 1
    assert capsys.readouterr().out.startswith("set/t-00001-of-00003: ")
    assert main(["verify", "--json", path]) == 1
    report = json.loads(capsys.readouterr().out)
    assert [damage["path"] for damage in report["damage"]] == ["set/t-00001-of-00003"]
    assert report["records"] == 60


def test_verify_finds_the_gap_in_a_pattern_that_the_shell_expanded(capsys):
    listed = ["set/t-00000-of-00003", "set/t-00002-of-00003"]
    assert main(["verify", *listed]) == 1
    assert capsys.readouterr().out.startswith("set/t-00001-of-00003: ")
    assert main(["verify", listed[0]]) == 0
    Path("set/t-00001-of-00003").touch()
    assert main(["verify", *listed]) == 0


@pytest.mark.parametrize("paths", ["set", "set/t-*", "set/t-00000-of-00003 set/t-00002-of-00003"])
@pytest.mark.parametrize(
    "command",
    ["count {}", "head {}", "index {}", "inspect {}", "inspect --schema {}", "convert {} out"],
)
def test_every_command_fails_on_it(capsys, command, paths):
    assert main(command.format(paths).split()) == 1
    assert "t-00001-of-00003" in "".join(capsys.readouterr())
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    ("command", "status"),
    [("count", 0), ("verify", 0), ("index", 0), ("inspect", 0), ("head", 1), ("convert", 1)],
)
def test_a_folder_of_splits_can_be_checked_but_not_read_as_one(capsys, command, status):
    os.mkdir("splits")
    for split in ("train", "test"):
        Path(f"splits/{split}.tfrecord").write_bytes(frame(*RECORDS))
    assert main([command, "splits", *["out"] * (command == "convert")]) == status
    assert ("train" in capsys.readouterr().err) == bool(status)


def test_inspect_sees_the_cut_that_an_index_shows(capsys):
    tfrio.build_index("plain")
    os.truncate("plain", len(frame(*RECORDS[:20])))
    assert main(["inspect", "plain"]) == 1
    assert "index" in capsys.readouterr().out


@pytest.mark.parametrize(
    "command",
    [
        "convert plain {}/a",
        "convert plain {}/",
        "repair plain {}/b",
        "index plain -o {}/c",
        "head plain -n {}",
    ],
)
def test_no_password_is_printed(capsys, tmp_path, command):
    require("fsspec")
    main(command.format(f"memory://user:secret@{tmp_path.name}").split())
    said = "".join(capsys.readouterr())
    assert tmp_path.name in said and "secret" not in said


def test_a_compressed_file_gets_an_index_beside_it(capsys):
    assert main(["index", "packed.gz"]) == 0
    assert os.path.isfile(capsys.readouterr().out.strip())
    assert tfrio.Source("packed.gz").record(29) == RECORDS[29]


def test_indexes_go_into_a_folder_where_a_source_finds_them(capsys):
    assert main(["index", "plain", "packed.gz", "-o", "indexes/"]) == 0
    written = {name: os.stat(name) for name in capsys.readouterr().out.split()}
    assert len(written) == 2
    assert len(tfrio.Source(["plain", "packed.gz"], index="indexes")) == 60
    assert {entry.inode() for entry in os.scandir("indexes")} == {
        s.st_ino for s in written.values()
    }
    assert main(["index", "plain", "packed.gz", "-o", "indexes"]) == 0


@pytest.mark.parametrize("name", ["plain", "packed.gz"])
@pytest.mark.parametrize("command", ["convert {} out", "repair {} out", "index {}", "verify {}"])
def test_progress_follows_the_bytes_of_a_file(monkeypatch, command, name):
    screen, bars = io.StringIO(), []
    screen.isatty = lambda: True
    make_bar = progress.progress
    monkeypatch.setattr(progress, "progress", lambda *a: bars.append(make_bar(*a)) or bars[-1])
    monkeypatch.setattr(sys, "stderr", screen)
    assert main(command.format(name).split()) == 0
    assert bars[0].n == bars[0].total == os.path.getsize(name)
