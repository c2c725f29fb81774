import re

import pytest

from support import ROOT, require, run_python

WITHOUT_TENSORFLOW = """
    import runpy, sys
    sys.modules.update(tensorflow=None, tensorflow_datasets=None)
    runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def test_two_rlds_folders_train_a_policy_without_tensorflow(built, tmp_path):
    require("torch")
    root, expected = built
    example = ROOT / "examples/robot_steps.py"
    output = run_python(WITHOUT_TENSORFLOW, example, root / "arm", root / "hand", tmp_path)

    statistics = re.findall(r"mean (\S+), deviation (\S+)", output)
    assert [tuple(map(float, pair)) for pair in statistics] == [
        pytest.approx(expected["actions"][name], abs=2e-3) for name in ("arm", "hand")
    ]
    # Normalised actions start at a loss near 1, though one robot's are 50 times the other's.
    losses = list(map(float, re.findall(r"loss (\S+),", output)))
    assert losses[0] < 1.5 and losses[-1] < losses[0] / 3
    assert re.findall(r"drawn (.*)", output) == ["[240, 80]"] * 5
