"""Stacking examples into a batch, and picking rows of a Ragged."""

import io
from collections import namedtuple

import numpy as np
import pytest

import tfrio
from support import frame
from tfrio import Ragged, RaggedFeature

Pair = namedtuple("Pair", "left right")


def stack(examples):
    """Return the batch that a loader makes of what a transform gave."""

    def transform(record, rng):
        return {"given": examples[record["number"][0]]}

    file = io.BytesIO(frame(*(tfrio.encode_example({"number": n}) for n in range(len(examples)))))
    [batch] = tfrio.Loader(file, batch_size=len(examples), transform=transform)
    return batch["given"]


def test_leaves_are_stacked_and_the_nest_is_kept():
    batch = stack([{"a": (n, Pair(np.full(2, n, "u1"), [b"x\0", b"y"]))} for n in range(3)])
    numbers, pair = batch["a"]
    assert numbers.tolist() == [0, 1, 2]
    assert (pair.left.shape, pair.left.dtype) == ((3, 2), np.uint8)
    assert pair.right.dtype == object
    assert pair.right.tolist() == [[b"x\0", b"y"]] * 3
    assert type(stack([b"a", b"b"])[0]) is bytes
    assert stack([1, 0.5]).tolist() == [1, 0.5]


@pytest.mark.parametrize(
    "leaves",
    [
        [np.zeros(1), np.zeros(2)],
        [1, b"1"],
        [None, None],
        [-1, 2**63 + 1],
        [[[1], [2, 3]], [[1], [2, 3]]],
        [np.ma.masked_equal([1, 2], 1)] * 2,
    ],
)
def test_what_no_array_can_hold_is_listed(leaves):
    batch = stack(leaves)
    assert type(batch) is list
    assert all(found is given for found, given in zip(batch, leaves, strict=True))


def test_unlike_nests_are_refused():
    with pytest.raises(ValueError, match="dict with the keys"):
        stack([{"a": 1}, {"b": 1}])


def test_ragged_and_sparse_stack_as_a_batch_reads():
    features = {
        "r": RaggedFeature("int64", partitions=[RaggedFeature.RowLengths("n")]),
        "v": tfrio.VarLenFeature("string"),
    }
    rows = [{"r": [[1], [], [2, 3]], "v": [b"a"]}, {}, {"r": [[4]], "v": [b"b", b"c"]}]
    records = [tfrio.encode_example(row, features) for row in rows]
    stacked = stack([tfrio.parse_single_example(record, features) for record in records])
    assert repr(stacked) == repr(tfrio.parse_example(records, features))


def test_rows_are_picked_by_indices_or_a_mask():
    ragged = Ragged([1, 2, 3, 4], [[0, 2, 2, 3], [0, 1, 3, 4]])
    assert ragged.row_lengths().tolist() == [2, 0, 1]
    assert ragged[[-1, 0, 0]].to_list() == [[[4]], [[1], [2, 3]], [[1], [2, 3]]]
    assert ragged[ragged.row_lengths() < 2].to_list() == [[], [[4]]]
    assert ragged[[]].to_list() == []
    for bad in ([3], [True], [0.5], [[0]]):
        with pytest.raises(IndexError):
            ragged[bad]
