"""Compiling a schema into the decoder's columns, and the step that makes results of those."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias, TypeVar

from tfrio import _core
from tfrio._arrays import lengths_of, row_of
from tfrio._errors import RowError
from tfrio._schema.nesting import Features as Features
from tfrio._schema.nesting import as_specs, names_of, nest_like
from tfrio._schema.partitions import ListError
from tfrio._schema.plans import (
    Plan,
    check_shared_keys,
    plan_feature_lists,
    plan_features,
    with_parts,
)
from tfrio._schema.specs import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)

T = TypeVar("T")
_Decoded: TypeAlias = dict[Hashable, Any]

_MOST_CACHED = 128
_cache: dict[Hashable, Any] = {}


def compile_schema(
    features: Features | None,
    sequence_features: Features | None = None,
    *,
    single: bool = False,
    threads: int = 1,
) -> _core.Schema:
    """Compile a schema for Examples or, with `sequence_features`, for SequenceExamples.

    Each batch's images are decoded on up to `threads`.
    """
    key = identity_of(features), identity_of(sequence_features), single, threads
    return cached(key, _compile, features, sequence_features, single, threads)


def cached(key: Hashable, make: Callable[..., T], *arguments: Any) -> T:
    """Return `make(*arguments)`, which is remembered under a `key` that holds `identity_of`."""
    made: T | None = _cache.get(key)
    if made is None:
        if len(_cache) >= _MOST_CACHED:
            _cache.clear()
        made = _cache[key] = make(*arguments)
    return made


def has_images(features: Features | None, sequence_features: Features | None = None) -> bool:
    """Tell whether `threads` makes any difference to a schema."""
    plans = plan_features(features) + plan_feature_lists(sequence_features)
    return any(plan.takes_threads for plan in plans)


def identity_of(features: Any) -> Hashable:
    """Return what is equal for equal schemas. It is looked up for every call of a parser."""
    if features is None:
        return None
    try:
        return tuple([(name, spec._identity) for name, spec in features.items()])
    except AttributeError:  # It is nested, has TensorFlow's specs, or is no schema.
        return identity_of(as_specs(features)), repr(names_of(features))


def _assemble(plan: Plan, single: bool, threads: int, lists: list[Any]) -> Any:
    """Make a feature's result of the decoded columns of its parts."""
    assert plan.assemble is not None
    try:
        if plan.takes_threads:
            return plan.assemble(plan.spec, single, *lists, threads=threads)
        return plan.assemble(plan.spec, single, *lists)
    except ListError as error:
        if (steps := lists[0].steps) is None:
            raise RowError(error.index, plan.name, str(error)) from None
        record = row_of(steps, error.index)
        reason = f"step {error.index - steps[record]}: {error}"
        raise RowError(record, plan.name, reason) from None


class _Section:
    """The features of an Example, or the context or the feature lists of a SequenceExample."""

    def __init__(
        self, features: Features | None, plans: list[Plan], single: bool, threads: int
    ) -> None:
        check_shared_keys(plans)
        names = names_of(features or {})
        self._names = names if dict in map(type, names.values()) else None
        self._single, self._threads = single, threads
        self._plans = [(plan, _labels(plan)) for plan in plans]
        self.needs_finish = self._names is not None or any(plan.assemble for plan in plans)
        self.columns = [
            part.column(label)
            for plan, labels in self._plans
            for part, label in zip(plan.parts, labels, strict=True)
        ]

    def results(self, decoded: _Decoded) -> dict[str, Any]:
        flat = {
            plan.name: _assemble(
                plan, self._single, self._threads, [decoded[label] for label in labels]
            )
            if plan.assemble
            else decoded[plan.name]
            for plan, labels in self._plans
        }
        return flat if self._names is None else nest_like(self._names, flat)

    def lengths(self, decoded: _Decoded) -> dict[str, Any]:
        flat = {
            plan.name: lengths_of(decoded[labels[0]].steps)
            for plan, labels in self._plans
            if not isinstance(plan.spec, (RaggedFeature, VarLenFeature))
        }
        return flat if self._names is None else nest_like(self._names, flat)


def _labels(plan: Plan) -> list[Hashable]:
    # A column that is the result goes by the feature's name, since `out=` goes by labels.
    if plan.assemble is None:
        return [plan.name]
    return [(plan.name, part.feature_list, number) for number, part in enumerate(plan.parts)]


def _compile(
    features: Features | None, sequence_features: Features | None, single: bool, threads: int
) -> _core.Schema:
    plans, list_plans = plan_features(features), plan_feature_lists(sequence_features)
    if not plans and not list_plans:
        raise ValueError("the schema is empty: name at least one feature to read")
    for plan in plans + list_plans:
        if reason := _refusal(plan, in_sequence_example=sequence_features is not None):
            raise ValueError(f"feature {plan.name!r}: {reason}")
    schema = functools.partial(
        _core.Schema, single=single, finish_is_slow=has_images(features, sequence_features)
    )
    if sequence_features is None:
        example = _Section(features, plans, single, threads)
        finish = example.results if example.needs_finish else None
        return schema(example.columns, finish)

    # TensorFlow takes a context Feature with no kind for an empty list, and not for a missing key.
    for number, plan in enumerate(plans):
        if isinstance(plan.spec, FixedLenFeature):
            plans[number] = with_parts(plan, no_kind_is_missing=False)
    context = _Section(features, plans, single, threads)
    lists = _Section(sequence_features, list_plans, single, threads)

    def finish_both(decoded: _Decoded) -> tuple[Mapping[str, Any], ...]:
        results = context.results(decoded), lists.results(decoded)
        return results if single else (*results, lists.lengths(decoded))

    return schema(context.columns + lists.columns, finish_both)


def _refusal(plan: Plan, *, in_sequence_example: bool) -> str | None:
    """Say why a spec cannot be read where it stands. These are TensorFlow's rules."""
    match plan.spec:
        case FixedLenSequenceFeature(default_value=default) if plan.parts[0].feature_list:
            return None if default is None else "a feature list takes no default_value"
        case FixedLenSequenceFeature() | SparseFeature() if in_sequence_example:
            return (
                f"a {type(plan.spec).__name__} cannot read the context of a SequenceExample; "
                "use RaggedFeature or VarLenFeature"
            )
        case FixedLenSequenceFeature(allow_missing=False):
            return (
                "in an Example, FixedLenSequenceFeature needs allow_missing=True; "
                "to read a feature list, put it in sequence_features"
            )
        case FixedLenSequenceFeature(shape=shape) if 0 in shape:
            return f"rows of shape {list(shape)} cannot be counted"
    return None
