"""The keys under which a spec's data is stored, and which specs may share one."""

from __future__ import annotations

from collections.abc import Mapping

from tfrio._arrays.dtypes import list_kind
from tfrio._schema.specs import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    KeyedPartition,
    RaggedFeature,
    RawFeature,
    ShapedFeature,
    SparseFeature,
    Spec,
    VarLenFeature,
)


def keys_of(name: str, spec: Spec) -> list[str]:
    """Return the key of the values, then those of the int64 lists that give them their form."""
    match spec:
        case RaggedFeature():
            partitions = [p.key for p in spec.partitions if isinstance(p, KeyedPartition)]
            return [name if spec.value_key is None else spec.value_key, *partitions]
        case SparseFeature():
            return [spec.value_key, *spec._index_keys]
        case ShapedFeature():
            return [name, spec._shape_key(name)]
    return [name]


def check_shared_keys(specs: Mapping[str, Spec]) -> None:
    """Refuse a key that is wanted as two kinds of list or, as TensorFlow does, in two forms."""
    kinds: dict[str, str] = {}
    forms: dict[str, str] = {}
    for name, spec in specs.items():
        raw = isinstance(spec, RawFeature) or (isinstance(spec, ShapedFeature) and spec.raw)
        value_kind = "string" if raw else list_kind(spec.dtype)
        for position, key in enumerate(keys_of(name, spec)):
            _claim(kinds, key, "int64" if position else value_kind)
            if form := _form(spec):
                _claim(forms, key, form)


def _form(spec: Spec) -> str | None:
    match spec:
        case FixedLenFeature() | FixedLenSequenceFeature():
            return "dense"
        case VarLenFeature() | SparseFeature():
            return "sparse"
        case RaggedFeature():
            return f"ragged with {spec.row_splits_dtype} splits"
    return None


def _claim(claims: dict[str, str], key: str, use: str) -> None:
    if claims.setdefault(key, use) != use:
        raise ValueError(f"the schema wants the key {key!r} both as {claims[key]} and as {use}")
