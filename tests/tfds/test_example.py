import re

import numpy as np
import pytest

import tfrio
from support import ROOT, require, run_python

WITHOUT_TENSORFLOW = """
    import runpy, sys
    sys.modules.update(tensorflow=None, tensorflow_datasets=None)
    runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.peer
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


@pytest.mark.slow
def test_recordings_become_an_rlds_folder_which_is_then_filtered(tmp_path):
    actions = np.arange(21.0).reshape(3, 7)
    for number in range(5):
        frames = np.full((3, 70, 90, 3), 40 * number, np.uint8)
        arrays = {"frames": frames, "joints": -actions, "actions": actions}
        np.savez(tmp_path / f"{number}.npz", **arrays, task="lift", success=number % 2 == 1)
    whole, part = tmp_path / "whole", tmp_path / "part"

    output = run_python(WITHOUT_TENSORFLOW, ROOT / "examples/robot_episodes.py", tmp_path, whole)
    assert output == "whole 1.0.0: {'train': 4, 'val': 1}\n"
    output = run_python(WITHOUT_TENSORFLOW, ROOT / "examples/filter_episodes.py", whole, part)
    assert output == "kept {'train': 2} of {'train': 4, 'val': 1}\n"

    kept = tfrio.tfds.load(part, "train")
    assert [one["episode_metadata"]["file_path"] for one in kept] == [b"1.npz", b"3.npz"]
    assert kept.record(1) == tfrio.tfds.load(whole, "train").record(2)
    steps = kept[1]["steps"]
    assert (steps["action"].tolist(), steps["reward"].tolist()) == (actions.tolist(), [0, 0, 1])
    assert np.array_equal(steps["observation"]["image"], np.full((3, 64, 64, 3), 120))
