import copy
import pickle
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest

import tfrio
from tfrio import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    RawFeature,
    ShapedFeature,
    SparseFeature,
    VarLenFeature,
)
from wire import example, ints

PARTITIONS = [
    RaggedFeature.RowSplits("a"),
    RaggedFeature.RowLengths("a"),
    RaggedFeature.RowStarts("a"),
    RaggedFeature.RowLimits("a"),
    RaggedFeature.ValueRowIds("a'\n"),
    RaggedFeature.UniformRowLength(2),
]
SPECS = [
    FixedLenFeature([], "int64"),
    FixedLenFeature([], "float32", 0.0),
    FixedLenFeature([], "float32", -0.0),
    FixedLenFeature([2, 2], "float16", [[0.1, np.nan], [np.inf, -np.inf]]),
    FixedLenFeature([2], bytes, ["é", b"\0"]),
    FixedLenFeature([1], bool, np.array([True])),
    VarLenFeature("uint8"),
    FixedLenSequenceFeature([3], "int32", True, -1),
    RaggedFeature("string"),
    RaggedFeature("float64", "v", PARTITIONS, "int64", True),
    SparseFeature("i", "v", "float32", 10),
    SparseFeature(["i", "j"], "v", "float32", [10, 2], already_sorted=True),
    RawFeature([-1, 3], "complex64"),
    ShapedFeature("uint8", raw=True, shape_key="size"),
    *PARTITIONS,
]


@pytest.mark.parametrize("spec", SPECS, ids=repr)
def test_a_spec_is_a_value(spec):
    names = {name: getattr(tfrio, name) for name in tfrio.__all__ if name.endswith("Feature")}
    for twin in (eval(repr(spec), names), pickle.loads(pickle.dumps(spec)), copy.deepcopy(spec)):
        assert twin == spec
        assert hash(twin) == hash(spec)
    assert SPECS.count(spec) == 1
    with pytest.raises(AttributeError):
        spec.dtype = "int8"
    with pytest.raises(AttributeError):
        del spec.dtype


def test_repr_leaves_out_what_is_default():
    assert repr(FixedLenFeature((2, 3), np.int32)) == "FixedLenFeature([2, 3], 'int32')"
    assert repr(RaggedFeature(bytes)) == "RaggedFeature('string')"


def test_replace_makes_a_changed_copy():
    assert FixedLenFeature([], "int8")._replace(shape=[2]) == FixedLenFeature([2], "int8")


def test_changing_the_arguments_afterwards_changes_nothing():
    shape, default = [2], np.array([1, 2])
    spec = FixedLenFeature(shape, "int64", default)
    shape[0] = default[0] = 9
    tfrio.parse_single_example(b"", {"a": spec})["a"][1] = 9
    assert tfrio.parse_single_example(b"", {"a": spec})["a"].tolist() == [1, 2]


def test_a_changed_dict_is_compiled_again():
    features = {"a": FixedLenFeature([], "float32", 0.0)}
    assert not np.signbit(tfrio.parse_single_example(b"", features)["a"])
    features["a"] = FixedLenFeature([], "float32", -0.0)
    assert np.signbit(tfrio.parse_single_example(b"", features)["a"])


@pytest.mark.parametrize(
    ("expected", "names"),
    [
        (object, ["string", bytes, str, object, "S", "U3", SimpleNamespace(name="string")]),
        (np.int32, ["int32", np.int32, np.dtype("int32"), ">i4", SimpleNamespace(name="int32")]),
        (np.bool_, [bool, "bool"]),
    ],
)
def test_names_for_a_dtype(expected, names):
    assert {VarLenFeature(name).dtype for name in names} == {np.dtype(expected)}


def test_named_tuples_like_tensorflows_are_specs():
    foreign = namedtuple("FixedLenFeature", "shape dtype default_value")([2], "int64", None)
    assert tfrio.parse_single_example(example(a=ints(1, 2)), {"a": foreign})["a"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("error", "message", "make"),
    [
        (TypeError, "not a dtype", lambda: VarLenFeature(None)),
        (TypeError, "not a dtype", lambda: VarLenFeature("int65")),
        (TypeError, "not a dtype", lambda: VarLenFeature(list)),
        (TypeError, "list of integers", lambda: FixedLenFeature("int64", [])),
        (TypeError, "list of integers", lambda: FixedLenFeature([1.5], "int64")),
        (TypeError, "default_value", lambda: FixedLenFeature([], "int64", 1.0)),
        (TypeError, "default_value", lambda: FixedLenFeature([], "string", 0)),
        (TypeError, "a partition", lambda: RaggedFeature("int64", partitions=["lengths"])),
        (TypeError, "must be a str", lambda: ShapedFeature("int64", shape_key=1)),
        (ValueError, "cannot hold", lambda: VarLenFeature("datetime64[s]")),
        (ValueError, "RawFeature", lambda: VarLenFeature("complex64")),
        (ValueError, "must be known", lambda: FixedLenFeature([None], "int64")),
        (ValueError, "must be known", lambda: FixedLenFeature([-1], "int64")),
        (ValueError, "too large", lambda: FixedLenFeature([2**32, 2**32], "int64")),
        (ValueError, "300 does not fit", lambda: FixedLenFeature([], "uint8", 300)),
        (ValueError, "must have 2", lambda: FixedLenFeature([2], "int64", 0)),
        (ValueError, "cannot be worked out", lambda: RawFeature([-1, -1], "uint8")),
        (ValueError, "cannot be worked out", lambda: RawFeature([-1, 0], "uint8")),
        (ValueError, "not strings", lambda: RawFeature([], "string")),
        (ValueError, "little-endian", lambda: RawFeature([], ">i4")),
        (ValueError, "int32 or int64", lambda: RaggedFeature("int64", row_splits_dtype="int8")),
        (ValueError, "at least 1", lambda: RaggedFeature.UniformRowLength(0)),
        (ValueError, "same axes", lambda: SparseFeature(["i", "j"], "v", "int64", 3)),
        (ValueError, "size must be", lambda: SparseFeature("i", "v", "int64", -1)),
    ],
)
def test_a_bad_spec_is_refused(error, message, make):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize(
    ("error", "message", "features"),
    [
        (TypeError, "a dict of specs", ["a"]),
        (TypeError, "a spec for feature 'a'", {"a": "int64"}),
        (TypeError, "a spec for feature 'a'", {"a": VarLenFeature}),
        (TypeError, "name must be a str", {1: VarLenFeature("int64")}),
        (ValueError, "empty", {}),
        (ValueError, "sequence_features", {"a": FixedLenSequenceFeature([], "int64")}),
        (ValueError, "cannot be counted", {"a": FixedLenSequenceFeature([0], "int64", True)}),
        (ValueError, "'a_shape'", {"a": ShapedFeature("int8"), "a_shape": VarLenFeature(bytes)}),
    ],
)
def test_a_bad_schema_is_refused(error, message, features):
    with pytest.raises(error, match=message):
        tfrio.parse_example([], features)
