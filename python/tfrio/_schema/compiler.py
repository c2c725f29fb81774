"""Compiling specs into the decoder's columns, and the step that makes results of those."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, TypeAlias

from tfrio import _core
from tfrio._arrays.dtypes import INT64, DType
from tfrio._arrays.splits import lengths_of, row_of
from tfrio._arrays.values import as_array
from tfrio._errors import RowError
from tfrio._schema import assembly
from tfrio._schema.keys import check_shared_keys, keys_of
from tfrio._schema.partitions import ListError
from tfrio._schema.specs import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    RawFeature,
    ShapedFeature,
    SparseFeature,
    Spec,
    VarLenFeature,
    as_specs,
)

# The values are specs, ours or TensorFlow's.
Features: TypeAlias = Mapping[str, Any]
_Items: TypeAlias = tuple[tuple[str, Spec], ...]
_Decoded: TypeAlias = dict[Hashable, Any]


def compile_schema(
    features: Features | None, sequence_features: Features | None = None, *, single: bool = False
) -> _core.Schema:
    """Compile a schema for Examples or, with `sequence_features`, for SequenceExamples."""
    return _compile(
        () if features is None else tuple(as_specs(features).items()),
        None if sequence_features is None else tuple(as_specs(sequence_features).items()),
        single,
    )


class _Plan(NamedTuple):
    """How to read one feature. Without `assemble`, its one column is the result."""

    name: str
    spec: Spec
    columns: dict[Hashable, _core.Column]
    assemble: Callable[..., Any] | None = None

    def result(self, decoded: _Decoded, single: bool) -> Any:
        if self.assemble is None:
            return decoded[self.name]
        lists = [decoded[label] for label in self.columns]
        try:
            return self.assemble(self.spec, single, *lists)
        except ListError as error:
            if (steps := lists[0].steps) is None:
                raise RowError(error.index, self.name, str(error)) from None
            record = row_of(steps, error.index)
            reason = f"step {error.index - steps[record]}: {error}"
            raise RowError(record, self.name, reason) from None


@functools.lru_cache(maxsize=128)
def _compile(features: _Items, sequence_features: _Items | None, single: bool) -> _core.Schema:
    if not features and not sequence_features:
        raise ValueError("the schema is empty: name at least one feature to read")
    check_shared_keys(dict(features))
    finish: Callable[[_Decoded], Any] | None = None
    if sequence_features is None:
        plans = [_plan_example(name, spec) for name, spec in features]
        if any(plan.assemble for plan in plans):
            finish = functools.partial(_finish_example, plans, single)
    else:
        check_shared_keys(dict(sequence_features))
        context = [_plan_context(name, spec) for name, spec in features]
        sequences = [_plan_feature_list(name, spec) for name, spec in sequence_features]
        finish = functools.partial(_finish_sequence_example, context, sequences, single)
        plans = context + sequences
    columns = [column for plan in plans for column in plan.columns.values()]
    return _core.Schema(columns, finish, single=single)


def _finish_example(plans: list[_Plan], single: bool, decoded: _Decoded) -> dict[str, Any]:
    return {plan.name: plan.result(decoded, single) for plan in plans}


def _finish_sequence_example(
    context: list[_Plan], sequences: list[_Plan], single: bool, decoded: _Decoded
) -> tuple[dict[str, Any], ...]:
    results = _finish_example(context, single, decoded), _finish_example(sequences, single, decoded)
    if single:
        return results
    lengths = {
        plan.name: lengths_of(decoded[label].steps)
        for plan in sequences
        if plan.assemble is assembly.padded_steps
        for label in plan.columns
    }
    return *results, lengths


def _plan_example(name: str, spec: Spec, *, no_kind_is_missing: bool = True) -> _Plan:
    match spec:
        case FixedLenFeature(shape=shape, default_value=default):
            if default is not None:
                default = as_array(default, spec.dtype).reshape(-1)
            return _plan_dense(
                name, spec, shape=shape, default=default, no_kind_is_missing=no_kind_is_missing
            )
        case RawFeature(shape=shape) if -1 not in shape:
            return _plan_dense(name, spec, shape=shape, raw=True)
        case RawFeature():
            return _plan_lists(name, spec, assembly.stacked_raw, raw=True, required=True)
        case ShapedFeature(raw=raw):
            return _plan_lists(name, spec, assembly.shaped, raw=raw, required=True)
        case FixedLenSequenceFeature(allow_missing=False):
            raise ValueError(
                f"feature {name!r}: in an Example, FixedLenSequenceFeature needs "
                "allow_missing=True; to read a feature list, put it in sequence_features"
            )
        case FixedLenSequenceFeature(shape=shape) if 0 in shape:
            raise ValueError(f"feature {name!r}: rows of shape {list(shape)} cannot be counted")
        case FixedLenSequenceFeature():
            return _plan_lists(name, spec, assembly.padded_rows)
        case SparseFeature():
            return _plan_lists(name, spec, assembly.sparse)
        case VarLenFeature():
            return _plan_lists(name, spec, assembly.var_len)
        case _:
            return _plan_lists(name, spec, assembly.ragged)


def _plan_context(name: str, spec: Spec) -> _Plan:
    if isinstance(spec, (FixedLenSequenceFeature, SparseFeature)):
        raise ValueError(
            f"feature {name!r}: a {type(spec).__name__} cannot read the context of a "
            "SequenceExample; use RaggedFeature or VarLenFeature"
        )
    return _plan_example(name, spec, no_kind_is_missing=False)


def _plan_feature_list(name: str, spec: Spec) -> _Plan:
    plan = functools.partial(_plan_lists, name, spec, feature_list=True)
    match spec:
        case FixedLenSequenceFeature(default_value=None):
            return plan(assembly.padded_steps, shape=spec.shape, required=not spec.allow_missing)
        case FixedLenSequenceFeature():
            raise ValueError(f"feature {name!r}: a feature list takes no default_value")
        case RawFeature(shape=shape):
            known = None if -1 in shape else shape
            return plan(assembly.padded_steps, shape=known, raw=True, required=True)
        case VarLenFeature():
            return plan(assembly.var_len)
        case RaggedFeature():
            return plan(assembly.ragged)
    raise ValueError(
        f"feature {name!r}: a {type(spec).__name__} cannot read a feature list; use "
        "FixedLenSequenceFeature, RaggedFeature, VarLenFeature or RawFeature"
    )


def _plan_dense(name: str, spec: Spec, **options: Any) -> _Plan:
    # The label is the bare name because `out=` goes by labels.
    return _Plan(name, spec, {name: _core.Column(name, name, spec.dtype, **options)})


def _plan_lists(
    name: str,
    spec: Spec,
    assemble: Callable[..., Any],
    *,
    feature_list: bool = False,
    required: bool = False,
    **value_options: Any,
) -> _Plan:
    columns: dict[Hashable, _core.Column] = {}

    def add(key: str, dtype: DType, **options: Any) -> None:
        label = (name, feature_list, len(columns))
        columns[label] = _core.Column(
            label, key, dtype, feature_list=feature_list, required=required, **options
        )

    value_key, *other_keys = keys_of(name, spec)
    add(value_key, spec.dtype, **value_options)
    for key in other_keys:
        add(key, INT64)
    return _Plan(name, spec, columns, assemble)
