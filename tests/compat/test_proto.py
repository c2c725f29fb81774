import contextlib
import gc
import pickle
import sys
import tracemalloc
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import json_format, text_format
from google.protobuf.message import Message

import tfrio
import tfrio.compat as tf
from compat import random_messages
from support import ROOT, run_python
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


@pytest.mark.slow
def test_pure_python_protobuf():
    source = """
        import pickle
        from tfrio import proto
        feature = pickle.loads(pickle.dumps(proto.float_feature([])))
        print(proto.Features(feature={"a": feature}).SerializeToString().hex())

        import sys
        sys.path.append(sys.argv[1])
        from random_messages import PROTOBUFS, compare
        assert compare(PROTOBUFS, [1], steps=100) > 50
    """
    environment = {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}
    output = run_python(source, Path(__file__).parent, env=environment)
    assert output.strip() == "0a070a016112021200"


@pytest.mark.slow
def test_random_steps_give_what_protobuf_gives():
    assert random_messages.compare(random_messages.PROTOBUFS, range(25)) > 2000


def every_kind_of_message(image=b"image"):
    steps = [
        proto.Feature(int64_list=proto.Int64List(value=[1, np.int8(2)])),
        proto.Feature(float_list=proto.FloatList(value=(0.5, 2))),
        proto.Feature(bytes_list=proto.BytesList(value=[image])),
        proto.Feature(int64_list=proto.Int64List(value=np.arange(9)[::2])),
        proto.Feature(float_list=proto.FloatList(value=tf.constant([1.5]))),
        proto.Feature(int64_list={"value": [3]}),
    ]
    return proto.SequenceExample(
        feature_lists=proto.FeatureLists(feature_list={"s": proto.FeatureList(feature=steps)}),
        context=proto.Features(feature=OrderedDict(zip(["b", "a", "ab"], steps, strict=False))),
    )


def test_building_and_serializing_never_call_protobuf():
    source = """
        import sys
        sys.path[:0] = sys.argv[1:]
        from compat.test_proto import every_kind_of_message
        files = set()
        sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
        message = every_kind_of_message()
        message.SerializeToString()
        print(any("protobuf" in file for file in files))
        message.context
        print(any("protobuf" in file for file in files))
    """
    environment = {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}
    assert run_python(source, ROOT / "tests", env=environment).split() == ["False", "True"]


def test_the_bytes_do_not_depend_on_the_order_of_keys_or_on_a_look_inside():
    feature = {key: proto.int64_feature(len(key)) for key in ("b", "a", "c", "글", "dd")}
    built = proto.Example(features=proto.Features(feature=feature))
    changed = proto.Example()
    for key in reversed(feature):
        changed.features.feature[key].CopyFrom(feature[key])
    expected = tfrio.encode_example({key: len(key) for key in feature})
    assert built.SerializeToString() == changed.SerializeToString() == expected
    assert isinstance(built, Message) and isinstance(built.features.feature["a"], proto.Feature)
    assert built.SerializeToString() == expected


def test_a_large_string_is_copied_only_into_the_result():
    image = bytes(4_000_000)
    tracemalloc.start()
    try:
        serialized = every_kind_of_message(image).SerializeToString()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(serialized) + 100_000
    assert tfrio.decode_sequence_example(serialized)[0]["ab"][0] == image


@pytest.mark.slow
def test_messages_and_their_failures_leak_nothing():
    image = bytes(10_000)

    def run():
        for _ in range(300):
            message = every_kind_of_message(image)
            message.SerializeToString()
            proto.Example(features=message.context).features.feature["a"].ListFields()
            for values in ([1, 2**63], [image], np.zeros(2)):
                with contextlib.suppress(TypeError, ValueError):
                    proto.Features(feature={"a": proto.Feature(int64_list={"value": values})})
        gc.collect()
        return tracemalloc.get_traced_memory()[0], sys.getrefcount(image)

    tracemalloc.start()
    try:
        (before, references), after = run(), run()
    finally:
        tracemalloc.stop()
    assert after[0] - before < 5000
    assert after[1] == references
