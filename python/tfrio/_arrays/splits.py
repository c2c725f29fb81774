"""Arithmetic on splits: offsets from 0, such that row i is `values[splits[i]:splits[i + 1]]`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tfrio._arrays.columns import Array, Offsets


def lengths_of(splits: Array) -> Array:
    lengths: Array = splits[1:] - splits[:-1]
    return lengths


def longest_of(lengths: Array) -> int:
    # This runs for every batch, and `max` takes several times as long to start.
    longest: int = lengths.item(lengths.argmax()) if len(lengths) else 0
    return longest


def splits_of(lengths: Array) -> Offsets:
    splits = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=splits[1:])
    return splits


def uniform_splits(rows: int, length: int) -> Offsets:
    return np.arange(rows + 1, dtype=np.int64) * length


def spread(per_row: Array, splits: Array) -> Array:
    """Repeat each row's entry for every value in the row."""
    return per_row.repeat(lengths_of(splits))


def row_ids(splits: Array) -> Offsets:
    """Return which row each value is in."""
    return spread(np.arange(len(splits) - 1, dtype=np.int64), splits)


def positions(splits: Array) -> Offsets:
    """Return where each value is within its row."""
    return np.arange(splits[-1], dtype=np.int64) - spread(splits[:-1], splits)


def row_of(splits: Array, value: int) -> int:
    return int(splits.searchsorted(value, side="right")) - 1


def rows_of(values: Array | Sequence[Any], splits: Array) -> list[Any]:
    return [values[start:end] for start, end in pairwise(splits.tolist())]


def pad(values: Array, splits: Array, fill: Array, length: int | None = None) -> Array:
    """Return the rows as `[rows, length, ...]`, which is a view if they all have that length.

    By default it is that of the longest. Longer rows are cut.
    """
    lengths = lengths_of(splits)
    longest = longest_of(lengths)
    if length is None:
        length = longest
    elif length < longest:
        values, lengths = values[positions(splits) < length], np.minimum(lengths, length)
    shape = (len(lengths), length, *values.shape[1:])
    if len(values) == len(lengths) * length:
        return values.reshape(shape)
    dense = np.full(shape, fill, values.dtype)
    dense[np.arange(length) < lengths[:, None]] = values
    return dense
