import subprocess
import sys

import pytest

from support import ROOT

EXPECTED = {
    "tensors": ["scalar: float32 ()", "matrix: int32 (2, 3)", "image: uint8 (806, 806, 3)"],
    "tagging": ["flat: int32 (32, 128, 16)", "feature list: int32 (32, 128, 16)"],
    "sentences": [f"epoch {epoch}: 600 sentences" for epoch in range(3)],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED)
def test_example(tmp_path, name):
    command = [sys.executable, ROOT / "examples" / f"{name}.py"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    for line in EXPECTED[name]:
        assert line in printed
