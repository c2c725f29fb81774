"""Checking values against a schema, and putting them in the form in which it stores them."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tfrio._arrays import (
    FLOAT32,
    Array,
    Lists,
    Ragged,
    Sparse,
    Strings,
    items_of,
    located,
    splits_of,
    uniform_splits,
)
from tfrio._schema.nesting import Features, flatten
from tfrio._schema.plans import Plan, check_shared_keys, plan_features
from tfrio._schema.rounding import Rounding


class Rows(NamedTuple):
    """A table's column: `values` for the rows that are `present`, which count from `first`.

    The other rows leave the feature out, even where its spec requires it.
    """

    values: Any
    present: Array
    first: int


class Storage:
    """A schema as one writer sees it. Its results are what the native encoder takes."""

    def __init__(self, features: Features, *, warn_once: bool = True) -> None:
        plans = plan_features(features)
        if not plans:
            raise ValueError("the schema is empty: name at least one feature to write")
        check_shared_keys(plans)
        self.plans = {plan.name: plan for plan in plans}
        self._required = {plan.name for plan in plans if plan.parts[0].required}
        self._rounding = Rounding(once=warn_once)
        for plan in plans:
            if plan.spec.dtype == np.float64 and not plan.parts[0].raw:
                store = functools.partial(self._rounding.store_float64, plan)
                self.plans[plan.name] = plan._replace(store=store)

    def example(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return self._store(values, self._record, _comparable)

    def batch(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        return self._store(columns, self._column, lambda c: list(map(_comparable, _records(c))))

    def _store(
        self,
        values: Mapping[str, Any],
        store: Callable[[Plan, Any], list[Any]],
        comparable: Callable[[Any], Any],
    ) -> dict[str, Any]:
        stored: dict[str, Any] = {}
        for name, value in self._given(values).items():
            plan = self.plans[name]
            for part, data in zip(plan.parts, store(plan, value), strict=True):
                other = stored.setdefault(part.key, data)
                if other is not data and comparable(other) != comparable(data):
                    reason = f"another feature stores different values under {part.key!r}"
                    raise located(ValueError(reason), name)
        return stored

    def _given(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values other than None, by the names of their features."""
        if not hasattr(values, "items"):
            raise TypeError(f"expected a dict from name to value, not {type(values).__name__}")
        given = {name: value for name, value in values.items() if value is not None}
        if not given.keys() <= self.plans.keys():
            given = {k: v for k, v in flatten(given, self.plans).items() if v is not None}
            if unknown := given.keys() - self.plans.keys():
                known = ", ".join(map(repr, self.plans))
                raise ValueError(
                    f"feature {min(unknown)!r} is not in the schema, which has {known}"
                )
        if not given.keys() >= self._required:
            missing = min(self._required - given.keys())
            raise ValueError(f"feature {missing!r}: the schema requires a value")
        return given

    def _record(self, plan: Plan, value: Any, record: int | None = None) -> list[Any]:
        try:
            if value is not None:
                return plan.store(plan.spec, value, False)
            if plan.name in self._required:
                raise ValueError("the schema requires a value")
            return [None] * len(plan.parts)
        except (TypeError, ValueError) as error:
            raise located(error, plan.name, record) from None

    def _column(self, plan: Plan, column: Any, numbers: Iterable[int] | None = None) -> list[Any]:
        if isinstance(column, Rows):
            parts = self._column(plan, column.values, np.flatnonzero(column.present) + column.first)
            return [_spread(part, column.present) for part in parts]
        try:
            if isinstance(column, Sparse):
                return plan.store(plan.spec, column, True)
            if not isinstance(column, (Ragged, np.ma.MaskedArray)):
                column = items_of(column, "a column with a value for each record")
        except (TypeError, ValueError) as error:
            raise located(error, plan.name) from None
        if plan.spec.dtype == FLOAT32 and not plan.parts[0].raw:
            self._rounding.check_column(plan.name, column)
        # Going record by record either copes, as with a None, or finds the one at fault.
        with suppress(TypeError, ValueError):
            return plan.store(plan.spec, column, True)
        numbered = zip(column, itertools.count() if numbers is None else numbers, strict=False)
        records = [self._record(plan, value, number) for value, number in numbered]
        return [[parts[number] for parts in records] for number in range(len(plan.parts))]


def _spread(stored: Any, present: Array) -> Any:
    """Spread a stored column over the records that are `present`."""
    if present.all():
        return stored
    if isinstance(stored, list):
        rows = iter(stored)
        return [next(rows) if flag else None for flag in present.tolist()]
    if isinstance(stored, np.ndarray):
        stored = Lists(stored, uniform_splits(len(stored), math.prod(stored.shape[1:])))
    return Lists(stored.values, stored.splits[splits_of(present)], present=present)


def _records(stored: Any) -> Iterable[Any]:
    if not isinstance(stored, Lists):
        return list(stored)
    values: Any = stored.values
    if isinstance(values, Strings):
        values = [values.data[a:b].tobytes() for a, b in itertools.pairwise(values.offsets)]
    return (
        values[start:end] if stored.present is None or stored.present[row] else None
        for row, (start, end) in enumerate(itertools.pairwise(np.asarray(stored.splits)))
    )


def _comparable(values: Any) -> str:
    """Return one record's values in a form in which NaN equals itself."""
    array = np.asarray(values, None if hasattr(values, "dtype") else object)
    return repr(array.ravel().tolist())
