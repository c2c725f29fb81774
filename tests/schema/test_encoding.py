import array
from types import MappingProxyType

import numpy as np
import pytest

import tfrio
from support import require
from tfrio import Ragged
from wire import example, feature_lists, floats, ints, strings

GRID = np.arange(6).reshape(2, 3)
FORMS = [
    (7, ints(7)),
    (True, ints(1)),
    (np.bool_(True), ints(1)),
    (np.int8(-3), ints(-3)),
    (np.array(5), ints(5)),
    ([-(2**63), 2**63 - 1], ints(-(2**63), 2**63 - 1)),
    ((1, np.int16(2), True), ints(1, 2, 1)),
    (range(3), ints(0, 1, 2)),
    ([[0, 1, 2], [3, 4, 5]], ints(*range(6))),
    (list(GRID), ints(*range(6))),
    (GRID.T, ints(0, 3, 1, 4, 2, 5)),
    (GRID[::-1, ::2], ints(3, 5, 0, 2)),
    (GRID.astype(">i2"), ints(*range(6))),
    (GRID.astype(object), ints(*range(6))),
    (np.broadcast_to(np.uint8(200), (2, 2)), ints(*[200] * 4)),
    (np.frombuffer(b"\0\1\0\0\0", np.int32, offset=1), ints(1)),
    (np.uint64([2**63 - 1]), ints(2**63 - 1)),
    (np.array([True, False]), ints(1, 0)),
    (np.empty((0, 3), np.int32), ints()),
    (array.array("h", [1, 2]), ints(1, 2)),
    (0.1, floats(0.1)),
    (np.float16(0.5), floats(0.5)),
    ([1, 2.5], floats(1, 2.5)),
    ([np.inf, -0.0, 1e-60], floats(np.inf, -0.0, 0)),
    (GRID.T.astype(">f8"), floats(0, 3, 1, 4, 2, 5)),
    (GRID.astype(np.float16), floats(*range(6))),
    (np.empty(0), floats()),
    (b"a\0", strings(b"a\0")),
    (b"", strings(b"")),
    ("é漢", strings("é漢".encode())),
    (bytearray(b"ab"), strings(b"ab")),
    (memoryview(b"ab"), strings(b"ab")),
    ([b"a", "b", np.str_("c"), np.bytes_(b"d")], strings(b"a", b"b", b"c", b"d")),
    (np.array([["a", "é"], ["bc", ""]]).T, strings(b"a", b"bc", "é".encode(), b"")),
    (np.array([b"a", b"bc"]), strings(b"a", b"bc")),
    (np.array([b"a\0", "b"], object), strings(b"a\0", b"b")),
    (np.empty(0, object), strings()),
]
REFUSED = [
    2**63,
    [-(2**63) - 1],
    np.uint64([2**63]),
    1e39,
    np.array([1.0, -1e39]),
    [1, "a"],
    [b"a", 1.0],
    [1, None],
    1j,
    np.array([1j]),
    {"nested": 1},
    {1, 2},
    object(),
    np.array(["2020-01-01"], "datetime64[D]"),
    np.ma.masked_array([1, 2], [False, True]),
]


@pytest.mark.parametrize(("value", "feature"), FORMS, ids=range(len(FORMS)))
def test_every_form_of_value(tmp_path, value, feature):
    assert tfrio.encode_example({"a": value}) == example(a=feature)
    sequence = tfrio.encode_sequence_example({"a": value}, {"b": [value, value]})
    assert sequence == example(a=feature) + feature_lists(b=[feature, feature])
    with tfrio.TFRecordWriter(tmp_path / "data") as writer:
        writer.write_batch({"a": [value, value]})
    assert list(tfrio.read_records(tmp_path / "data")) == [example(a=feature)] * 2


@pytest.mark.parametrize("value", REFUSED, ids=range(len(REFUSED)))
def test_a_value_that_would_be_changed_is_refused(value):
    with pytest.raises((TypeError, ValueError), match="'price'"):
        tfrio.encode_example({"price": value})


def test_text_with_no_utf8_form_is_refused():
    with pytest.raises(ValueError, match="lone surrogate"):
        tfrio.encode_example({"a": "\ud800"})


@pytest.mark.peer
def test_pytorch_tensors():
    require("torch")
    import torch

    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        tensor = torch.tensor(GRID, dtype=dtype, requires_grad=True).T
        for features in (None, {"a": tfrio.FixedLenFeature([3, 2], "float32")}):
            record = tfrio.encode_example({"a": tensor}, features)
            assert record == example(a=floats(0, 3, 1, 4, 2, 5))


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    for features in (None, *({"a": tfrio.VarLenFeature(dtype)} for dtype in ("int64", "string"))):
        with pytest.raises((TypeError, ValueError)):
            tfrio.encode_example({"a": loop}, features)


@pytest.mark.parametrize("values", [None, [("a", 1)], {1: 1}, {None: 1}])
def test_values_must_be_a_dict_with_names_for_keys(values):
    with pytest.raises(TypeError):
        tfrio.encode_example(values)


def test_none_leaves_the_key_out():
    assert tfrio.encode_example(MappingProxyType({"a": None, "b": 1})) == example(b=ints(1))


@pytest.mark.parametrize("value", [0, 128, 2**56 - 1, 2**56, -1, 0.5])
def test_scalars_under_keys_of_every_length(value):
    feature = floats(value) if isinstance(value, float) else ints(value)
    for length in range(1, 140):
        key = "k" * length
        expected = example(a=ints(1), **{key: feature}, y=strings(b"y"), z=ints(2))
        assert tfrio.encode_example({"a": 1, key: value, "y": b"y", "z": 2}) == expected


def test_the_order_of_the_keys_does_not_change_the_bytes():
    assert tfrio.encode_example({"b": 1, "a": 2}) == tfrio.encode_example({"a": 2, "b": 1})


@pytest.mark.parametrize("size", [113, 120, 123, 127, 128, 16370, 16383, 16384, 2**21])
def test_lengths_at_which_a_prefix_grows(size):
    assert tfrio.encode_example({"a": bytes(size)}) == example(a=strings(bytes(size)))


@pytest.mark.parametrize(
    ("steps", "features"),
    [
        (GRID, [ints(0, 1, 2), ints(3, 4, 5)]),
        (np.arange(2), [ints(0), ints(1)]),
        (["a", "b"], [strings(b"a"), strings(b"b")]),
        ([[1], [2, 3]], [ints(1), ints(2, 3)]),
        (Ragged([1, 2], [[0, 0, 2]]), [ints(), ints(1, 2)]),
        ([], []),
    ],
)
def test_forms_of_a_feature_list(steps, features):
    record = tfrio.encode_sequence_example({"c": 1}, {"a": steps})
    assert record == example(c=ints(1)) + feature_lists(a=features)
