"""Which floats a FloatList may round, and which are refused."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tfrio
import tfrio.arrow
from tfrio import FixedLenFeature, Ragged, RaggedFeature, ShapedFeature, VarLenFeature

IDS = [123456789.0, 123456790.0, np.nan]
REFUSED = "feature 'a': a FloatList holds float32, which would change"


def written(*columns, spec=None):
    file = io.BytesIO()
    with tfrio.TFRecordWriter(file, features=spec and {"a": spec}) as writer:
        for column in columns:
            writer.write_batch({"a": column})
    examples = tfrio.read_examples(io.BytesIO(file.getvalue()))
    return np.concatenate([example["a"] for example in examples if example])


@pytest.mark.parametrize(
    ("spec", "column"),
    [
        (FixedLenFeature([], "float64"), [0.5, 0.1]),
        (VarLenFeature("float64"), [None, [0.1]]),
        (RaggedFeature("float64"), Ragged([0.1], [[0, 1]])),
        (ShapedFeature("float64"), np.full((1, 2, 2), 2**24 + 1)),
    ],
)
def test_a_float64_spec_refuses_a_value_that_would_change(spec, column):
    with pytest.raises(ValueError, match=f"record {len(column) - 1}: {REFUSED}"):
        written(column, spec=spec)
    with pytest.raises(ValueError, match=REFUSED):
        tfrio.encode_example({"a": column[-1]}, {"a": spec})
    if isinstance(spec, RaggedFeature):
        with pytest.raises(ValueError, match="step 0: a FloatList"):
            tfrio.encode_sequence_example(None, {"a": column}, sequence_features={"a": spec})


@pytest.mark.parametrize(
    "column",
    [
        IDS,
        [-1700000060.25],
        [None, 123456789, np.nan],
        [[np.nan, 2**60 + 1]],
        [np.array([123456789]), np.array([1], np.float32)],
        np.array(IDS),
        np.array([IDS]).T[::-1],
        np.array(IDS, np.longdouble),
        np.array(IDS, ">f8"),
        pd.Series(IDS),
        pa.array([*IDS, None]),
        Ragged(IDS, [[0, 3]]),
    ],
)
def test_ids_and_times_need_a_spec_to_be_rounded(column):
    with pytest.raises(ValueError, match=REFUSED):
        written(column)
    assert written(column, spec=VarLenFeature("float32")).dtype == np.float32


@pytest.mark.parametrize("features", [None, {"a": FixedLenFeature([], "float64")}])
def test_a_frame_of_ids_with_a_gap_is_refused(features):
    with pytest.raises(ValueError, match=REFUSED):
        tfrio.arrow.write(pd.DataFrame({"a": [123456789, None]}), io.BytesIO(), features=features)


def test_each_way_of_writing_refuses_and_writes_nothing():
    with tfrio.TFRecordWriter(io.BytesIO()) as writer:
        for write in (
            lambda: tfrio.encode_example({"a": IDS[0]}),
            lambda: writer.write_example({"a": IDS[0]}),
            lambda: writer.write_sequence_example(None, {"a": IDS}),
            lambda: writer.write_sequence_batch(None, {"a": np.array([IDS])}),
        ):
            with pytest.raises(ValueError, match=f"{REFUSED} 123456789.0 to 123456792.0"):
                write()
        assert writer.records_written == 0


def test_a_writer_remembers_which_features_have_shown_a_fraction():
    assert written([0.5], IDS[:1]).tolist() == [0.5, 123456792]
    with tfrio.TFRecordWriter(io.BytesIO()) as writer:
        writer.write_example({"a": 1.0, "b": 0.5})
        writer.write_example({"b": IDS[0]})
        with pytest.raises(ValueError, match=REFUSED):
            writer.write_example({"a": IDS[0], "b": 0.5})
    with pytest.raises(ValueError, match=REFUSED):
        tfrio.encode_example({"a": IDS[0]})


@pytest.mark.parametrize(
    ("spec", "column"),
    [
        (None, np.array([123456789.0, 2.0, 0.1])),
        (None, [np.array([123456789.0]), np.array([0.5], np.float32)]),
        (None, np.array([1.0, 2.0**40, np.nan, np.inf, 1e12, 9.99999e18, 6.02214076e23])),
        (FixedLenFeature([], "float32"), [0.1, *IDS]),
        (FixedLenFeature([], "float64"), [0.5, np.nan, np.inf]),
    ],
)
def test_measurements_and_round_numbers_are_rounded(spec, column):
    expected = np.array(column).astype(np.float32).ravel()
    np.testing.assert_array_equal(written(column, spec=spec), expected)


@pytest.mark.parametrize("place", [0, 31, 32, 70, 99])
def test_an_id_or_a_fraction_is_found_anywhere_among_whole_numbers(place):
    values = np.arange(-50.0, 50)
    values[place] = -(2**24 + 1)
    with pytest.raises(ValueError, match=REFUSED):
        written(values)
    values[place - 40] += 2.0**-20
    assert written(values)[place] == -(2**24)


@pytest.mark.parametrize("place", [0, 1, 50, 99])
def test_overflow_is_found_anywhere_among_measurements(place):
    values = np.full(100, 0.5)
    values[place] = -3.4e38
    assert written(values)[place] == np.float32(-3.4e38)
    values[place] = -3.5e38
    with pytest.raises(ValueError, match="does not fit in float32"):
        written(values)


def test_the_rule_for_one_value():
    rng = np.random.default_rng(0)
    for digits in rng.integers(1, 12, 2000):
        value = float(f"{rng.uniform(-10, 10):.{digits - 1}f}e{rng.integers(5, 21)}")
        is_long = len(Decimal(repr(value)).normalize().as_tuple().digits) > 6
        if is_long and 2**24 < abs(value) < 2**63 and float(np.float32(value)) != value:
            with pytest.raises(ValueError, match=REFUSED):
                tfrio.encode_example({"a": value})
        else:
            assert tfrio.decode_example(tfrio.encode_example({"a": value}))["a"] == np.float32(
                value
            )
