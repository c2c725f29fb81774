"""Choosing the columns of a table: from specs, from an Arrow schema, or from the records."""

from __future__ import annotations

import itertools
from collections.abc import ItemsView, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tfrio import _core
from tfrio._arrays.dtypes import as_dtype
from tfrio._arrays.values import as_array
from tfrio._errors import ParseError
from tfrio._files.paths import File
from tfrio._files.segments import open_segments
from tfrio._read.survey import Key, Survey, survey_files
from tfrio._schema import specs
from tfrio._schema.nesting import Features, as_specs
from tfrio.arrow._decoding import Column, compile_columns

if TYPE_CHECKING:
    from tfrio._files.compression import Options

_RECORDS_A_CHECK = 64


def given_columns(
    features: Features | pa.Schema | None, sequence_features: Features | None = None
) -> list[Column]:
    if isinstance(features, pa.Schema):
        columns = [Column(field) for field in features]
    else:
        columns = [_context_column(*item) for item in _specs(features)]
    columns += [_steps_column(*item) for item in _specs(sequence_features)]
    if not columns:
        raise ValueError("the schema has no features; leave it out to have one inferred")
    return columns


def _specs(features: Features | None) -> ItemsView[str, specs.Spec]:
    return as_specs(features).items()


def _context_column(name: str, spec: specs.Spec) -> Column:
    if isinstance(spec, specs.FixedLenFeature):
        field = pa.field(name, _tensor_type(spec.dtype, spec.shape))
        if spec.default_value is None:
            return Column(field)
        return Column(field, default=as_array(spec.default_value, spec.dtype).reshape(-1))
    return _list_column(name, spec)


def _steps_column(name: str, spec: specs.Spec) -> Column:
    if isinstance(spec, specs.FixedLenSequenceFeature):
        # Even a scalar step is a list, so that writing tells the column from a feature.
        column = Column(pa.field(name, _tensor_type(spec.dtype, spec.shape or [1])))
    else:
        column = _list_column(name, spec)
    return column._replace(field=pa.field(name, pa.large_list(column.field.type)))


def _list_column(name: str, spec: specs.Spec) -> Column:
    if isinstance(spec, specs.RawFeature) and -1 not in spec.shape:
        return Column(pa.field(name, _tensor_type(spec.dtype, spec.shape)), raw=True)
    if isinstance(spec, specs.RaggedFeature) and not spec.partitions:
        return Column(pa.field(name, _list_type(spec.dtype)), key=spec.value_key)
    if isinstance(spec, specs.VarLenFeature | specs.FixedLenSequenceFeature | specs.RawFeature):
        return Column(pa.field(name, _list_type(spec.dtype)), raw=type(spec) is specs.RawFeature)
    raise TypeError(
        f"feature {name!r}: {spec!r} has no Arrow column; give each of its keys a FixedLenFeature,"
        " a VarLenFeature or a RawFeature"
    )


def _value_type(dtype: Any) -> pa.DataType:
    dtype = as_dtype(dtype)
    if dtype.kind == "c":
        raise TypeError(f"Arrow has no type for {dtype}; read the feature as a string")
    return pa.large_binary() if dtype.kind == "O" else pa.from_numpy_dtype(dtype)


def _list_type(dtype: Any) -> pa.DataType:
    return pa.large_list(_value_type(dtype))


def _tensor_type(dtype: Any, shape: Sequence[int]) -> pa.DataType:
    type = _value_type(dtype)
    for size in reversed(shape):
        type = pa.list_(type, size)
    return type


def inferred_columns(
    files: Sequence[File], limit: int | None, compression_type: Options, options: _core.ReadOptions
) -> list[Column]:
    """Return columns that read the first `limit` records, or with None, all of them.

    A few records from throughout the files give a first schema. The native decoder checks the rest
    against it, so the survey, which is slow, takes in only those that do not fit.
    """
    first_look = min(limit or _RECORDS_A_CHECK, _RECORDS_A_CHECK)
    survey = survey_files(files, first_look, compression_type, options)
    schema = compile_columns(_columns_of(survey), exhaustive=True)
    with closing(_core.RecordReader(open_segments(files, compression_type), options)) as reader:
        located = ((record, reader._location) for record in itertools.islice(reader, limit))
        while chunk := list(itertools.islice(located, _RECORDS_A_CHECK)):
            if not _fits(schema, [record for record, _ in chunk]):
                for record, (path, number, _) in chunk:
                    survey.add(record, path, number)
                schema = compile_columns(_columns_of(survey), exhaustive=True)
    return _columns_of(survey)


def _fits(schema: _core.Schema, records: list[bytes]) -> bool:
    try:
        schema.parse(records)
    except ParseError:
        return False
    return True


def _columns_of(survey: Survey) -> list[Column]:
    if shared := survey.features.keys() & survey.feature_lists.keys():
        raise ValueError(
            f"{min(shared)!r} is both a feature and a feature list, and columns cannot share a "
            "name; pass a schema that renames one with RaggedFeature(dtype, value_key=...)"
        )
    types = {}
    for name, key in sorted(survey.features.items()):
        dtype = _dtype_of(name, key)
        types[name] = _value_type(dtype) if key.lengths.constant == 1 else _list_type(dtype)
    for name, key in sorted(survey.feature_lists.items()):
        types[name] = pa.large_list(_list_type(_dtype_of(name, key)))
    return [Column(pa.field(name, type)) for name, type in types.items()]


def _dtype_of(name: str, key: Key) -> str:
    # Any type reads a key that never has a kind.
    return key.only_kind(name) or "string"
