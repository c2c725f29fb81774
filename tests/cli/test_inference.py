import io
import json

import numpy as np
import pytest

import tfrio
from support import CORPUS, frame, needs_corpus
from tfrio import FixedLenFeature, FixedLenSequenceFeature, RaggedFeature, ShapedFeature
from tfrio.proto import Example


def file_of(*rows):
    return io.BytesIO(frame(*map(tfrio.encode_example, rows)))


def test_only_keys_always_present_with_one_length_are_fixed():
    features = tfrio.infer_features(
        file_of(
            {"label": 1, "vector": [0.5, 1.5], "tokens": [1, 2], "note": "a"},
            {"label": 0, "vector": [2.5, 3.5], "tokens": [3]},
        )
    )
    assert features == {
        "label": FixedLenFeature([], "int64"),
        "vector": FixedLenFeature([2], "float32"),
        "tokens": RaggedFeature("int64"),
        "note": RaggedFeature("string"),
    }
    assert (features.records, features.sampled, features.sequence_features) == (2, False, None)


def test_a_feature_with_no_kind_counts_as_missing():
    kindless = Example()
    for name in ("sometimes", "never"):
        kindless.features.feature[name].Clear()
    data = frame(kindless.SerializeToString(), tfrio.encode_example({"sometimes": 1.5}), b"")
    features = tfrio.infer_features(io.BytesIO(data))
    assert features == {"sometimes": RaggedFeature("float32"), "never": RaggedFeature("string")}
    (batch,) = tfrio.read_batches(io.BytesIO(data), features, 3)
    assert batch["sometimes"].to_list() == [[], [1.5], []]


def test_tensors_beside_their_shapes_are_recognised():
    rows = [
        {
            "matrix": np.ones((2, n), np.float32),
            "matrix_shape": [2, n],
            "pixels": bytes(3 * n),
            "pixels_shape": [n, 3],
            "jpeg": b"not as long as its shape",
            "jpeg_shape": [n, n],
        }
        for n in (3, 4)
    ]
    features = tfrio.infer_features(file_of(*rows))
    assert features == {
        "matrix": ShapedFeature("float32"),
        "pixels": ShapedFeature("uint8", raw=True),
        "jpeg": FixedLenFeature([], "string"),
        "jpeg_shape": FixedLenFeature([2], "int64"),
    }
    first = next(tfrio.read_examples(file_of(*rows), features))
    assert (first["matrix"].shape, first["pixels"].shape) == ((2, 3), (3, 3))


@pytest.mark.parametrize("shape", [[3], [-1, -2], [2.0], None])
def test_one_record_that_does_not_fit_its_shape_rules_the_convention_out(shape):
    rows = [{"x": [1, 2], "x_shape": shape}]
    assert tfrio.infer_features(file_of(*rows))["x"] == FixedLenFeature([2], "int64")


def test_feature_lists_get_a_schema_of_their_own():
    data = frame(
        tfrio.encode_sequence_example({"id": 1}, {"xy": [[1, 2]], "words": [["a"], ["b", "c"]]}),
        tfrio.encode_sequence_example({"id": 2}, {"xy": [[3, 4], [5, 6]], "rare": [[0.5]]}),
    )
    features = tfrio.infer_features(io.BytesIO(data))
    assert features == {"id": FixedLenFeature([], "int64")}
    assert features.sequence_features == {
        "xy": FixedLenSequenceFeature([2], "int64"),
        "words": RaggedFeature("string"),
        "rare": FixedLenSequenceFeature([], "float32", allow_missing=True),
    }


@pytest.mark.parametrize(
    ("limit", "records", "sampled"), [(4, 4, True), (5, 5, False), (6, 5, False), (None, 5, False)]
)
def test_it_says_when_it_only_sampled(limit, records, sampled):
    files = [file_of(*[{"x": 1}] * 4), file_of(), file_of({"x": 1})]
    features = tfrio.infer_features(files, limit=limit)
    assert (features.records, features.sampled) == (records, sampled)


def test_a_sample_with_gaps_does_not_promise_that_other_scalars_have_none():
    rows = [{"a": 1, "b": 1, "pair": [1, 2]}, {"a": 1, "pair": [1, 2]}, {"a": 1, "pair": [1, 2]}]
    fixed = [
        {name for name, spec in features.items() if isinstance(spec, FixedLenFeature)}
        for features in (tfrio.infer_features(file_of(*rows), limit=n) for n in (1, 2, 3))
    ]
    assert fixed == [{"a", "b", "pair"}, {"pair"}, {"a", "pair"}]


def test_the_sample_reaches_late_files():
    files = [file_of(*[{"x": 1, "late": 1 if n >= 16 else None}] * 10) for n in range(20)]
    assert "late" in tfrio.infer_features(files, limit=10)


def test_a_key_of_two_kinds_is_an_error_that_names_both_records():
    with pytest.raises(tfrio.ParseError, match="holds float32, but int64 in record 0") as caught:
        tfrio.infer_features(file_of({"x": 1}, {"x": 2}, {"x": 0.5}))
    assert (caught.value.record, caught.value.feature) == (2, "x")


@pytest.mark.parametrize("payload", [b"plain text", b"\x18\x05"])
def test_other_payloads_are_refused(payload):
    with pytest.raises(tfrio.ParseError) as caught:
        tfrio.infer_features(io.BytesIO(frame(tfrio.encode_example({"x": 1}), payload)))
    assert caught.value.record == 1


def test_the_limit_must_be_positive():
    with pytest.raises(ValueError, match="limit"):
        tfrio.infer_features(file_of({"x": 1}), limit=0)


@needs_corpus
def test_the_inferred_schema_reads_every_real_file():
    for entry in json.loads((CORPUS / "manifest.json").read_text()):
        path = CORPUS / entry["file"]
        if entry["payload"] == "other":
            with pytest.raises(tfrio.ParseError):
                tfrio.infer_features(path)
            continue
        features = tfrio.infer_features(path)
        lists = features.sequence_features
        assert (lists is not None) == (entry["payload"] == "sequence_example"), path
        if entry["records"]:
            batches = tfrio.read_batches(path, features, 1, sequence_features=lists)
            assert sum(1 for _ in batches) == entry["records"], path
        else:
            assert features == {}
