"""Batches whose records keep one order of keys for a while, which the decoder learns."""

import pytest

import tfrio
from tfrio import FixedLenFeature
from wire import example, feature_lists, ints

ROWS = 500
ODD_ROWS = [0, 1, 2, 250, ROWS - 1]
FEATURES = {key: FixedLenFeature([], "int64", -1) for key in ("a", "b", "c")}
ODD_RECORDS = {
    "reordered": (example(b=ints(2), x=ints(9), a=ints(1)), [1, 2, -1]),
    "a key less": (example(a=ints(1), x=ints(9)), [1, -1, -1]),
    "a key more": (example(a=ints(1), x=ints(9), b=ints(2), c=ints(3)), [1, 2, 3]),
    "another key": (example(a=ints(1), c=ints(3), b=ints(2)), [1, 2, 3]),
    "replaced": (example(a=ints(1), x=ints(9), b=ints(2)) + example(a=ints(4)), [4, 2, -1]),
    "with lists": (example(a=ints(1), x=ints(9), b=ints(2)) + feature_lists(c=[]), [1, 2, -1]),
    "empty": (b"", [-1, -1, -1]),
}


def usual_records():
    return [example(a=ints(i), x=ints(0), b=ints(i << 20)) for i in range(ROWS)]


@pytest.mark.slow
@pytest.mark.parametrize(("record", "values"), ODD_RECORDS.values(), ids=ODD_RECORDS)
def test_a_record_that_breaks_the_order_is_read_as_it_is(record, values):
    for row in ODD_ROWS:
        records, expected = usual_records(), [[i, i << 20, -1] for i in range(ROWS)]
        records[row], expected[row] = record, values
        batch = tfrio.parse_example(records, FEATURES)
        assert [list(found) for found in zip(*batch.values(), strict=True)] == expected


def test_a_malformed_record_is_named_wherever_it_comes():
    for row in ODD_ROWS:
        records = usual_records()
        records[row] = records[row][:-1]
        with pytest.raises(tfrio.ParseError, match="not a valid Example") as raised:
            tfrio.parse_example(records, FEATURES)
        assert raised.value.record == row
