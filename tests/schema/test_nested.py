import numpy as np
import pytest

import tfrio
from tfrio import FixedLenFeature, FixedLenSequenceFeature, RaggedFeature, ShapedFeature

NUMBER = FixedLenFeature([], "int64")
FEATURES = {"id": NUMBER, "a": {"b/c": {"d": NUMBER}, "e": RaggedFeature("int64")}}
COLUMNS = {"id": [1, 2], "a": {"b/c": {"d": [3, 4]}, "e": [[5], None]}}


def test_values_and_results_nest_as_the_schema_does(tmp_path):
    path = tmp_path / "a"
    with tfrio.TFRecordWriter(path, features=FEATURES) as writer:
        writer.write_batch(COLUMNS)
    assert sorted(next(tfrio.read_examples(path))) == ["a/b/c/d", "a/e", "id"]
    for batch in (
        next(tfrio.read_batches(path, FEATURES, 2)),
        next(iter(tfrio.Loader(path, FEATURES, 2))),
        tfrio.Source(path, FEATURES).batch([0, 1]),
    ):
        assert batch["a"]["b/c"]["d"].tolist() == [3, 4]
        assert batch["a"]["e"].to_list() == [[5], []]
    example = next(tfrio.read_examples(path, FEATURES))
    assert tfrio.encode_example(example, FEATURES) == next(tfrio.read_records(path))


def test_values_may_have_joined_names_but_only_once():
    features = {"a": {"b": ShapedFeature("int64")}}
    record = tfrio.encode_example({"a/b": [1]}, features)
    assert record == tfrio.encode_example({"a/b": [1], "a/b_shape": [1]})
    with pytest.raises(ValueError, match="'a/b' is given twice"):
        tfrio.encode_example({"a/b": [1], "a": {"b": [2]}}, features)
    with pytest.raises(ValueError, match="'a/b' is given twice"):
        tfrio.parse_example([], features | {"a/b": NUMBER})
    with pytest.raises(ValueError, match="'a/c' is not in the schema"):
        tfrio.encode_example({"a": {"b": [1], "c": 1}}, features)


def test_schemas_that_differ_only_in_nesting_are_told_apart():
    record = tfrio.encode_example({"a/b": 1, "a/c": 2})
    features = {"a": {"b": NUMBER}}
    assert tfrio.parse_single_example(record, {"a/b": NUMBER}) == {"a/b": 1}
    assert tfrio.parse_single_example(record, features) == {"a": {"b": 1}}
    features["a"]["c"] = NUMBER
    assert tfrio.parse_single_example(record, features) == {"a": {"b": 1, "c": 2}}


def test_out_nests_too():
    out = np.empty(1, np.int64)
    records = [tfrio.encode_example({"a/b": 7})]
    assert (
        tfrio.parse_example(records, {"a": {"b": NUMBER}}, out={"a": {"b": out}})["a"]["b"] is out
    )
    assert out[0] == 7


def test_feature_lists_and_their_lengths_nest():
    record = tfrio.encode_sequence_example({"a/b": 1}, {"a/b": [2, 3], "a/c": [4]})
    lists = {"a": {"b": FixedLenSequenceFeature([], "int64"), "c": RaggedFeature("int64")}}
    context, steps, lengths = tfrio.parse_sequence_example([record], {"a": {"b": NUMBER}}, lists)
    assert (context, lengths) == ({"a": {"b": [1]}}, {"a": {"b": [2]}})
    assert (steps["a"]["b"].tolist(), steps["a"]["c"].to_list()) == ([[2, 3]], [[[4]]])


OBJECTS = {
    "objects": {
        "label": tfrio.RaggedFeature("int64"),
        "box": {"area": tfrio.RaggedFeature("float32")},
    }
}
CAT, DOG = {"label": 1, "box": {"area": 0.5}}, {"label": 2, "box/area": 0.25}


@pytest.mark.parametrize("container", [list, tuple, iter, np.array])
def test_a_group_may_be_a_list_of_dicts(container):
    columns = {"objects": {"label": [1, 2], "box": {"area": [0.5, 0.25]}}}
    record = tfrio.encode_example({"objects": container([CAT, DOG])}, OBJECTS)
    assert record == tfrio.encode_example(columns, OBJECTS)
    record = tfrio.encode_sequence_example(None, {"objects": container([CAT, DOG])}, None, OBJECTS)
    assert record == tfrio.encode_sequence_example(None, columns, None, OBJECTS)


def test_a_batch_may_have_a_list_of_dicts_for_each_record(tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "a", features=OBJECTS) as writer:
        writer.write_batch({"objects": [[CAT, DOG], [], None, DOG]})
    (batch,) = tfrio.read_batches(tmp_path / "a", OBJECTS, 4)
    assert batch["objects"]["label"].to_list() == [[1, 2], [], [], [2]]
    assert batch["objects"]["box"]["area"].to_list() == [[0.5, 0.25], [], [], [0.25]]


@pytest.mark.parametrize(
    ("objects", "error", "message"),
    [
        ([CAT, {"label": 2}], ValueError, "'objects/box/area' is missing from item 1 of 'objects'"),
        ([CAT, None], ValueError, "'objects/label' is missing from item 1 of 'objects'"),
        ([{"lable": 2}], ValueError, "'objects/lable' is not in the schema"),
        ([1, 2], TypeError, "'objects' is a group of features, and takes a dict or a list"),
        ("cat", TypeError, "'objects' is a group of features"),
    ],
)
def test_a_list_of_dicts_that_does_not_fit_is_named(objects, error, message):
    with pytest.raises(error, match=message):
        tfrio.encode_example({"objects": objects}, OBJECTS)
