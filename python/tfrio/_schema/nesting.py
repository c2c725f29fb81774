"""Schemas as callers give them: dicts of specs, where an inner dict joins its keys with "/"."""

from __future__ import annotations

import copy
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from tfrio._arrays import list_kind
from tfrio._schema import specs
from tfrio._schema.base import BoundSpec, Spec
from tfrio._schema.checks import adopt

# The values are specs, ours or TensorFlow's, or further such dicts.
Features: TypeAlias = Mapping[str, Any]

_TENSORFLOW_SPECS = (
    specs.FixedLenFeature,
    specs.VarLenFeature,
    specs.FixedLenSequenceFeature,
    specs.RaggedFeature,
    specs.SparseFeature,
)


class AlignedGroup(dict[str, Any]):
    """A group of features whose first `axes` axes have the same lengths in each record.

    The steps of an episode are one. Writing refuses a record in which the lengths differ.
    """

    def __init__(self, features: Features, axes: int = 1) -> None:
        super().__init__(features)
        self.axes = axes

    def holding(self, features: Features) -> AlignedGroup:
        """Return a group of the same class and axes, with other features."""
        group = copy.copy(self)
        group.clear()
        group.update(features)
        return group

    def __or__(self, other: Any) -> Any:
        return self.holding({**self, **other})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({super().__repr__()}, axes={self.axes})"


def as_specs(features: Features | None) -> dict[str, Spec]:
    """Check a schema, and return it flat, with our own specs in place of TensorFlow's."""
    if not isinstance(features, Mapping | None):
        raise TypeError(f"features must be a dict of specs, not {type(features).__name__}")
    return {
        name: spec
        if isinstance(spec, Spec)
        else adopt(spec, _TENSORFLOW_SPECS, f"a spec for feature {name!r}")
        for name, spec in flatten(features or {}).items()
    }


def bind_features(features: Features | None) -> list[BoundSpec]:
    return [BoundSpec.of(name, spec) for name, spec in as_specs(features).items()]


def bind_feature_lists(features: Features | None) -> list[BoundSpec]:
    return [BoundSpec.of_list(name, spec) for name, spec in as_specs(features).items()]


def check_shared_keys(features: Iterable[BoundSpec]) -> None:
    """Refuse a key that is wanted as two kinds of list or, as TensorFlow does, in two forms."""
    claims: dict[tuple[str, str], str] = {}
    for _, spec, keys in features:
        for stored in keys:
            kind = "string" if stored.raw else list_kind(stored.dtype)
            for aspect, use in (("kind", kind), ("form", spec._form)):
                if use and (other := claims.setdefault((stored.key, aspect), use)) != use:
                    raise ValueError(
                        f"the schema wants the key {stored.key!r} both as {other} and as {use}"
                    )


def copy_schema(features: Features | None) -> dict[str, Any] | None:
    """Check a schema, and return a copy that shares no dict with it."""
    flat = as_specs(features)
    return None if features is None else _map_names(flat.__getitem__, features, "")


def flatten(nest: Mapping[str, Any], leaves: Container[str] = ()) -> dict[str, Any]:
    """Return the values of nested dicts by their joined names. `leaves` are not looked into."""
    flat: dict[str, Any] = {}
    for name, value in _walk(nest, leaves, ""):
        if name in flat:
            raise ValueError(f"the name {name!r} is given twice, by keys that join to the same")
        flat[name] = value
    return flat


def names_of(features: Features) -> dict[str, Any]:
    """Return a schema's dicts, with each feature's joined name in place of its spec."""
    return _map_names(str, features, "")


def nest_like(names: dict[str, Any], flat: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `flatten`, given `names_of` the schema. A name that `flat` lacks is left out."""
    return {
        key: flat[name] if type(name) is str else nest_like(name, flat)
        for key, name in names.items()
        if type(name) is not str or name in flat
    }


def _map_names(function: Callable[[str], Any], features: Features, prefix: str) -> dict[str, Any]:
    mapped = {
        key: _map_names(function, inner, f"{prefix}{key}/")
        if isinstance(inner, Mapping)
        else function(prefix + key)
        for key, inner in features.items()
    }
    return features.holding(mapped) if isinstance(features, AlignedGroup) else mapped


def _walk(nest: Mapping[str, Any], leaves: Container[str], prefix: str) -> Iterator[Any]:
    for key, value in nest.items():
        if not isinstance(key, str):
            raise TypeError(f"a feature's name must be a str, not {key!r}")
        if (name := prefix + key) not in leaves and isinstance(value, Mapping):
            yield from _walk(value, leaves, f"{name}/")
        else:
            yield name, value
