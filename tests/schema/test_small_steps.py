"""Steps of small integers are decoded as one run, which must not blur where a step ends."""

import pytest

import tfrio


def parse(steps, width):
    record = tfrio.encode_sequence_example({}, {"a": steps})
    spec = tfrio.FixedLenSequenceFeature([width], "int64")
    return tfrio.parse_single_sequence_example(record, None, {"a": spec})[1]["a"].tolist()


@pytest.mark.parametrize("width", [1, 2, 16, 123, 124, 200])
@pytest.mark.parametrize("last", [127, 128, -1])
def test_values_survive(width, last):
    steps = [[(step + i) % 128 for i in range(width)] for step in range(9)]
    steps[-1][-1] = last
    assert parse(steps, width) == steps


def test_a_step_of_the_right_size_but_fewer_values_is_refused():
    with pytest.raises(tfrio.ParseError, match="step 1: expected 2 values, found 1"):
        parse([[1, 2], [300], [3, 4]], 2)
