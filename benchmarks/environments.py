"""Installing the release, and the peers whose dependencies clash with ours."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
RELEASE = "241ba9c"


class Environment(NamedTuple):
    # Installed without its own dependencies, most of which its reader does not use: Apache Beam
    # and TensorFlow for tfx-bsl, and most GPU codecs for DALI.
    package: str
    dependencies: str


ENVIRONMENTS = {
    "tfx-bsl": Environment(
        "tfx-bsl==1.21.*", "numpy pyarrow protobuf<7 tensorflow-metadata google-crc32c"
    ),
    "tfrecord-lite": Environment("tfrecord-lite==0.0.8", "numpy"),
    "dali": Environment(
        "nvidia-dali-cuda120==2.4.*",
        "numpy astunparse gast six optree packaging<=26.3 nvtx makefun libcst"
        " nvidia-nvimgcodec-cu12==0.9.*",
    ),
}


def python_for(peer: str, root: Path) -> str:
    """Return the interpreter of the peer's environment under `root`, or else this one."""
    python = root / peer / "bin" / "python"
    return str(python) if python.exists() else sys.executable


def install(peer: str, root: Path) -> bool:
    """Make the peer's environment under `root`, and tell whether that worked."""
    package, dependencies = ENVIRONMENTS[peer]
    pip = [str(root / peer / "bin" / "python"), "-m", "pip", "install", "--quiet"]
    steps = [
        [sys.executable, "-m", "venv", str(root / peer)],
        [*pip, *dependencies.split()],
        [*pip, "--no-deps", package],
    ]
    return all(subprocess.run(step).returncode == 0 for step in steps)


def install_release(folder: Path) -> bool:
    """Build the released commit of this checkout into `folder`, and tell whether that worked."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
    source = f"git+{ROOT.as_uri()}@{RELEASE}"
    return subprocess.run([*pip, "--target", str(folder), source]).returncode == 0
