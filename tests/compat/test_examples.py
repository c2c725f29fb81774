import runpy
import sys

import numpy as np
import pytest

from support import ROOT


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


def test_mnist_pipeline(run, tmp_path):
    assert run("mnist_pipeline.py")[0] == "a batch: (100, 28, 28) float32"
    np.savez(
        tmp_path / "m.npz", x_train=np.zeros((3, 28, 28), "uint8"), y_train=np.uint8([0, 9, 9])
    )
    assert run("mnist_pipeline.py", tmp_path / "m.npz") == [
        "a batch: (6, 28, 28) float32",
        "labels seen in two epochs: [2, 0, 0, 0, 0, 0, 0, 0, 0, 4]",
    ]


def test_korean_reviews(run, tmp_path):
    assert run("korean_reviews.py").count('0 "명작"이라더니 너무 지루했다') == 2
    (tmp_path / "r.tsv").write_bytes("id\tdocument\tlabel\r\n7\t최고\t1\r\n".encode("utf-8-sig"))
    assert run("korean_reviews.py", tmp_path / "r.tsv")[1::2] == ["1 최고", "1 최고"]
