"""Scripts in the styles of TensorFlow 1 print the same under either import."""

import json
from pathlib import Path

import pytest

from support import require, run_python

SCRIPTS = sorted(Path(__file__).with_name("scripts").glob("*.py"))

# TensorFlow is slow to start, so one process runs them all.
RUNNER = """
import contextlib, importlib, io, json, os, sys

_, module, folder, *scripts = sys.argv
os.chdir(folder)
sys.argv = ["script", "--max_length=4"]
printed = []
for script in scripts:
    importlib.import_module(module).reset_default_graph()
    with open(script, encoding="utf-8") as file:
        source = file.read().replace("import tfrio.compat.v1 as", f"import {module} as")
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        exec(compile(source, script, "exec"), {"__name__": "__main__"})
    printed.append(output.getvalue())
assert ("tensorflow" in sys.modules) == module.startswith("tensorflow")
print(json.dumps(printed))
"""


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    require("tensorflow")
    return [
        json.loads(run_python(RUNNER, module, tmp_path_factory.mktemp("run"), *SCRIPTS))
        for module in ("tfrio.compat.v1", "tensorflow.compat.v1")
    ]


@pytest.mark.parametrize("number", range(len(SCRIPTS)), ids=[script.stem for script in SCRIPTS])
def test_a_script_prints_the_same(outputs, number):
    ours, theirs = (printed[number] for printed in outputs)
    assert ours.count("\n") > 3
    assert ours == theirs
