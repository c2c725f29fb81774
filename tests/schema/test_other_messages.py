"""Records that are protobuf messages of another type, such as events or driving scenarios."""

import struct

import numpy as np
import pytest

import tfrio
from support import frame

TIME = b"\x09" + struct.pack("<d", 0.5)
EVENT = TIME + b"\x1a\x0dbrain.Event:2"
# Its second field is a message too, where a SequenceExample has its feature lists.
SCENARIO = TIME + b"\x12\x04\x08\x07\x10\x01" + b"\x2a\x05scene"
# Its first field has a message in a message, which parses as an entry with no value.
NESTED = b"\x0a\x06\x0a\x04\x0a\x02\x08\x07"
OPTIONAL = {"id": tfrio.FixedLenFeature([], "int64", default_value=0)}
ID = {"id": tfrio.FixedLenFeature([], "int64")}


@pytest.mark.parametrize("record", [EVENT, SCENARIO])
def test_a_missing_key_names_the_cause(record):
    with pytest.raises(tfrio.ParseError, match="not an Example"):
        tfrio.parse_example([record], ID)


@pytest.mark.parametrize("record", [b"", b"\n\0", tfrio.encode_example({"other": 1}) + EVENT])
def test_an_example_is_not_taken_for_one(record):
    with pytest.raises(tfrio.ParseError, match="required but missing") as caught:
        tfrio.parse_single_example(record, ID)
    assert "not an Example" not in str(caught.value)
    assert tfrio.decode_example(record).keys() <= {"other"}


@pytest.mark.parametrize("features", [None, {"id": tfrio.VarLenFeature("int64")}, OPTIONAL])
@pytest.mark.parametrize("record", [EVENT, SCENARIO, NESTED, b"\x0a\x02\x08\x07"])
def test_one_is_refused_even_where_no_key_is_required(tmp_path, record, features):
    (tmp_path / "a").write_bytes(frame(*[tfrio.encode_example({"id": 1})] * 40, record))
    with pytest.raises(tfrio.ParseError, match="a: record 40: .*not an Example"):
        list(tfrio.read_examples(tmp_path / "a", features))
    with pytest.raises(tfrio.ParseError, match="not an Example"):
        tfrio.decode_sequence_example(record)


@pytest.mark.parametrize("shape", [[2, 2], [-1]])
def test_a_serialized_tensor_is_named_when_read_as_raw_values(shape):
    record = tfrio.encode_example({"m": tfrio.serialize_tensor(np.ones((2, 2), np.float64))})
    with pytest.raises(tfrio.ParseError, match="parse_tensor"):
        tfrio.parse_single_example(record, {"m": tfrio.RawFeature(shape, "float64")})
