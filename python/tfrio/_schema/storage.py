"""Checking values against a schema, and putting them in the form in which it stores them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tfrio._arrays.coerce import nulls_as_none
from tfrio._arrays.columns import Lists, Strings
from tfrio._arrays.ragged import Ragged
from tfrio._arrays.sparse import Sparse
from tfrio._arrays.values import BYTES_LIKE, to_numpy
from tfrio._schema.compiler import Features
from tfrio._schema.keys import check_shared_keys
from tfrio._schema.specs import as_specs
from tfrio._schema.stores import Store, make_store


class Storage:
    """A schema as a writer sees it. Its results are what the native encoder takes."""

    def __init__(self, features: Features) -> None:
        specs = as_specs(features)
        if not specs:
            raise ValueError("the schema is empty: name at least one feature to write")
        check_shared_keys(specs)
        self._stores = {name: make_store(name, spec) for name, spec in specs.items()}

    def example(self, values: Mapping[str, Any]) -> dict[str, Any]:
        stored: dict[str, Any] = {}
        for store, value in self._pair(values):
            for key, part in zip(store.keys, _store_record(store, value), strict=True):
                if stored.setdefault(key, part) is not part and not _same([stored[key]], [part]):
                    raise _disagreement(store, key)
        return stored

    def batch(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        stored: dict[str, Any] = {}
        for store, column in self._pair(columns):
            for key, part in zip(store.keys, _store_column(store, column), strict=True):
                if stored.setdefault(key, part) is not part and not _same(stored[key], part):
                    raise _disagreement(store, key)
        return stored

    def _pair(self, values: Mapping[str, Any]) -> list[tuple[Store, Any]]:
        """Return each value that is given, beside its store."""
        if not hasattr(values, "items"):
            raise TypeError(f"expected a dict from name to value, not {type(values).__name__}")
        given = {name: value for name, value in values.items() if value is not None}
        for name in given:
            if name not in self._stores:
                known = ", ".join(map(repr, self._stores))
                raise ValueError(f"feature {name!r} is not in the schema, which has {known}")
        for name, store in self._stores.items():
            if store.required and name not in given:
                raise ValueError(f"feature {name!r}: the schema requires a value")
        return [(self._stores[name], value) for name, value in given.items()]


def _store_record(store: Store, value: Any, record: int | None = None) -> list[Any]:
    try:
        if value is not None:
            return store.record(value)
        if store.required:
            raise ValueError("the schema requires a value")
        return [None] * len(store.keys)
    except (TypeError, ValueError) as error:
        raise _located(error, store, record) from None


def _store_column(store: Store, column: Any) -> list[Any]:
    column = _as_column(store, column)
    try:
        if (parts := store.column(column)) is not None:
            return parts
    except (TypeError, ValueError) as error:
        # Going record by record either copes, as with a None, or finds the record at fault.
        if isinstance(column, Sparse):
            raise _located(error, store) from None
    if isinstance(column, Sparse):
        raise _located(TypeError(f"a {type(store.spec).__name__} cannot store a Sparse"), store)
    records = [_store_record(store, value, record) for record, value in enumerate(column)]
    return [[parts[position] for parts in records] for position in range(len(store.keys))]


def _as_column(store: Store, column: Any) -> Any:
    """Return a Sparse, or something that yields a value for each record."""
    if isinstance(column, Lists):
        return _from_lists(column)
    column = nulls_as_none(column)
    if hasattr(column, "__array__") and not isinstance(column, (np.ndarray, Ragged, Sparse)):
        column = to_numpy(column)
    is_one_value = isinstance(column, (str, *BYTES_LIKE)) or getattr(column, "ndim", 1) == 0
    if is_one_value or not isinstance(column, (np.ndarray, Sequence, Ragged, Sparse)):
        reason = f"expected a column with a value for each record, found {type(column).__name__}"
        raise _located(TypeError(reason), store)
    return column


def _from_lists(lists: Lists) -> Ragged | list[Any]:
    values, splits = lists.values, lists.splits
    assert splits is not None
    start, end = splits[0], splits[-1]
    if isinstance(values, Strings):
        bounds = pairwise(values.offsets[start : end + 1].tolist())
        rows = Ragged([values.data[a:b].tobytes() for a, b in bounds], [splits - start])
    else:
        rows = Ragged(values[start:end], [splits - start])
    if lists.present is None:
        return rows
    return [row if present else None for row, present in zip(rows, lists.present, strict=True)]


def _same(first: Any, second: Any) -> bool:
    return _as_records(first) == _as_records(second)


def _as_records(column: Any) -> list[Any]:
    """Return a stored column as plain lists that can be compared."""
    if isinstance(column, Lists):
        column = _from_lists(column)
    return [None if value is None else repr(np.ravel(value).tolist()) for value in column]


def _located(error: Exception, store: Store, record: int | None = None) -> Exception:
    where = "" if record is None else f"record {record}: "
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(f"{where}feature {store.name!r}: {error}")


def _disagreement(store: Store, key: str) -> Exception:
    return _located(ValueError(f"another feature stores different values under {key!r}"), store)
