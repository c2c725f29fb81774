"""Compiling a schema into the decoder's columns, and the step that makes results of those."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias, TypeVar

from tfrio import _core
from tfrio._arrays import lengths_of, row_of
from tfrio._errors import RowError
from tfrio._schema.base import BoundSpec, Place
from tfrio._schema.nesting import (
    Features,
    as_specs,
    bind_feature_lists,
    bind_features,
    check_shared_keys,
    names_of,
    nest_like,
)
from tfrio._schema.partitions import ListError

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
    specs = *as_specs(features).values(), *as_specs(sequence_features).values()
    return any(spec._is_slow for spec in specs)


def identity_of(features: Any) -> Hashable:
    """Return what is equal for equal schemas. It is looked up for every call of a parser."""
    if features is None:
        return None
    try:
        return tuple([(name, spec._identity) for name, spec in features.items()])
    except AttributeError:  # It is nested, has TensorFlow's specs, or is no schema.
        return identity_of(as_specs(features)), repr(names_of(features))


class _Section:
    """The features of an Example, or the context or the feature lists of a SequenceExample."""

    def __init__(self, features: Features | None, place: Place, single: bool, threads: int) -> None:
        bound = (bind_feature_lists if place == "feature list" else bind_features)(features)
        for name, spec, _ in bound:
            if reason := spec._refusal(place):
                raise ValueError(f"feature {name!r}: {reason}")
        check_shared_keys(bound)
        names = names_of(features or {})
        self._names = names if any(isinstance(name, dict) for name in names.values()) else None
        self._single, self._threads = single, threads
        self._features = [(feature, _labels(feature)) for feature in bound]
        self.needs_finish = self._names is not None or any(labels for _, labels in self._features)
        self.columns = []
        for feature, labels in self._features:
            for stored, label in zip(feature.keys, labels or [feature.name], strict=True):
                # There, TensorFlow takes a Feature with no kind for an empty list, not for no key.
                if place == "context" and stored.shape is not None and not stored.raw:
                    stored = stored._replace(no_kind_is_missing=False)
                self.columns.append(stored.column(label))

    def results(self, decoded: _Decoded) -> dict[str, Any]:
        flat = {
            feature.name: self._assemble(feature, [decoded[label] for label in labels])
            if labels
            else decoded[feature.name]
            for feature, labels in self._features
        }
        return flat if self._names is None else nest_like(self._names, flat)

    def lengths(self, decoded: _Decoded) -> dict[str, Any]:
        flat = {
            feature.name: lengths_of(decoded[labels[0]].steps)
            for feature, labels in self._features
            if feature.spec._is_padded
        }
        return flat if self._names is None else nest_like(self._names, flat)

    def _assemble(self, feature: BoundSpec, lists: list[Any]) -> Any:
        try:
            return feature.spec._assemble(lists, self._single, self._threads)
        except ListError as error:
            record, reason = error.index, str(error)
            if (steps := lists[0].steps) is not None:
                record = row_of(steps, error.index)
                reason = f"step {error.index - steps[record]}: {reason}"
            raise RowError(record, feature.name, reason, error.kind) from None


def _labels(feature: BoundSpec) -> list[Hashable]:
    """Label the columns that a result is assembled from.

    There are none where the decoder's array is the result. It goes by the feature's name, as `out=`
    does.
    """
    first, *others = feature.keys
    if first.shape is not None and not first.feature_list and not others:
        return []
    return [(feature.name, first.feature_list, number) for number in range(len(feature.keys))]


def _compile(
    features: Features | None, sequence_features: Features | None, single: bool, threads: int
) -> _core.Schema:
    place: Place = "example" if sequence_features is None else "context"
    context = _Section(features, place, single, threads)
    lists = _Section(sequence_features, "feature list", single, threads)
    if not (columns := context.columns + lists.columns):
        raise ValueError("the schema is empty: name at least one feature to read")

    def finish_both(decoded: _Decoded) -> tuple[Mapping[str, Any], ...]:
        results = context.results(decoded), lists.results(decoded)
        return results if single else (*results, lists.lengths(decoded))

    finish_example = context.results if context.needs_finish else None
    finish = finish_example if sequence_features is None else finish_both
    is_slow = has_images(features, sequence_features)
    return _core.Schema(columns, finish, single=single, finish_is_slow=is_slow)
