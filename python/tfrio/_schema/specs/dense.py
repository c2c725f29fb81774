"""The specs that read a list as an array."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrio._arrays import (
    Array,
    Lists,
    Ragged,
    Shape,
    as_array,
    lengths_of,
    list_dtype,
    pad,
    padding,
)
from tfrio._schema.base import Decoded, Division, Place, Spec, StepKey, StoredKey, refuse_scalar
from tfrio._schema.checks import ShapeLike, as_default, as_shape
from tfrio._schema.partitions import divide
from tfrio._schema.specs.values import check_shape, plain_list, plain_lists


class FixedLenFeature(Spec):
    """A list of exactly `prod(shape)` values, read as `[B, *shape]`.

    Args:
        shape: The shape of one record's values.
        dtype: A NumPy dtype, its name, "string", or one of TensorFlow's.
        default_value: What a missing key reads as, reshaped but never broadcast. With none, a
            missing key is an error.
    """

    shape: Shape
    default_value: Any

    def __init__(self, shape: ShapeLike, dtype: Any, default_value: Any = None) -> None:
        shape, dtype = as_shape(shape), list_dtype(dtype)
        default = as_default(default_value, dtype, math.prod(shape))
        super().__init__(shape=shape, dtype=dtype, default_value=default)

    @property
    def _form(self) -> str:
        return "dense"

    def _keys(self, name: str) -> list[StoredKey]:
        value = self.default_value
        default = None if value is None else as_array(value, self.dtype).reshape(-1)
        return [StoredKey(name, self.dtype, self.shape, default, required=value is None)]

    def _store(self, value: Any) -> list[Any]:
        array = as_array(_rectangular(value) if isinstance(value, Ragged) else value, self.dtype)
        check_shape(array.shape, self.shape)
        return [array]

    def _store_batch(self, column: Any, threads: int) -> list[Any]:
        array = as_array(_rectangular(column) if isinstance(column, Ragged) else column, self.dtype)
        check_shape(array.shape[1:], self.shape)
        return [array]

    def _division(self, name: str, count: int) -> Division:
        refuse_scalar(name, self.shape)
        steps, *row = self.shape
        if self.default_value is not None or 0 in row:
            return Division([], self)
        key = StepKey(self._keys(name)[0], math.prod(row))
        return Division([key], self._replace(shape=(count, *row)), steps)

    def _table_columns(self, keys: list[StoredKey]) -> list[StoredKey]:
        return keys


class FixedLenSequenceFeature(Spec):
    """Any number of rows of `shape`, read as `[B, most rows, *shape]`.

    In an Example the rows share one list. In a feature list each step is a row.

    Args:
        shape: The shape of one row.
        dtype: As for `FixedLenFeature`.
        allow_missing: Whether a missing key reads as no rows. An Example needs it set.
        default_value: The padding, in an Example. It is otherwise zeros or empty strings.
    """

    shape: Shape
    allow_missing: bool
    default_value: Any

    def __init__(
        self, shape: ShapeLike, dtype: Any, allow_missing: bool = False, default_value: Any = None
    ) -> None:
        dtype = list_dtype(dtype)
        super().__init__(
            shape=as_shape(shape),
            dtype=dtype,
            allow_missing=bool(allow_missing),
            default_value=as_default(default_value, dtype, 1),
        )

    @property
    def _form(self) -> str:
        return "dense"

    def _keys(self, name: str) -> list[StoredKey]:
        return [StoredKey(name, self.dtype)]

    def _list_keys(self, name: str) -> list[StoredKey]:
        return [StoredKey(name, self.dtype, self.shape, required=not self.allow_missing)]

    def _refusal(self, place: Place) -> str | None:
        if place == "feature list":
            return None if self.default_value is None else "a feature list takes no default_value"
        if place == "context":
            return not_in_context(self)
        if not self.allow_missing:
            return (
                "in an Example, FixedLenSequenceFeature needs allow_missing=True; "
                "to read a feature list, put it in sequence_features"
            )
        return f"rows of shape {list(self.shape)} cannot be counted" if 0 in self.shape else None

    def _assemble(self, lists: Sequence[Decoded], single: bool, threads: int) -> Array:
        (own,) = lists
        rows = divide(own.splits, math.prod(self.shape)) if own.steps is None else own.steps
        values = own.values.reshape(rows[-1], *self.shape)
        if single:
            return values
        return pad(values, rows, padding(self.default_value, self.dtype).reshape(()))

    def _store(self, value: Any) -> list[Any]:
        array = plain_list(value, self.dtype)
        self._check_rows(array.shape)
        return [array]

    def _store_batch(self, column: Any, threads: int) -> list[Any]:
        stored = plain_lists(column, self.dtype)
        if isinstance(stored, Lists):
            assert stored.splits is not None
            divide(stored.splits, max(math.prod(self.shape), 1))
            if isinstance(column, Ragged):
                self._check_rows(column.flat_values.shape)
        else:
            self._check_rows(stored.shape[1:])
        return [stored]

    def _check_rows(self, shape: Shape) -> None:
        if 0 not in shape:
            check_shape(shape, (-1, *self.shape))

    @property
    def _step(self) -> Spec:
        return FixedLenFeature(self.shape, self.dtype)

    def _division(self, name: str, count: int) -> Division:
        key = StepKey(self._keys(name)[0], math.prod(self.shape))
        return Division([key], FixedLenFeature((count, *self.shape), self.dtype))

    def _table_columns(self, keys: list[StoredKey]) -> list[StoredKey]:
        return keys


def not_in_context(spec: Spec) -> str:
    return (
        f"a {type(spec).__name__} cannot read the context of a SequenceExample; "
        "use RaggedFeature or VarLenFeature"
    )


def _rectangular(column: Ragged) -> Array:
    if any(len(splits) > 1 and np.ptp(lengths_of(splits)) for splits in column.nested_row_splits):
        raise ValueError("the rows differ in length")
    return column.to_tensor()
