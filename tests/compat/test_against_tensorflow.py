"""One script, run with each import. TensorFlow reads the files that tfrio wrote."""

import gzip
import json
import pickle
import zlib
from pathlib import Path

import pytest

import tfrio
from support import ROOT, require, run_python

require("tensorflow")
pytestmark = pytest.mark.peer

SCRIPT = Path(__file__).with_name("either_import.py").read_text(encoding="utf-8")

# TensorFlow is slow to start, so the one run also compares the two sets of message classes.
BEFORE = "import tfrio.proto\n"
AFTER = """
import io
import json
import tfrio
from google.protobuf import descriptor_pb2

def layout(message):
    described = descriptor_pb2.DescriptorProto()
    message.DESCRIPTOR.CopyToProto(described)
    for field in described.field:
        field.ClearField("options")  # Numbers are packed in proto3 with or without saying so.
    return message.DESCRIPTOR.full_name, described.SerializeToString()

for name in tfrio.compat.train.__all__:
    assert layout(getattr(tfrio.proto, name)) == layout(getattr(tf.train, name)), name

sys.path.append(os.environ["TESTS"])
from compat.image_cases import differences
from compat.random_messages import compare

with open(os.path.join(folder, "image_differences.json"), "w") as file:
    json.dump(differences(tf), file)

assert compare(tf.train, range(100, 140)) > 3000

theirs, file = example(3), io.BytesIO()
with tfrio.TFRecordWriter(file) as writer:
    writer.write(theirs)
(record,) = tfrio.read_records(io.BytesIO(file.getvalue()))
assert str(tfrio.proto.Example.FromString(record)) == str(theirs)

for name in NUMBERS:
    message = tf.make_tensor_proto(np.ones((), name), shape=[2, 2]).SerializeToString()
    expected = tf.io.parse_tensor(message, name)
    found = tfrio.parse_tensor(message, expected.dtype)
    np.testing.assert_array_equal(found, expected.numpy(), strict=True)
    assert tfrio.serialize_tensor(expected) == tf.io.serialize_tensor(expected).numpy()
"""


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    ours, theirs = tmp_path_factory.mktemp("ours"), tmp_path_factory.mktemp("theirs")
    run_python(SCRIPT + "assert 'tensorflow' not in sys.modules", "tfrio.compat", ours)
    tests = {"TESTS": str(ROOT / "tests")}
    run_python(BEFORE + SCRIPT + AFTER, "tensorflow", theirs, ours, env=tests, timeout=280)
    return ours, theirs


@pytest.mark.parametrize("name", ["examples", "sequences", "vocabulary"])
def test_files_are_identical(folders, name):
    ours, theirs = ((folder / name).read_bytes() for folder in folders)
    assert ours
    assert ours == theirs


@pytest.mark.parametrize(("kind", "codec"), [("GZIP", gzip), ("ZLIB", zlib)])
def test_compressed_files_are_identical_inside(folders, kind, codec):
    ours, theirs = (codec.decompress((f / f"examples{kind}").read_bytes()) for f in folders)
    assert ours
    assert ours == theirs


def test_serialized_tensors_are_identical(folders):
    ours, theirs = (list(tfrio.read_records(folder / "tensors")) for folder in folders)
    assert len(ours) == 116
    assert ours == theirs


@pytest.mark.parametrize("pipeline", range(19))
def test_pipelines_yield_the_same(folders, pipeline):
    ours, theirs = (pickle.loads((f / "results.pickle").read_bytes()) for f in folders)
    assert len(ours) == 19
    assert ours[pipeline]
    assert ours[pipeline] == theirs[pipeline]


def test_image_functions_give_the_same(folders):
    count, lines = json.loads((folders[1] / "image_differences.json").read_text())
    assert count > 500
    assert not lines, "\n".join(lines)
