import gc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrio
from tfrio import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    ParseError,
    RaggedFeature,
    RawFeature,
    ShapedFeature,
    VarLenFeature,
)
from wire import example, feature_lists, floats, ints, strings

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "bool"]
RAW = [*INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def bounds(dtype):
    if dtype == "bool":
        return 0, 1
    return int(np.iinfo(dtype).min), min(int(np.iinfo(dtype).max), 2**63 - 1)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("count", [1, 2, 31, 200, 5000])
def test_integers_convert_while_decoding(dtype, count):
    values = np.random.default_rng(count).integers(*bounds(dtype), count, endpoint=True)
    values >>= np.random.default_rng(0).integers(0, 8 * np.dtype(dtype).itemsize - 7, count)
    values[0], values[-1] = bounds(dtype)
    expected, feature = values.astype(dtype), ints(*values.tolist())
    record = example(a=feature, b=feature) + feature_lists(c=[feature])
    context = {"a": FixedLenFeature([count], dtype), "b": RaggedFeature(dtype)}
    lists = {"c": FixedLenSequenceFeature([count], dtype)}
    parsed, steps, _ = tfrio.parse_sequence_example([record] * 2, context, lists)
    for actual in (parsed["a"][1], parsed["b"][1], steps["c"][1, 0]):
        assert_same(actual, expected)


@pytest.mark.parametrize("dtype", [name for name in INTEGERS if name != "int64"])
@pytest.mark.parametrize("position", [0, 57, 99])
def test_an_integer_that_does_not_fit_is_an_error(dtype, position):
    low, high = bounds(dtype)
    for outlier in {low - 1, high + 1, -(2**63)} - {2**63}:
        values = [1] * 100
        values[position] = outlier
        records = [example(a=ints(*[1] * 100)), example(a=ints(*values))]
        for spec in (FixedLenFeature([100], dtype), RaggedFeature(dtype)):
            with pytest.raises(ParseError, match=f"{outlier}.*{dtype}") as caught:
                tfrio.parse_example(records, {"a": spec})
            assert (caught.value.record, caught.value.feature) == (1, "a")


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_round_as_numpy_does(dtype):
    rng = np.random.default_rng(0)
    values = (rng.uniform(-1, 1, 5000) * 2.0 ** rng.integers(-28, 16, 5000)).astype(np.float32)
    values[:7] = np.nan, np.inf, -np.inf, 65504, 2**-25, 1 + 2**-11, 1 + 3 * 2**-11
    parsed = tfrio.parse_single_example(example(a=floats(*values)), {"a": RaggedFeature(dtype)})
    assert_same(parsed["a"], values.astype(dtype))


def test_dense_results_are_fresh_and_in_the_order_asked_for():
    record = example(f=floats(1, 2), r=strings(bytes(8)), s=ints(5), s_shape=ints(1), q=ints(3))
    features = {
        "s": ShapedFeature("int16"),
        "f": FixedLenFeature([2], "float32"),
        "q": FixedLenSequenceFeature([], "int64", allow_missing=True),
        "r": RawFeature([-1], "int32"),
    }
    for parsed in (
        tfrio.parse_example([record] * 3, features),
        tfrio.parse_single_example(record, features),
    ):
        assert list(parsed) == list(features)
        for array in parsed.values():
            assert array.flags.writeable and array.flags.aligned and array.flags.c_contiguous


@pytest.mark.parametrize(
    "batch",
    [
        tuple,
        iter,
        lambda records: np.array(records, object),
        lambda records: [bytearray(records[0]), memoryview(records[1])],
        lambda records: [np.frombuffer(record, np.uint8) for record in records],
    ],
)
def test_forms_of_a_batch(batch):
    records = batch([example(a=ints(1)), example(a=ints(0))])
    assert tfrio.parse_example(records, {"a": FixedLenFeature([], "int64")})["a"].tolist() == [1, 0]


def test_one_record_in_place_of_a_batch_has_no_batch_axis():
    parsed = tfrio.parse_example(example(a=strings(b"x")), {"a": FixedLenFeature([], "string")})
    assert parsed == {"a": b"x"}


@pytest.mark.parametrize("serialized", [None, 5, "text", ["text"], [None], np.array([b"\n\0"])])
def test_what_is_not_records_is_refused(serialized):
    for parse in (tfrio.parse_example, tfrio.parse_single_example, tfrio.parse_sequence_example):
        with pytest.raises(TypeError):
            parse(serialized, {"a": VarLenFeature("int64")})


OUT_FEATURES = {
    "a": FixedLenFeature([2], "int32", [7, 8]),
    "raw": RawFeature([1], "uint8"),
    "text": FixedLenFeature([], "string", ""),
    "ragged": RaggedFeature("int64"),
}
OUT_RECORDS = [example(a=ints(1, 2), raw=strings(b"\3")), example(raw=strings(b"\4"))]


def test_out_is_filled_and_returned():
    out = {"a": np.zeros((2, 2), np.int32), "raw": np.zeros((2, 1), np.uint8)}
    parsed = tfrio.parse_example(OUT_RECORDS, OUT_FEATURES, out=out)
    assert parsed["a"] is out["a"] and parsed["raw"] is out["raw"]
    assert (out["a"].tolist(), out["raw"].tolist()) == ([[1, 2], [7, 8]], [[3], [4]])


@pytest.mark.parametrize(
    "out",
    [
        {"a": np.zeros((1, 2), np.int32)},
        {"a": np.zeros((2, 2), np.int64)},
        {"a": np.zeros((2, 2), ">i4")},
        {"a": np.zeros((2, 4), np.int32)[:, ::2]},
        {"a": np.frombuffer(bytes(16), np.int32).reshape(2, 2)},
        {"a": [[0, 0], [0, 0]]},
        {"text": np.zeros(2, object)},
        {"ragged": np.zeros(2, np.int64)},
        {"unknown": np.zeros(2, np.int64)},
    ],
)
def test_a_wrong_out_is_refused(out):
    with pytest.raises((TypeError, ValueError), match=next(iter(out))) as caught:
        tfrio.parse_example(OUT_RECORDS, OUT_FEATURES, out=out)
    assert not isinstance(caught.value, ParseError)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("feature", "spec"),
    [
        (floats(1, 2), FixedLenFeature([2], "float32")),
        (floats(1, 2), RaggedFeature("float32")),
        (floats(1, 2), ShapedFeature("float32")),
        (strings(b"\1\2"), RawFeature([2], "uint8")),
        (strings(b"\1\0\2\0"), RawFeature([-1], "int16")),
        (strings(b"\1\2"), ShapedFeature("uint8", raw=True)),
    ],
)
def test_without_copy_a_result_is_a_view_that_keeps_its_record(feature, spec):
    record = example(a=feature, a_shape=ints(2))
    view = tfrio.parse_single_example(record, {"a": spec}, copy=False)["a"]
    assert np.shares_memory(view, np.frombuffer(record, np.uint8))
    assert not view.flags.writeable
    del record
    gc.collect()
    assert view.tolist() == [1, 2]


