import pickle

import numpy as np
import pytest
from google.protobuf import json_format, text_format

import tfrio
from support import run_python
from tfrio import proto


@pytest.fixture
def example():
    feature = {"n": proto.int64_feature([1, -1]), "s": proto.bytes_feature("글")}
    return proto.Example(features=proto.Features(feature=feature))


def test_messages_agree_with_the_native_codec(example):
    assert example.DESCRIPTOR.full_name == "tensorflow.Example"
    assert tfrio.decode_example(example.SerializeToString())["n"].tolist() == [1, -1]
    assert proto.Example.FromString(tfrio.encode_example({"n": [1, -1], "s": "글"})) == example


def test_sequences_are_built_in_place():
    sequence = proto.SequenceExample()
    sequence.context.feature["id"].int64_list.value.append(3)
    sequence.feature_lists.feature_list["x"].feature.add().float_list.value.extend([1, 2])
    assert sequence.SerializeToString() == tfrio.encode_sequence_example(
        {"id": 3}, {"x": [[1.0, 2.0]]}
    )


def test_messages_survive_pickle_text_and_json(example):
    assert pickle.loads(pickle.dumps(example)) == example
    assert text_format.Parse(str(example), proto.Example()) == example
    assert json_format.Parse(json_format.MessageToJson(example), proto.Example()) == example


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("bytes", b"a\0", [b"a\0"]),
        ("bytes", ["a", b"b"], [b"a", b"b"]),
        ("bytes", [], []),
        ("bytes", (word for word in "ab"), [b"a", b"b"]),
        ("float", 2, [2.0]),
        ("float", np.array([[0.5], [1.5]]), [0.5, 1.5]),
        ("float", [], []),
        ("int64", True, [1]),
        ("int64", range(2), [0, 1]),
        ("int64", proto.Int64List(value=[4]).value, [4]),
        ("int64", np.arange(4, dtype="uint8").reshape(2, 2).T, [0, 2, 1, 3]),
        ("int64", np.array([]), []),
    ],
)
def test_shorthands(kind, value, expected):
    feature = getattr(proto, f"{kind}_feature")(value)
    assert feature.WhichOneof("kind") == f"{kind}_list"
    assert list(getattr(feature, f"{kind}_list").value) == expected


@pytest.mark.parametrize(
    ("kind", "value"), [("bytes", 1), ("float", "1"), ("int64", 1.5), ("int64", None)]
)
def test_shorthands_refuse_another_kind(kind, value):
    with pytest.raises(TypeError, match=f"{kind}_list"):
        getattr(proto, f"{kind}_feature")(value)


def test_pure_python_protobuf():
    source = """
        import pickle
        from tfrio import proto
        feature = pickle.loads(pickle.dumps(proto.float_feature([])))
        print(proto.Features(feature={"a": feature}).SerializeToString().hex())
    """
    output = run_python(source, env={"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"})
    assert output.strip() == "0a070a016112021200"
