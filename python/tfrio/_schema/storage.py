"""Checking values against a schema, and putting them in the form in which it stores them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from tfrio._arrays.coerce import items_of
from tfrio._arrays.columns import Lists, Strings
from tfrio._arrays.ragged import Ragged
from tfrio._arrays.sparse import Sparse
from tfrio._arrays.values import located
from tfrio._schema.nesting import Features, flatten
from tfrio._schema.plans import Plan, check_shared_keys, plan_features, with_parts
from tfrio._schema.rounding import Rounding


class Storage:
    """A schema as one writer sees it. Its results are what the native encoder takes.

    With `optional`, any feature may be left out.
    """

    def __init__(self, features: Features, *, optional: bool = False) -> None:
        plans = plan_features(features)
        if not plans:
            raise ValueError("the schema is empty: name at least one feature to write")
        check_shared_keys(plans)
        self.plans = {p.name: with_parts(p, required=False) if optional else p for p in plans}
        self._required = {name for name, plan in self.plans.items() if plan.parts[0].required}
        self._float64 = {
            p.name for p in plans if p.parts[0].dtype.char == "d" and not p.parts[0].raw
        }
        self._rounding = Rounding()

    def example(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return self._store(values, self._record, lambda part: [part])

    def batch(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        return self._store(columns, self._column, as_records)

    def _store(
        self,
        values: Mapping[str, Any],
        store: Callable[[Plan, Any], list[Any]],
        records_of: Callable[[Any], Any],
    ) -> dict[str, Any]:
        stored: dict[str, Any] = {}
        for name, value in self._given(values).items():
            plan = self.plans[name]
            for part, data in zip(plan.parts, store(plan, value), strict=True):
                other = stored.setdefault(part.key, data)
                if other is not data and _text(records_of(other)) != _text(records_of(data)):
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
                return self._parts(plan, value, False)
            if plan.name in self._required:
                raise ValueError("the schema requires a value")
            return [None] * len(plan.parts)
        except (TypeError, ValueError) as error:
            raise located(error, plan.name, record) from None

    def _column(self, plan: Plan, column: Any) -> list[Any]:
        if plan.spec.dtype.char == "f" and not plan.parts[0].raw:
            self._rounding.check_column(plan.name, column)
        try:
            if isinstance(column, Lists):
                column = as_records(column)
            elif isinstance(column, Sparse):
                return self._parts(plan, column, True)
            elif not isinstance(column, (Ragged, np.ma.MaskedArray)):
                column = items_of(column, "a column with a value for each record")
        except (TypeError, ValueError) as error:
            raise located(error, plan.name) from None
        try:
            return self._parts(plan, column, True)
        except (TypeError, ValueError):
            pass  # Going record by record either copes, as with a None, or finds the one at fault.
        records = [self._record(plan, value, record) for record, value in enumerate(column)]
        return [[parts[number] for parts in records] for number in range(len(plan.parts))]

    def _parts(self, plan: Plan, value: Any, batch: bool) -> list[Any]:
        if plan.store is None:
            raise TypeError(f"a {type(plan.spec).__name__} cannot be written")
        parts = plan.store(plan.spec, value, batch)
        if plan.name in self._float64:
            parts[0] = self._rounding.to_float32(plan.name, parts[0])
        return parts


def as_records(column: Any) -> Any:
    """Return a stored column as something that yields each record's values, or None."""
    if not isinstance(column, Lists):
        return column
    values, splits = column.values, column.splits
    assert splits is not None
    start, end = splits[0], splits[-1]
    if isinstance(values, Strings):
        bounds = pairwise(values.offsets[start : end + 1].tolist())
        strings = np.fromiter((values.data[a:b].tobytes() for a, b in bounds), object)
        rows = Ragged(strings, [splits - start])
    else:
        rows = Ragged(values[start:end], [splits - start])
    if column.present is None:
        return rows
    return [row if present else None for row, present in zip(rows, column.present, strict=True)]


def _text(records: Any) -> list[str | None]:
    """Return records in a form in which NaN equals itself."""
    return [
        None if row is None else repr(np.array(row, object).ravel().tolist()) for row in records
    ]
