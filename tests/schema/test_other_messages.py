"""Records that are protobuf messages of another type, such as events or driving scenarios."""

import struct
import warnings

import numpy as np
import pytest

import tfrio

TIME = b"\x09" + struct.pack("<d", 0.5)
EVENT = TIME + b"\x1a\x0dbrain.Event:2"
# Its second field is a message too, where a SequenceExample has its feature lists.
SCENARIO = TIME + b"\x12\x04\x08\x07\x10\x01" + b"\x2a\x05scene"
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
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        tfrio.decode_example(record)


def test_reading_with_no_schema_warns_once(tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "a") as writer:
        for record in (EVENT, SCENARIO, EVENT):
            writer.write(record)
    with pytest.warns(UserWarning, match="not an Example") as seen:
        assert list(tfrio.read_examples(tmp_path / "a")) == [{}, {}, {}]
    assert [warning.filename for warning in seen] == [__file__]


def test_decoding_one_record_warns():
    with pytest.warns(UserWarning, match="not an Example"):
        assert tfrio.decode_sequence_example(EVENT) == ({}, {})


@pytest.mark.parametrize("shape", [[2, 2], [-1]])
def test_a_serialized_tensor_is_named_when_read_as_raw_values(shape):
    record = tfrio.encode_example({"m": tfrio.serialize_tensor(np.ones((2, 2), np.float64))})
    with pytest.raises(tfrio.ParseError, match="parse_tensor"):
        tfrio.parse_single_example(record, {"m": tfrio.RawFeature(shape, "float64")})