@pytest.mark.parametrize("filler", ["k", "\0"])
def test_keys_that_differ_in_one_byte_or_in_length_are_told_apart(filler):
    keys = [filler * length for length in range(140)]
    keys += [
        filler * i + "x" + filler * (length - i) for length in range(40) for i in range(length)
    ]
    record = tfrio.encode_example({key: number for number, key in enumerate(keys)})
    for first in (0, 1):
        features = dict.fromkeys(keys[first::2], tfrio.FixedLenFeature([], "int64"))
        parsed = tfrio.parse_single_example(record, features)
        assert [int(value) for value in parsed.values()] == list(range(first, len(keys), 2))


def test_decoding_without_a_schema():
    record = example(i=ints(-1), f=floats(0.5), s=strings(b"a\0"), none=b"")
    decoded = tfrio.decode_example(record)
    assert_same(decoded["i"], np.int64([-1]))
    assert_same(decoded["f"], np.float32([0.5]))
    assert_same(decoded["s"], np.array([b"a\0"], object))
    assert decoded["none"].shape == (0,)
    assert not tfrio.decode_example(record, copy=False)["f"].flags.writeable

    record += feature_lists(steps=[ints(1, 2), b"", floats(3)], empty=[])
    context, lists = tfrio.decode_sequence_example(record)
    assert context.keys() == decoded.keys()
    assert [step.tolist() for step in lists["steps"]] == [[1, 2], [], [3.0]]
    assert lists["empty"] == []
    with pytest.raises(ParseError, match="decode_sequence_example"):
        tfrio.decode_example(record)


@pytest.mark.parametrize("dtype", RAW)
@pytest.mark.parametrize("shape", [(2, 3), (-1, 3), (2, -1)])
def test_raw_tensors(dtype, shape):
    tensors = np.random.default_rng(0).integers(0, 3, (4, 2, 3)).astype(dtype)
    records = [example(a=strings(tensor.tobytes())) for tensor in tensors]
    features = {"a": RawFeature(shape, dtype)}
    assert_same(tfrio.parse_example(records, features)["a"], tensors)
    assert_same(tfrio.parse_single_example(records[1], features)["a"], tensors[1])
    assert len(tfrio.parse_example([], features)["a"]) == 0


@pytest.mark.parametrize("shape", [[2], [-1]])
def test_raw_tensors_as_steps(shape):
    records = [feature_lists(a=[strings(b"\1\2"), strings(b"\3\4")]), feature_lists(a=[])]
    _, lists, lengths = tfrio.parse_sequence_example(
        records, None, {"a": RawFeature(shape, "uint8")}
    )
    assert_same(lists["a"], np.uint8([[[1, 2], [3, 4]], [[0, 0], [0, 0]]]))
    assert lengths["a"].tolist() == [2, 0]


@given(st.lists(st.lists(st.integers(0, 2), max_size=3), min_size=1, max_size=3))
def test_shaped_tensors_stack_only_where_the_shapes_agree(shapes):
    tensors = [np.arange(np.prod(shape), dtype=np.int8).reshape(shape) for shape in shapes]
    records = [
        example(a=ints(*t.ravel().tolist()), b=strings(t.tobytes()), a_shape=ints(*t.shape))
        for t in tensors
    ]
    features = {"a": ShapedFeature("int8"), "b": ShapedFeature("int8", True, "a_shape")}
    for batch in tfrio.parse_example(records, features).values():
        assert isinstance(batch, np.ndarray if len(set(map(tuple, shapes))) == 1 else list)
        for actual, expected in zip(batch, tensors, strict=True):
            assert_same(actual, expected)
    for actual in tfrio.parse_single_example(records[0], features).values():
        assert_same(actual, tensors[0])
