"""The spec that reads a list as rows of different lengths."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any, TypeAlias

import numpy as np

from tfrio._arguments import int_at_least
from tfrio._arrays import (
    INT64,
    Array,
    DType,
    Lists,
    Offsets,
    Ragged,
    as_array,
    as_dtype,
    lengths_of,
    list_dtype,
    splits_of,
    uniform_splits,
)
from tfrio._errors import RowError
from tfrio._schema.base import Decoded, Division, Spec, StepKey, StoredKey
from tfrio._schema.checks import adopt, as_key, as_shape
from tfrio._schema.frozen import Frozen
from tfrio._schema.partitions import (
    KeyedPartition,
    ListError,
    decode_partition,
    divide,
    encode_partition,
)
from tfrio._schema.specs.dense import FixedLenFeature
from tfrio._schema.specs.values import plain_list, plain_lists


class RaggedFeature(Spec):
    """A list of any length, read as a `Ragged`.

    Args:
        dtype: As for `FixedLenFeature`.
        value_key: The key of the values, which is by default the feature's name.
        partitions: Instances of the classes below, outermost first, that cut the list into rows.
        row_splits_dtype: int32 or int64.
        validate: TensorFlow's flag. Partitions are checked in every record, whatever it says.
    """

    class RowSplits(KeyedPartition):
        """The list `key` says where each row starts, and where the last one ends."""

        _holds = "splits"

    class RowLengths(KeyedPartition):
        """The list `key` says how long each row is."""

        _holds = "lengths"

    class RowStarts(KeyedPartition):
        """The list `key` says where each row starts."""

        _holds = "starts"

    class RowLimits(KeyedPartition):
        """The list `key` says where each row ends."""

        _holds = "limits"

    class ValueRowIds(KeyedPartition):
        """The list `key` says which row each value is in."""

        _holds = "row ids"

    class UniformRowLength(Frozen):
        """Rows that all have `length` values."""

        length: int

        def __init__(self, length: int) -> None:
            super().__init__(length=int_at_least(1, "length", length))

    value_key: str | None
    partitions: tuple[Partition, ...]
    row_splits_dtype: DType
    validate: bool

    _is_padded = False

    def __init__(
        self,
        dtype: Any,
        value_key: str | None = None,
        partitions: Iterable[Partition] = (),
        row_splits_dtype: Any = "int32",
        validate: bool = False,
    ) -> None:
        row_splits_dtype = as_dtype(row_splits_dtype)
        if row_splits_dtype not in (np.int32, np.int64):
            raise ValueError(f"row_splits_dtype must be int32 or int64, not {row_splits_dtype}")
        partitions = tuple(map(_as_partition, partitions))
        as_shape([p.length for p in partitions if not isinstance(p, KeyedPartition)])
        super().__init__(
            dtype=list_dtype(dtype),
            value_key=None if value_key is None else as_key("value_key", value_key),
            partitions=partitions,
            row_splits_dtype=row_splits_dtype,
            validate=bool(validate),
        )

    @property
    def _form(self) -> str:
        return f"ragged with {self.row_splits_dtype} splits"

    def _keys(self, name: str) -> list[StoredKey]:
        values = StoredKey(name if self.value_key is None else self.value_key, self.dtype)
        keyed = [each.key for each in self.partitions if isinstance(each, KeyedPartition)]
        return [values, *(StoredKey(key, INT64) for key in keyed)]

    _list_keys = _keys

    def _assemble(self, lists: Sequence[Decoded], single: bool, threads: int) -> Ragged | Array:
        own, *unused = lists
        values, outer = own.values, own.splits
        nested: list[Offsets] = []
        for partition in reversed(self.partitions):
            if isinstance(partition, KeyedPartition):
                numbers = unused.pop()
                if own.steps is not None:
                    _check_steps(partition.key, numbers, own.steps)
                elif single and self.validate and isinstance(partition, self.RowSplits):
                    _check_not_empty(partition.key, numbers)
                outer, inner = decode_partition(partition, numbers.values, numbers.splits, outer)
                nested.insert(0, inner)
            else:
                outer = divide(outer, partition.length)
                if nested:
                    nested.insert(0, uniform_splits(outer[-1], partition.length))
                else:
                    values = values.reshape(outer[-1], partition.length, *values.shape[1:])

        nested[:0] = [outer] if own.steps is None else [own.steps, outer]
        if single:
            del nested[0]
        if not nested:
            return values
        return Ragged._unchecked(values, tuple([self._narrow(splits) for splits in nested]))

    def _narrow(self, splits: Offsets) -> Array:
        if splits[-1] >= 2**31 and self.row_splits_dtype == np.int32:
            raise ValueError(f"a batch of {splits[-1]} values needs row_splits_dtype='int64'")
        return splits.astype(self.row_splits_dtype, copy=False)

    def _store(self, value: Any) -> list[Any]:
        if not self.partitions:
            return [plain_list(value, self.dtype)]
        return [lists.values for lists in self._store_batch([value], 1)]

    def _store_batch(self, column: Any, threads: int) -> list[Any]:
        if not self.partitions:
            return [plain_lists(column, self.dtype)]
        values, (rows, *levels) = _unnest(column, len(self.partitions) + 1, self.dtype)
        keyed = []
        for partition, inner in zip(self.partitions, levels, strict=True):
            if isinstance(partition, KeyedPartition):
                keyed.append(Lists(*encode_partition(partition, rows, inner)))
            elif wrong := set(lengths_of(inner).tolist()) - {partition.length}:
                raise ValueError(f"expected rows of length {partition.length}, found {min(wrong)}")
            rows = inner[rows]
        return [Lists(values, rows), *keyed]

    def _division(self, name: str, count: int) -> Division:
        """Steps are stored apart only where any row lengths are followed by uniform rows."""
        values, *keyed = self._keys(name)
        outer = list(takewhile(lambda each: isinstance(each, self.RowLengths), self.partitions))
        if len(outer) != len(keyed):
            return Division([], self)
        row = [each.length for each in self.partitions if not isinstance(each, KeyedPartition)]
        keys: list[StepKey] = []
        for key in [*keyed, values]:
            width = math.prod(row) if key is values else 1
            keys.append(StepKey(key, width, keys[-1] if keys else None))
        is_dense = not keyed and values.key == name
        return Division(keys, FixedLenFeature((count, *row), self.dtype) if is_dense else self)

    def _table_columns(self, keys: list[StoredKey]) -> list[StoredKey]:
        return [] if self.partitions else keys


Partition: TypeAlias = KeyedPartition | RaggedFeature.UniformRowLength

_PARTITIONS = (*KeyedPartition.__subclasses__(), RaggedFeature.UniformRowLength)


def _as_partition(partition: Any) -> Partition:
    if isinstance(partition, Partition):
        return partition
    adopted: Partition = adopt(partition, _PARTITIONS, "a partition")
    return adopted


def _check_steps(key: str, numbers: Decoded, steps: Offsets) -> None:
    assert numbers.steps is not None
    found, wanted = lengths_of(numbers.steps), lengths_of(steps)
    if (differs := found != wanted).any():
        record = int(differs.argmax())
        reason = f"expected {wanted[record]} steps, as the values have, found {found[record]}"
        raise RowError(record, key, reason)


def _check_not_empty(key: str, numbers: Decoded) -> None:
    # TensorFlow refuses this in one record, though in a batch it takes it for no rows.
    if len(numbers.values) == 0:
        raise ListError(0, f"RowSplits {key!r} is missing or empty")


def _unnest(rows: Any, depth: int, dtype: DType) -> tuple[Array, list[Offsets]]:
    """Return the flat values of a batch of nested rows, and the splits of each level."""
    wrong_depth = ValueError(f"expected a value with {depth} axes")
    levels: list[Offsets] = []
    while len(levels) < depth:
        if isinstance(rows, Ragged):
            splits, rows = rows.row_splits.astype(np.int64), rows.values
        elif isinstance(rows, np.ndarray) and rows.ndim > 1:
            splits = uniform_splits(len(rows), rows.shape[1])
            rows = rows.reshape(splits[-1], *rows.shape[2:])
        elif all(map(_is_sequence, rows)):
            splits = splits_of(np.array([len(row) for row in rows], np.int64))
            rows = _joined(rows)
        else:
            raise wrong_depth
        levels.append(splits)
    if isinstance(rows, Ragged) or (values := as_array(rows, dtype)).ndim != 1:
        raise wrong_depth
    return values, levels


def _is_sequence(row: Any) -> bool:
    return isinstance(row, (list, tuple, Ragged)) or getattr(row, "ndim", 0) > 0


def _joined(rows: Any) -> Any:
    """Put rows end to end. Arrays that are alike stay an array, with no object for each value."""
    are_arrays = set(map(type, rows)) == {np.ndarray}
    if are_arrays and len({(row.dtype, row.shape[1:]) for row in rows}) == 1:
        return np.concatenate(list(rows))
    return [item for row in rows for item in row]
