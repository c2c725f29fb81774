"""Steps of small integers are handled as one run, which must not blur where a step ends."""

import io

import numpy as np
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


@pytest.mark.parametrize("dtype", ["int64", "int16"])
@pytest.mark.parametrize("width", [1, 16, 33, 123, 124])
@pytest.mark.parametrize(
    ("place", "value"), [((0, 0, 0), 127), ((0, 0, 0), 128), ((1, 8, -1), 128), ((2, 4, 0), -1)]
)
def test_an_array_of_steps_is_written_as_lists_are(dtype, width, place, value):
    steps = (np.arange(3 * 9 * width).reshape(3, 9, width) % 128).astype(dtype)
    steps[place] = value
    file = io.BytesIO()
    with tfrio.TFRecordWriter(file) as writer:
        writer.write_sequence_batch({"id": np.arange(3)}, {"a": steps, "b": steps[:, :2, :1]})
    assert list(tfrio.read_records(io.BytesIO(file.getvalue()))) == [
        tfrio.encode_sequence_example({"id": i}, {"a": one.tolist(), "b": one[:2, :1].tolist()})
        for i, one in enumerate(steps)
    ]
