"""Under which keys a table's columns are written, and which of them go by a spec."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tfrio._arrays import located, natural_array
from tfrio._arrow.encoding import struct_columns, to_column, to_rows
from tfrio._arrow.types import check_distinct, column_names, form_of, struct_fields
from tfrio._schema import Features, Rows, Storage, bind_feature_lists, bind_features


class TableEncoder:
    """Refuses a schema that cannot be written, before any of its batches is."""

    def __init__(
        self,
        schema: pa.Schema,
        features: Features | None = None,
        sequence_features: Features | None = None,
    ) -> None:
        features, sequence_features = features or None, sequence_features or None
        self._context = {bound.name: bound for bound in bind_features(features)}
        self._lists = {bound.name: bound for bound in bind_feature_lists(sequence_features)}
        self._bound = self._context | self._lists
        self._storage = Storage(features, sequence_features) if self._bound else None
        self._names = column_names(schema)
        named = list(self._flat(self._names, schema, lambda field: struct_fields(field.type)))
        check_distinct(name for name, _ in named)
        types = {name: field.type for name, field in named}
        if missing := self._bound.keys() - types.keys():
            raise ValueError(f"features names {min(missing)!r}, but the columns are {list(types)}")
        self._forms = {n: form_of(n, type) for n, type in types.items() if n not in self._bound}
        # The column of each tensor's shapes, where the table has one as `read` gives it: under its
        # key, or in a struct that holds the tensor.
        self._shapes = {
            name: column
            for name, bound in self._context.items()
            if (shape_key := bound.spec._shape_key(name))
            for prefix in ["", *(name[: slash.end()] for slash in re.finditer("/", name))]
            if (column := prefix + shape_key) in self._forms
        }
        for key in self._shapes.values():
            self._forms.pop(key, None)
        keys = {stored.key for bound in self._bound.values() for stored in bound.keys}
        if shared := keys & self._forms.keys():
            raise ValueError(f"{min(shared)!r} is both a column and the key of another's spec")

    def columns(self, batch: pa.RecordBatch, first_row: int) -> tuple[dict[str, Any], ...]:
        """Return the context and the feature lists of a batch, as a writer takes them."""
        arrays = dict(self._flat(self._names, batch.columns, struct_columns))
        context, feature_lists = (
            {name: to_rows(name, arrays[name], specs[name].spec.dtype, first_row) for name in specs}
            for specs in (self._context, self._lists)
        )
        for name, key in self._shapes.items():
            context[name] = _reshaped(name, context[name], arrays[key].to_pylist())
        stored = self._storage.sequence_batch(context, feature_lists) if self._storage else ({}, {})
        columns = tuple(map(dict, stored))
        for name, form in self._forms.items():
            columns[form.feature_list][name] = to_column(name, arrays[name], form, first_row)
        return columns

    def _flat(
        self, names: Sequence[str | None], items: Iterable[Any], opened: Callable[[Any], list[Any]]
    ) -> Iterator[tuple[str, Any]]:
        """Name fields or arrays, and open the structs, in lists or not, that have a spec inside."""
        for name, item in zip(names, items, strict=True):
            fields = struct_fields(item.type) if self._bound else []
            if fields and any(other.startswith(f"{name}/") for other in self._bound):
                inner = [f"{name}/{field.name}" for field in fields]
                yield from self._flat(inner, opened(item), opened)
            elif name is not None:
                yield name, item


def _reshaped(name: str, rows: Rows, shapes: list[Any]) -> Rows:
    tensors = []
    for row, values in zip(np.flatnonzero(rows.present).tolist(), rows.values, strict=True):
        try:
            tensor = natural_array(values)
            tensors.append(tensor if shapes[row] is None else tensor.reshape(shapes[row]))
        except (TypeError, ValueError) as error:
            raise located(error, name, rows.first + row) from None
    return rows._replace(values=tensors)
