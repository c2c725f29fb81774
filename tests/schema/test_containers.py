import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfrio import Ragged, Sparse

nested_rows = st.lists(st.lists(st.lists(st.integers(1, 9), max_size=3), max_size=3), max_size=5)


def from_rows(rows):
    inner = [row for outer in rows for row in outer]
    splits = [np.cumsum([0, *map(len, level)]) for level in (rows, inner)]
    return Ragged(np.array([value for row in inner for value in row], np.int64), splits)


@given(nested_rows, st.slices(6))
def test_a_ragged_acts_like_nested_lists(rows, part):
    ragged = from_rows(rows)
    assert ragged.to_list() == rows
    assert len(ragged) == len(rows)
    assert [row.to_list() for row in ragged] == rows
    assert [ragged[i].to_list() for i in range(-len(rows), len(rows))] == rows * 2
    assert ragged[part].to_list() == rows[part]
    assert ragged.values.to_list() == [row for outer in rows for row in outer]
    assert pickle.loads(pickle.dumps(ragged)).to_list() == rows
    with pytest.raises(IndexError):
        ragged[len(rows)]


@given(nested_rows)
def test_to_tensor_pads_every_ragged_axis(rows):
    longest = max((len(row) for outer in rows for row in outer), default=0)
    expected = np.full((len(rows), max(map(len, rows), default=0), longest), -1)
    for i, outer in enumerate(rows):
        for j, row in enumerate(outer):
            expected[i, j, : len(row)] = row
    np.testing.assert_array_equal(from_rows(rows).to_tensor(-1), expected, strict=True)


def test_to_tensor_is_a_copy_even_with_nothing_to_pad():
    ragged = Ragged([1, 2], [[0, 1, 2]])
    ragged.to_tensor()[:] = 0
    assert ragged.to_list() == [[1], [2]]


def test_strings_keep_trailing_nuls():
    ragged = Ragged([b"a\0", "é"], [[0, 2, 2]])
    assert ragged.to_tensor().tolist() == [[b"a\0", "é".encode()], [b"", b""]]
    assert ragged.to_tensor(b"\0")[1].tolist() == [b"\0", b"\0"]
    assert Sparse([[1]], [b"a\0"], [2]).to_dense("z\0").tolist() == [b"z\0", b"a\0"]


def test_padding_must_fit_the_dtype():
    with pytest.raises(ValueError, match="-1 does not fit in uint8"):
        Ragged(np.ones(1, np.uint8), [[0, 0, 1]]).to_tensor(-1)


@pytest.mark.parametrize(
    "splits", [[], [0, 3], [[]], [[1, 3]], [[0, 2]], [[0, 4, 3]], [[0, 2], [0, 3]]]
)
def test_bad_splits_are_refused(splits):
    with pytest.raises(ValueError, match="splits"):
        Ragged([1, 2, 3], splits)


def test_to_dense():
    sparse = pickle.loads(pickle.dumps(Sparse([[1, 0], [0, 2]], np.float32([1, 2]), [2, 3])))
    np.testing.assert_array_equal(
        sparse.to_dense(), np.float32([[0, 0, 2], [1, 0, 0]]), strict=True
    )
    assert Sparse([], [], [2]).to_dense(7).tolist() == [7, 7]
    assert Sparse([], [], [2, 0]).to_dense().shape == (2, 0)


def test_to_dense_drops_no_value():
    with pytest.raises(ValueError, match="repeated"):
        Sparse([[1], [0], [1]], [1, 2, 3], [2]).to_dense()


@pytest.mark.parametrize("indices", [[[2]], [[-1]], [[0, 0]], [[0], [1]], [0]])
def test_bad_indices_are_refused(indices):
    with pytest.raises(ValueError, match="ind"):
        Sparse(indices, [1], [2])


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ([None, -1, None], [[[1, 2], [3, 4]], [[9, 9], [9, 9]], [[5, 6], [9, 9]]]),
        ([2, 1, 3], [[[1, 2, 9]], [[9, 9, 9]]]),
        ([4, 3, 1], [[[1], [3], [9]], [[9]] * 3, [[5], [9], [9]], [[9]] * 3]),
        ([1, 0, 2], [[]]),
    ],
)
def test_to_tensor_pads_and_cuts_each_axis(shape, expected):
    uniform = Ragged([[1, 2], [3, 4], [5, 6]], [[0, 2, 2, 3]])
    nested = Ragged([1, 2, 3, 4, 5, 6], [[0, 2, 2, 3], [0, 2, 4, 6]])
    for ragged in (uniform, nested):
        dense = ragged.to_tensor(9, shape)
        assert dense.tolist() == expected
        assert dense.flags.c_contiguous and not np.shares_memory(dense, ragged.flat_values)


def test_to_tensor_refuses_a_shape_of_another_rank():
    words = Ragged([b"a"], [[0, 1]])
    assert words.to_tensor(shape=(2, 2)).tolist() == [[b"a", b""], [b"", b""]]
    for shape in ([2], [1, 2, 3], [1, -2]):
        with pytest.raises(ValueError, match="each of 2 axes"):
            words.to_tensor(shape=shape)
