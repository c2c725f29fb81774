"""What many tests need: optional peers, real files, fresh processes and framing by hand."""

import importlib.metadata
import importlib.util
import os
import struct
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import tfrio

ROOT = Path(__file__).parent.parent
CORPUS = Path(os.environ.get("TFRIO_CORPUS", ROOT.parent / "shared" / "corpus"))

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="no corpus of real files")
without_asan = pytest.mark.skipif(
    "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="ASan reserves terabytes, and keeps freed memory",
)


def require(*modules):
    """Skip the test or module unless all are installed; with TFRIO_REQUIRE_PEERS set, fail."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            if os.environ.get("TFRIO_REQUIRE_PEERS"):
                pytest.fail(f"{module} is not installed")
            pytest.skip(f"{module} is not installed", allow_module_level=True)


def run_python(source, *arguments, env=None, timeout=120):
    """Run a script in a fresh interpreter, require success, and return what it printed."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=timeout,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def main(arguments):
    """Run the installed `tfrio` command in this process, and return its exit status."""
    return importlib.metadata.distribution("tfrio").entry_points["tfrio"].load()(arguments)


def header(length):
    packed = struct.pack("<Q", length)
    return packed + struct.pack("<I", tfrio.masked_crc32c(packed))


def frame(*payloads):
    """The bytes of a file that holds `payloads`."""
    return b"".join(
        header(len(p)) + p + struct.pack("<I", tfrio.masked_crc32c(p)) for p in payloads
    )
