"""Schemas as callers give them: dicts of specs, where an inner dict joins its keys with "/"."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from typing import Any, TypeAlias

from tfrio._schema import specs
from tfrio._schema.checks import adopt
from tfrio._schema.specs import Spec

# The values are specs, ours or TensorFlow's, or further such dicts.
Features: TypeAlias = Mapping[str, Any]

_TENSORFLOW_SPECS = (
    specs.FixedLenFeature,
    specs.VarLenFeature,
    specs.FixedLenSequenceFeature,
    specs.RaggedFeature,
    specs.SparseFeature,
)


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


def copy_schema(features: Features | None) -> dict[str, Any] | None:
    """Check a schema, and return a copy that shares no dict with it."""
    flat = as_specs(features)
    return None if features is None else nest_like(names_of(features), flat)


def flatten(nest: Mapping[str, Any], leaves: Container[str] = ()) -> dict[str, Any]:
    """Return the values of nested dicts by their joined names. `leaves` are not looked into."""
    flat: dict[str, Any] = {}
    for name, value in _walk(nest, leaves, ""):
        if name in flat:
            raise ValueError(f"the name {name!r} is given twice, by keys that join to the same")
        flat[name] = value
    return flat


def names_of(features: Features, prefix: str = "") -> dict[str, Any]:
    """Return a schema's dicts, with each feature's joined name in place of its spec."""
    return {
        key: names_of(spec, f"{prefix}{key}/") if isinstance(spec, Mapping) else prefix + key
        for key, spec in features.items()
    }


def nest_like(names: dict[str, Any], flat: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `flatten`, given `names_of` the schema. A name that `flat` lacks is left out."""
    return {
        key: nest_like(name, flat) if type(name) is dict else flat[name]
        for key, name in names.items()
        if type(name) is dict or name in flat
    }


def _walk(nest: Mapping[str, Any], leaves: Container[str], prefix: str) -> Iterator[Any]:
    for key, value in nest.items():
        if not isinstance(key, str):
            raise TypeError(f"a feature's name must be a str, not {key!r}")
        if (name := prefix + key) not in leaves and isinstance(value, Mapping):
            yield from _walk(value, leaves, f"{name}/")
        else:
            yield name, value
