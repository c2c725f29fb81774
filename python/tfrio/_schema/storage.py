"""Checking values against a schema, and putting them in the form in which it stores them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tfrio._arrays import (
    FLOAT32,
    Array,
    Lists,
    Offsets,
    Ragged,
    Sparse,
    Strings,
    cast_floats,
    items_of,
    located,
    rows_of,
    splits_of,
    uniform_splits,
)
from tfrio._schema.base import BoundSpec
from tfrio._schema.groups import Groups
from tfrio._schema.nesting import Features, bind_feature_lists, bind_features, check_shared_keys

Values: TypeAlias = Mapping[str, Any]


class Rows(NamedTuple):
    """A table's column: `values` for the rows that are `present`, which count from `first`.

    The other rows leave the feature out, even where its spec requires it.
    """

    values: Any
    present: Array
    first: int


class Storage:
    """A schema as a writer sees it. Its results are what the native encoder takes.

    A part of the record that has no schema passes through. Images are encoded on up to `threads`.
    """

    def __init__(
        self, features: Features | None, sequence_features: Features | None = None, threads: int = 1
    ) -> None:
        context = [_Feature(each, threads) for each in bind_features(features)]
        lists = [_FeatureList(each, threads) for each in bind_feature_lists(sequence_features)]
        if not context and not lists:
            raise ValueError("the schema is empty: name at least one feature to write")
        self._context = None if features is None else _Section(features, context, 0)
        self._lists = None if sequence_features is None else _Section(sequence_features, lists, 1)

    def example(self, values: Values) -> Values:
        if self._lists is not None:
            self._lists.check_required({})
        return values if self._context is None else self._context.record(values)

    def batch(self, columns: Values) -> Values:
        if self._lists is not None:
            self._lists.check_required({})
        return columns if self._context is None else self._context.batch(columns)

    def sequence_example(
        self, context: Values | None, feature_lists: Values | None
    ) -> tuple[Values, Values]:
        return self._both(_Section.record, context, feature_lists)

    def sequence_batch(
        self, context: Values | None, feature_lists: Values | None
    ) -> tuple[Values, Values]:
        return self._both(_Section.batch, context, feature_lists)

    def _both(
        self,
        store: Callable[[_Section, Values], Values],
        context: Values | None,
        feature_lists: Values | None,
    ) -> tuple[Values, Values]:
        context = {} if context is None else context
        feature_lists = {} if feature_lists is None else feature_lists
        return (
            context if self._context is None else store(self._context, context),
            feature_lists if self._lists is None else store(self._lists, feature_lists),
        )


class _BadRow(Exception):
    def __init__(self, number: int, error: Exception) -> None:
        self.number, self.error = number, error


class _Feature:
    """Stores one feature. Each method returns what goes under each of its keys."""

    def __init__(self, bound: BoundSpec, threads: int) -> None:
        self.bound, self._threads = bound, threads
        values = bound.keys[0]
        self.is_required = values.required
        self._is_float64 = values.dtype == np.float64 and not values.raw
        # Even one record, such as an episode of frames, may have work for several threads.
        self._shares_work = bound.spec._is_slow and threads > 1

    def value(self, value: Any) -> list[Any]:
        if value is not None:
            return self._store(value)
        if self.is_required:
            raise ValueError("the schema requires a value")
        return [None] * len(self.bound.keys)

    def column(self, column: Any) -> list[Any]:
        """Store a value for each row. A `_BadRow` says which one is at fault."""
        if isinstance(column, Sparse):
            return self._store_batch(column)
        # Going row by row either copes, as with a None, or finds the one at fault.
        with suppress(TypeError, ValueError):
            return self._store_batch(column)
        rows = []
        for number, value in enumerate(column):
            try:
                rows.append(self.value(value))
            except (TypeError, ValueError) as error:
                raise _BadRow(number, error) from None
        return [[row[key] for row in rows] for key in range(len(self.bound.keys))]

    def _store(self, value: Any) -> list[Any]:
        if self._shares_work:
            return [rows[0] for rows in self._store_batch([value])]
        stored = self.bound.spec._store(value)
        return [_exact_float32(stored[0]), *stored[1:]] if self._is_float64 else stored

    def _store_batch(self, column: Any) -> list[Any]:
        stored = self.bound.spec._store_batch(column, self._threads)
        return [_exact_float32(stored[0]), *stored[1:]] if self._is_float64 else stored


class _FeatureList(_Feature):
    """The steps of a feature list are stored as the records of a batch are."""

    def __init__(self, bound: BoundSpec, threads: int) -> None:
        super().__init__(bound, threads)
        self._step = _Feature(BoundSpec.of(bound.name, bound.spec._step), threads)

    def _store(self, value: Any) -> list[Any]:
        try:
            stored = self._step.column(_as_rows(value, "a feature list with a value for each step"))
        except _BadRow as step:
            kind = TypeError if isinstance(step.error, TypeError) else ValueError
            raise kind(f"step {step.number}: {step.error}") from None
        return [_rows(each) if isinstance(each, Lists) else each for each in stored]

    def _store_batch(self, column: Any) -> list[Any]:
        if isinstance(column, Ragged):
            splits, steps = column.row_splits.astype(np.int64), column.values
        elif isinstance(column, np.ndarray) and column.ndim > 1:
            splits = uniform_splits(len(column), column.shape[1])
            steps = column.reshape(splits[-1], *column.shape[2:])
        else:
            raise TypeError(f"expected feature lists, found {type(column).__name__}")
        return [_in_records(each, splits) for each in self._step._store_batch(steps)]


class _Section:
    """The features of an Example, or the context or the feature lists of a SequenceExample."""

    def __init__(self, schema: Features, features: Iterable[_Feature], depth: int) -> None:
        """`depth` counts the axes between a record and its lists of values: 1 for steps, or 0."""
        self._depth = depth
        self._features = {feature.bound.name: feature for feature in features}
        bound = {name: feature.bound for name, feature in self._features.items()}
        check_shared_keys(bound.values())
        self._groups = Groups(schema, bound)
        self._required = {name for name, each in self._features.items() if each.is_required}

    def record(self, values: Values) -> dict[str, Any]:
        stored: dict[str, Any] = {}
        for name, value in self._given(values, self._depth).items():
            feature = self._features[name]
            try:
                _merge(stored, feature, feature.value(value), self._depth)
            except (TypeError, ValueError) as error:
                raise located(error, name) from None
        for alignment in self._groups.alignments:
            alignment.check(stored)
        return stored

    def batch(self, columns: Values) -> dict[str, Any]:
        stored: dict[str, Any] = {}
        for name, column in self._given(columns, self._depth + 1).items():
            feature = self._features[name]
            try:
                _merge(stored, feature, _store_column(feature, column), self._depth + 1)
            except _BadRow as record:
                raise located(record.error, name, record.number) from None
            except (TypeError, ValueError) as error:
                raise located(error, name) from None
        for alignment in self._groups.alignments:
            keys = [key for key in alignment.stored_keys if key in stored]
            # Columns of different lengths are the encoder's to refuse.
            for number, row in enumerate(zip(*(_rows(stored[key]) for key in keys), strict=False)):
                try:
                    alignment.check(dict(zip(keys, row, strict=True)))
                except ValueError as error:
                    raise ValueError(f"record {number}: {error}") from None
        return stored

    def check_required(self, given: Values) -> None:
        if not given.keys() >= self._required:
            missing = min(self._required - given.keys())
            raise ValueError(f"feature {missing!r}: the schema requires a value")

    def _given(self, values: Values, row_axes: int) -> dict[str, Any]:
        """Return the values other than None, by the names of their features."""
        if not hasattr(values, "items"):
            raise TypeError(f"expected a dict from name to value, not {type(values).__name__}")
        given = {name: value for name, value in values.items() if value is not None}
        if not given.keys() <= self._features.keys():
            given = self._groups.flatten(given, row_axes)
            if unknown := given.keys() - self._features.keys():
                known = ", ".join(map(repr, self._features)) or "none"
                raise ValueError(
                    f"feature {min(unknown)!r} is not in the schema, which has {known}"
                )
        self.check_required(given)
        return given


def _as_rows(value: Any, wanted: str) -> Any:
    is_rows = isinstance(value, (Ragged, Sparse, np.ma.MaskedArray))
    return value if is_rows else items_of(value, wanted)


def _store_column(feature: _Feature, column: Any) -> list[Any]:
    if not isinstance(column, Rows):
        return feature.column(_as_rows(column, "a column with a value for each record"))
    try:
        return [_spread(each, column.present) for each in _store_column(feature, column.values)]
    except _BadRow as row:
        row.number = column.first + int(np.flatnonzero(column.present)[row.number])
        raise


def _merge(stored: dict[str, Any], feature: _Feature, own: list[Any], depth: int) -> None:
    """Add what a feature stores, which is lists of values inside `depth` levels of rows."""
    for key, values in zip(feature.bound.keys, own, strict=True):
        other = stored.setdefault(key.key, values)
        if other is not values and _comparable(other, depth) != _comparable(values, depth):
            raise ValueError(f"another feature stores different values under {key.key!r}")


def _exact_float32(stored: Any) -> Any:
    """Return the values of a float64 spec as a FloatList holds them, unless that changes one."""
    if isinstance(stored, Lists):
        return stored._replace(values=_exact_float32(stored.values))
    rounded = cast_floats(stored, FLOAT32)
    differs = rounded != stored
    if np.count_nonzero(differs) and len(changed := stored[differs & ~np.isnan(stored)]):
        raise ValueError(
            f"a FloatList holds float32, which would change {changed.item(0)!r}; "
            "RawFeature keeps every bit of a float64, and a float32 spec accepts the rounding"
        )
    return rounded


def _as_lists(stored: Array | Lists) -> Lists:
    if isinstance(stored, Lists):
        return stored
    return Lists(stored, uniform_splits(len(stored), math.prod(stored.shape[1:])))


def _spread(stored: Any, present: Array) -> Any:
    """Spread a stored column over the records that are `present`."""
    if present.all():
        return stored
    if isinstance(stored, list):
        rows = iter(stored)
        return [next(rows) if flag else None for flag in present.tolist()]
    values, splits, steps, _ = _as_lists(stored)
    assert splits is not None
    if steps is not None:
        return Lists(values, splits, steps[splits_of(present)], present)
    return Lists(values, splits[splits_of(present)], present=present)


def _in_records(steps: Any, splits: Offsets) -> Any:
    """Divide a stored column of steps among records."""
    if isinstance(steps, list):
        return rows_of(steps, splits)
    return _as_lists(steps)._replace(steps=splits)


def _rows(stored: Any) -> list[Any]:
    """Return what a stored column holds for each of its rows."""
    if not isinstance(stored, Lists):
        return list(stored)
    assert stored.splits is not None
    values: Any = stored.values
    if isinstance(values, Strings):
        values = [string.tobytes() for string in rows_of(values.data, values.offsets)]
    else:
        values = values.reshape(-1)
    rows = rows_of(values, stored.splits)
    rows = rows if stored.steps is None else rows_of(rows, stored.steps)
    if stored.present is None:
        return rows
    return [row if flag else None for row, flag in zip(rows, stored.present, strict=True)]


def _comparable(stored: Any, depth: int) -> object:
    """Return stored values in a form in which NaN equals itself."""
    if depth and stored is not None:
        return [_comparable(row, depth - 1) for row in _rows(stored)]
    array = np.asarray(stored, None if hasattr(stored, "dtype") else object)
    return repr(array.ravel().tolist())
