import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import require


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The root of the folders that the real TFDS built, and what it reads of them."""
    require("tensorflow", "tensorflow_datasets", "PIL")
    root = tmp_path_factory.mktemp("tfds")
    command = [sys.executable, Path(__file__).with_name("build_folders.py"), root]
    # Where a network namespace is refused, the script's own settings keep TFDS off the network.
    if shutil.which("unshare") and subprocess.run(["unshare", "-n", "true"]).returncode == 0:
        command[:0] = ["unshare", "-n"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return root, pickle.loads((root / "expected.pickle").read_bytes())
