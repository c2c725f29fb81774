"""Writing by the schema that `tfds.info` gives."""

import io
import json
import pickle

import numpy as np
import pytest

import tfrio


def tensor(*axes, dtype="int64", **more):
    return {"tensor": {"shape": {"dimensions": axes}, "dtype": dtype, **more}}


def image(*axes, dtype="uint8", **more):
    return {"image": {"shape": {"dimensions": axes}, "dtype": dtype, **more}}


def group(**features):
    return {"featuresDict": {"features": features}}


def sequence(feature, length=-1):
    return {"sequence": {"feature": feature, "length": length}}


@pytest.fixture
def schema_of(tmp_path):
    def schema_of(**features):
        info = {"name": "data", "splits": [{"name": "train", "shardLengths": [1]}]}
        (tmp_path / "dataset_info.json").write_text(json.dumps(info))
        (tmp_path / "features.json").write_text(json.dumps(group(**features)))
        return pickle.loads(pickle.dumps(tfrio.tfds.info(tmp_path).features))

    return schema_of


@pytest.mark.parametrize(
    "other", [tensor(2), tensor(2, encoding="zlib"), tensor(2, dtype="uint64"), sequence(tensor())]
)
def test_the_features_of_an_episode_have_as_many_steps(schema_of, other):
    schema = schema_of(steps=sequence(group(reward=tensor(), inner=group(other=other))))
    two = {"other": [[1, 2], [3, 4]]}
    tfrio.encode_example({"steps": {"reward": [0, 1], "inner": two}}, schema)
    message = "'steps' have different numbers of steps: 'steps/reward' has {}, and .*other' has 2"
    for reward, count in (([0], 1), ([[0, 1], [2, 3]], 4), (None, 0)):
        with pytest.raises(ValueError, match=message.format(count)):
            tfrio.encode_example({"steps": {"reward": reward, "inner": two}}, schema)
    with (
        tfrio.TFRecordWriter(io.BytesIO(), features=schema) as writer,
        pytest.raises(ValueError, match=f"record 1: .*{message.format(3)}"),
    ):
        writer.write_batch({"steps": {"reward": [[0, 1], [0, 1, 2]], "inner": [two, two]}})


def test_so_do_those_of_a_sequence_within_a_step(schema_of):
    schema = schema_of(steps=sequence(group(objects=sequence(group(x=tensor(), y=tensor())))))
    steps = [{"objects": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]}, {"objects": []}]
    read = tfrio.parse_single_example(tfrio.encode_example({"steps": steps}, schema), schema)
    assert read["steps"]["objects"]["y"].to_list() == [[2, 4], []]
    with pytest.raises(ValueError, match=r"different lengths within.*\[2, 0\].*\[1, 1\]"):
        tfrio.encode_example({"steps": {"objects": {"x": [[1, 3], []], "y": [[2], [4]]}}}, schema)


@pytest.mark.parametrize(
    ("feature", "value", "message"),
    [
        (tensor(2, encoding="zlib"), [1, 2, 3], r"expected shape \[2\], found \[3\]"),
        (tensor(2, encoding="zlib"), None, "requires a value"),
        (tensor(-1, -1, 2, encoding="bytes"), np.ones((1, 2), int), "expected shape"),
        (sequence(tensor(encoding="zlib"), 3), [1, 2], "expected 3 element"),
        (sequence(tensor(-1, dtype="uint64"), 2), [[1], [2, 3]], "differ in shape"),
        (tensor(2, dtype="uint64"), [-1, 0], "does not fit in uint64"),
    ],
)
def test_a_tensor_that_does_not_fit_is_named(schema_of, feature, value, message):
    with pytest.raises(ValueError, match=f"feature 'a': .*{message}"):
        tfrio.encode_example({"a": value}, schema_of(a=feature))


@pytest.mark.parametrize(("declared", "start"), [("jpeg", b"\xff\xd8"), ("png", b"\x89P")])
def test_an_image_is_stored_in_its_declared_format(schema_of, declared, start):
    one, pixels = image(2, 2, 3, encodingFormat=declared), np.zeros((2, 2, 3), np.uint8)
    video = {"video": one["image"] | {"shape": {"dimensions": [-1, 2, 2, 3]}}}
    schema = schema_of(one=one, video=video, nested=sequence(sequence(one)))
    record = tfrio.encode_example({"one": pixels, "video": [pixels], "nested": [[pixels]]}, schema)
    stored = tfrio.decode_example(record)
    assert {stored[key][0][:2] for key in ("one", "video", "nested/ragged_flat_values")} == {start}
