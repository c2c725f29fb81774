"""The command gives one line, never a traceback, whatever fails around it."""

import sys

import pytest

import tfrio
from support import frame, main, require


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").write_bytes(frame(tfrio.encode_example({"x": 1})))


def test_a_file_systems_own_error_is_one_line(capsys, tmp_path):
    require("fsspec")
    url = f"zip://member::file://{tmp_path}/data"
    assert main(["count", url]) == 1
    assert capsys.readouterr().err == f"tfrio: {url}: BadZipFile: File is not a zip file\n"


@pytest.mark.parametrize(
    ("stream", "argv", "message"),
    [
        ("stdout", ["count", "data"], "tfrio: standard output is closed\n"),
        ("stdin", ["count", "-"], "tfrio: standard input is closed\n"),
        ("stdin", ["convert", "-", "copy"], "tfrio: standard input is closed\n"),
        ("stderr", ["count", "missing"], ""),
    ],
)
def test_a_closed_stream(capsys, stream, argv, message):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, stream, None)
        assert main(argv) == 1
    assert capsys.readouterr() == ("", message)


@pytest.mark.parametrize("argv", [["inspect", "data", "--limit"], ["head", "data", "-n"]])
def test_a_huge_limit_means_all(capsys, argv):
    assert main([*argv, str(10**30)]) == 0
    assert "int64" in capsys.readouterr().out
