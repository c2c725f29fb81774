"""Scripts in the styles of TensorFlow 1 and 2 print the same under either import."""

import json
from pathlib import Path

import pytest

import tfrio
from support import require, run_python

# Those for TensorFlow 1 come last, as they turn eager execution off.
SCRIPTS = sorted(
    Path(__file__).with_name("scripts").glob("*.py"),
    key=lambda script: (b"import tfrio.compat.v1" in script.read_bytes(), script),
)

# TensorFlow is slow to start, so one process runs them all.
RUNNER = """
import contextlib, importlib, io, json, os, sys

_, module, folder, *scripts = sys.argv
V1 = {"tfrio.compat": "tfrio.compat.v1", "tensorflow": "tensorflow.compat.v1"}
os.chdir(folder)
sys.argv = ["script", "--max_length=4"]
printed = []
for script in scripts:
    importlib.import_module(module).compat.v1.reset_default_graph()
    with open(script, encoding="utf-8") as file:
        source = file.read().replace("import tfrio.compat.v1", f"import {V1[module]}")
    source = source.replace("import tfrio.compat as", f"import {module} as")
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        exec(compile(source, script, "exec"), {"__name__": "__main__"})
    printed.append(output.getvalue())
assert ("tensorflow" in sys.modules) == module.startswith("tensorflow")

# The messages also work when TensorFlow was imported first.
from tfrio import proto
ours = proto.Example(features={"feature": {"a": proto.int64_feature(7)}})
theirs = importlib.import_module(module).train.Example.FromString(ours.SerializeToString())
assert theirs.features.feature["a"].int64_list.value == [7]
print(json.dumps(printed))
"""


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    require("tensorflow")
    return [
        json.loads(run_python(RUNNER, module, tmp_path_factory.mktemp("run"), *SCRIPTS))
        for module in ("tfrio.compat", "tensorflow")
    ]


@pytest.mark.slow
@pytest.mark.parametrize("number", range(len(SCRIPTS)), ids=[script.stem for script in SCRIPTS])
def test_a_script_prints_the_same(outputs, number):
    if SCRIPTS[number].stem in ("detection", "recoding") and tfrio.kernels()["jpeg"] == "pillow":
        pytest.skip("Pillow lacks the fast DCT that TensorFlow decodes with")
    ours, theirs = (printed[number] for printed in outputs)
    assert ours.count("\n") > 3
    assert ours == theirs
