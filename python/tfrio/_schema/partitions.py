"""A RaggedFeature's partitions, to and from row splits, for many lists at once.

A list is a record's, or in a feature list a step's. `outer` says where each list's items are: its
values, or the rows of the next partition inward.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np

from tfrio._arrays import Array, Offsets, lengths_of, positions, row_of, splits_of, spread
from tfrio._errors import ParseError
from tfrio._schema.checks import as_key
from tfrio._schema.frozen import Frozen

# Row ids can claim any number of empty rows, which cost memory but no bytes in the record.
_FREE_ROWS = 2**24
_ROWS_PER_ITEM = 16


class KeyedPartition(Frozen):
    """Rows that the int64 list `key` describes, counting within its own record."""

    key: str

    _holds: ClassVar[Literal["splits", "lengths", "starts", "limits", "row ids"]]

    def __init__(self, key: str) -> None:
        super().__init__(key=as_key("key", key))


class ListError(ValueError):
    """One of the lists is at fault. The caller gets an error of the class `kind`."""

    def __init__(self, index: int, reason: str, kind: type[ParseError] = ParseError) -> None:
        super().__init__(reason)
        self.index, self.kind = index, kind


def refuse(faulty: Array, reason: Callable[[int], str], splits: Array | None = None) -> None:
    """Raise for the first flag that is set. There is one a list, or with `splits`, one a value."""
    if faulty.any():
        first = int(faulty.argmax())
        raise ListError(first if splits is None else row_of(splits, first), reason(first))


def divide(outer: Offsets, length: int) -> Offsets:
    """Return where each list's rows are, given that every row has `length` items."""
    if length == 1:
        return outer
    counts = lengths_of(outer)
    uneven = counts % length != 0
    refuse(uneven, lambda i: f"expected a multiple of {length} values, found {counts[i]}")
    return outer // length


def decode_partition(
    partition: KeyedPartition, numbers: Array, splits: Offsets, outer: Offsets
) -> tuple[Offsets, Offsets]:
    """Check each list's `numbers`; return where each list's rows are, and each row's items."""
    name = f"{type(partition).__name__} {partition.key!r}"
    counts = lengths_of(outer)
    if partition._holds == "row ids":
        return _decode_row_ids(name, numbers, splits, counts)

    # With this checked first, none of the sums below can overflow.
    most = spread(counts, splits)
    refuse(
        (numbers < 0) | (numbers > most),
        lambda i: f"{name} holds {numbers[i]}, but there are {most[i]} values to divide",
        splits,
    )
    if partition._holds == "lengths":
        lengths = numbers
    elif partition._holds == "starts":
        used = lengths_of(splits) > 0
        limits = np.roll(numbers, -1)
        limits[splits[1:][used] - 1] = counts[used]
        lengths = limits - numbers
    else:
        lengths = _differences(numbers, splits)
    refuse(lengths < 0, lambda _: f"{name} is not in ascending order", splits)

    if partition._holds == "splits":
        first = positions(splits) == 0
        refuse(first & (numbers != 0), lambda i: f"{name} starts at {numbers[i]}, not 0", splits)
        lengths, splits = lengths[~first], splits_of(np.maximum(lengths_of(splits) - 1, 0))

    inner = splits_of(lengths)
    covered = lengths_of(inner[splits])
    refuse(covered != counts, lambda i: f"{name} covers {covered[i]} of {counts[i]} values")
    return splits, inner


def encode_partition(
    partition: KeyedPartition, rows: Offsets, inner: Offsets
) -> tuple[Array, Offsets]:
    """The inverse of `decode_partition`: return the numbers to store, and their splits."""
    lengths = lengths_of(inner)
    if partition._holds == "lengths":
        return lengths, rows
    if partition._holds == "row ids":
        last = positions(rows) == spread(lengths_of(rows) - 1, rows)
        refuse(last & (lengths == 0), lambda _: "ValueRowIds cannot store an empty last row", rows)
        return spread(positions(rows), inner), inner[rows]
    starts = inner[:-1] - spread(inner[rows[:-1]], rows)
    if partition._holds == "starts":
        return starts, rows
    if partition._holds == "limits":
        return starts + lengths, rows
    return np.insert(starts + lengths, rows[:-1], 0), splits_of(lengths_of(rows) + 1)


def _decode_row_ids(
    name: str, ids: Array, splits: Offsets, counts: Array
) -> tuple[Offsets, Offsets]:
    found = lengths_of(splits)
    refuse(found != counts, lambda i: f"{name} has {found[i]} ids for {counts[i]} values")
    refuse(ids < 0, lambda i: f"{name} holds {ids[i]}", splits)
    refuse(_differences(ids, splits) < 0, lambda _: f"{name} is not in ascending order", splits)

    last_ids = np.full(len(counts), -1)
    last_ids[found > 0] = ids[splits[1:][found > 0] - 1]
    limit = _FREE_ROWS + _ROWS_PER_ITEM * len(ids)
    rows = splits_of(np.minimum(last_ids, limit) + 1)
    refuse(
        rows[1:] > limit,
        lambda i: f"{name} holds {last_ids[i]}, which takes this batch over {limit} rows",
    )
    return rows, splits_of(np.bincount(ids + spread(rows[:-1], splits), minlength=rows[-1]))


def _differences(numbers: Array, splits: Offsets) -> Array:
    """Return each number less the one before it in its list, or less 0 if it is the first."""
    before = np.roll(numbers, 1)
    before[splits[:-1][lengths_of(splits) > 0]] = 0
    differences: Array = numbers - before
    return differences
