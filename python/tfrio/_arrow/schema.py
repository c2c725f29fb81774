"""Choosing the columns of a table: from specs, from an Arrow schema, or from the records."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import pyarrow as pa

from tfrio import ImageFeature, RaggedFeature, ShapedFeature, SparseFeature
from tfrio._arrow.building import tensor_type
from tfrio._arrow.decoding import Column, field_column, image_column, struct_column
from tfrio._index import FileSet
from tfrio._schema import CustomSpec, Features, Part, plan_feature_lists, plan_features
from tfrio._schema import Plan as FeaturePlan
from tfrio._survey import skim_files


def infer_schema(files: FileSet, limit: int | None) -> pa.Schema:
    """Return the fields that read the first `limit` records, or with None, all of them."""
    survey = skim_files(files, limit)
    if shared := survey.features.keys() & survey.feature_lists.keys():
        raise ValueError(
            f"{min(shared)!r} is both a feature and a feature list, and columns cannot share a "
            "name; pass a schema that renames one with RaggedFeature(dtype, value_key=...)"
        )
    return pa.schema([_field(part.key, part) for part in survey.parts()])


def given_columns(
    features: Features | pa.Schema | None, sequence_features: Features | None = None
) -> list[Column]:
    if isinstance(features, pa.Schema):
        columns = [field_column(field) for field in features]
    else:
        columns = list(_columns(features or {}, iter(plan_features(features))))
    plans = iter(plan_feature_lists(sequence_features))
    return [*columns, *_columns(sequence_features or {}, plans)]


def _columns(
    features: Features, plans: Iterator[FeaturePlan], prefix: str = ""
) -> Iterator[Column]:
    """Yield a column for each spec, a struct for each inner dict, and the shapes of tensors.

    `plans` are in the order of the specs.
    """
    taken = set(features)
    for name, inner in features.items():
        if isinstance(inner, Mapping):
            if columns := list(_columns(inner, plans, f"{prefix}{name}/")):
                yield struct_column(name, columns)
            continue
        plan = next(plans)
        spec, part = plan.spec, plan.parts[0]
        if isinstance(spec, ImageFeature) and not part.feature_list:
            yield image_column(name, spec, part)
            continue
        is_partitioned = isinstance(spec, RaggedFeature) and spec.partitions
        if is_partitioned or isinstance(spec, (SparseFeature, CustomSpec)):
            raise TypeError(
                f"feature {plan.name!r}: {spec!r} has no Arrow column; give each of its keys a "
                "FixedLenFeature, a VarLenFeature or a RawFeature"
            )
        yield field_column(_field(name, part), part)
        if isinstance(spec, ShapedFeature):
            shape = plan.parts[1]
            if (shape_name := shape.key.removeprefix(prefix)) not in taken:
                taken.add(shape_name)
                yield field_column(_field(shape_name, shape), shape)


def _field(name: str, part: Part) -> pa.Field:
    if part.dtype.kind == "c":
        raise TypeError(f"Arrow has no type for {part.dtype}; read the feature as a string")
    leaf = pa.large_binary() if part.dtype.kind == "O" else pa.from_numpy_dtype(part.dtype)
    shape: tuple[int | None, ...] = (None,) if part.shape is None else part.shape
    if part.feature_list:
        # Even a scalar step is a list, so that writing tells the column from a feature.
        shape = (None, *(shape or (1,)))
    return pa.field(name, tensor_type(leaf, shape))
