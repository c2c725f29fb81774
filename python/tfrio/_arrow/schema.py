"""Choosing the columns of a table: from specs, from an Arrow schema, or from the records."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import pyarrow as pa

from tfrio._arrays import Lists
from tfrio._arrow.building import (
    bits,
    list_array,
    tensor_array,
    tensor_type,
    values_array,
    with_nulls,
)
from tfrio._arrow.decoding import Column, field_column, struct_column
from tfrio._errors import RowError
from tfrio._index import FileSet
from tfrio._schema import (
    BoundSpec,
    EncodedColumn,
    Features,
    ListError,
    StoredKey,
    bind_feature_lists,
    bind_features,
)
from tfrio._survey import skim_files


def infer_schema(files: FileSet, limit: int | None) -> pa.Schema:
    """Return the fields that read the first `limit` records, or with None, all of them."""
    survey = skim_files(files, limit)
    if shared := survey.features.keys() & survey.feature_lists.keys():
        raise ValueError(
            f"{min(shared)!r} is both a feature and a feature list, and columns cannot share a "
            "name; pass a schema that renames one with RaggedFeature(dtype, value_key=...)"
        )
    return pa.schema([_field(stored.key, stored) for stored in survey.stored_keys()])


def given_columns(
    features: Features | pa.Schema | None, sequence_features: Features | None = None
) -> list[Column]:
    if isinstance(features, pa.Schema):
        columns = [field_column(field) for field in features]
    else:
        columns = list(_columns(features or {}, iter(bind_features(features))))
    lists = iter(bind_feature_lists(sequence_features))
    return [*columns, *_columns(sequence_features or {}, lists)]


def _columns(features: Features, bound: Iterator[BoundSpec], prefix: str = "") -> Iterator[Column]:
    """Yield each spec's columns, and a struct for each inner dict. `bound` is in the same order."""
    taken = set(features)
    for name, inner in features.items():
        if isinstance(inner, Mapping):
            if columns := list(_columns(inner, bound, f"{prefix}{name}/")):
                yield struct_column(name, columns)
            continue
        path, spec, keys = next(bound)
        if not (sources := spec._table_columns(keys)):
            raise TypeError(
                f"feature {path!r}: {spec!r} has no Arrow column; give each of its keys a "
                "FixedLenFeature, a VarLenFeature or a RawFeature"
            )
        yield _column(name, sources[0])
        for stored, source in zip(keys[1:], sources[1:], strict=True):
            if (other_name := stored.key.removeprefix(prefix)) not in taken:
                taken.add(other_name)
                yield _column(other_name, source)


def _column(name: str, source: StoredKey | EncodedColumn) -> Column:
    if isinstance(source, EncodedColumn):
        return _decoded_column(name, source)
    return field_column(_field(name, source), source)


def _field(name: str, stored: StoredKey) -> pa.Field:
    if stored.dtype.kind == "c":
        raise TypeError(f"Arrow has no type for {stored.dtype}; read the feature as a string")
    leaf = pa.large_binary() if stored.dtype.kind == "O" else pa.from_numpy_dtype(stored.dtype)
    shape: tuple[int | None, ...] = (None,) if stored.shape is None else stored.shape
    if stored.feature_list:
        # Even a scalar step is a list, so that writing tells the column from a feature.
        shape = (None, *(shape or (1,)))
    return pa.field(name, tensor_type(leaf, shape))


def _decoded_column(name: str, source: EncodedColumn) -> Column:
    stored, dtype, shape, is_list, decode = source
    type = tensor_type(pa.from_numpy_dtype(dtype), (None, *shape) if is_list else shape)

    def wrap(decoded: Iterator[Lists]) -> pa.Array:
        values, splits, _, present = next(decoded)
        assert splits is not None and present is not None
        strings = values_array(pa.large_binary(), values).to_pylist()
        try:
            tensors = tensor_array(decode(strings, splits, present), dtype, shape)
        except ListError as error:
            raise RowError(error.index, stored.key, str(error), error.kind) from None
        if is_list:
            return list_array(type, len(present), splits, tensors, bits(present))
        return with_nulls(tensors, present)

    return Column(pa.field(name, type), [stored._replace(required=False)], wrap, True)
