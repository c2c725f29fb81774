"""What each spec means in terms of keys. Readers, writers and Arrow all work from these plans."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from tfrio import _core
from tfrio._arrays import INT64, Array, DType, Shape, as_array, list_kind
from tfrio._schema import assembly, stores
from tfrio._schema.nesting import Features, as_specs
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


class Part(NamedTuple):
    """One key of a feature. The fields are the arguments of `_core.Column`."""

    key: str
    dtype: DType
    shape: Shape | None = None
    default: Array | None = None
    required: bool = False
    feature_list: bool = False
    raw: bool = False
    no_kind_is_missing: bool = True
    nullable: bool = False

    def column(self, label: Hashable) -> _core.Column:
        return _core.Column(label, **self._asdict())


class Plan(NamedTuple):
    """A feature's keys, with that of its values first, and its ways from and to them.

    `assemble` is like the functions of `assembly`; without it, the one decoded column is the
    result. `store` is like those of `stores`. If `takes_threads`, `assemble` is slow enough to
    share out, and has an argument `threads`.
    """

    name: str
    spec: Spec
    parts: list[Part]
    assemble: Callable[..., Any] | None
    store: Callable[[Any, Any, bool], list[Any]] = stores.refused
    takes_threads: bool = False


class CustomSpec(Spec):
    """The base of a spec that brings its own plan."""

    def _plan(self, name: str, feature_list: bool) -> Plan:
        raise NotImplementedError


def plan_features(features: Features | None) -> list[Plan]:
    return [_plan_feature(name, spec) for name, spec in as_specs(features).items()]


def plan_feature_lists(features: Features | None) -> list[Plan]:
    plans = [_plan_feature_list(name, spec) for name, spec in as_specs(features).items()]
    return [with_parts(plan, feature_list=True) for plan in plans]


def with_parts(plan: Plan, **changes: Any) -> Plan:
    return plan._replace(parts=[part._replace(**changes) for part in plan.parts])


def check_shared_keys(plans: Iterable[Plan]) -> None:
    """Refuse a key that is wanted as two kinds of list or, as TensorFlow does, in two forms."""
    claims: dict[tuple[str, str], str] = {}
    for plan in plans:
        for part in plan.parts:
            kind = "string" if part.raw else list_kind(part.dtype)
            for aspect, use in (("kind", kind), ("form", _form(plan.spec))):
                if use and (other := claims.setdefault((part.key, aspect), use)) != use:
                    raise ValueError(
                        f"the schema wants the key {part.key!r} both as {other} and as {use}"
                    )


def _form(spec: Spec) -> str | None:
    match spec:
        case FixedLenFeature() | FixedLenSequenceFeature():
            return "dense"
        case VarLenFeature() | SparseFeature():
            return "sparse"
        case RaggedFeature():
            return f"ragged with {spec.row_splits_dtype} splits"
    return None


def _plan_feature(name: str, spec: Spec) -> Plan:
    if isinstance(spec, CustomSpec):
        return spec._plan(name, False)
    dtype = spec.dtype
    match spec:
        case FixedLenFeature(default_value=value):
            default = None if value is None else as_array(value, dtype).reshape(-1)
            part = Part(name, dtype, spec.shape, default, required=value is None)
            return Plan(name, spec, [part], None, stores.fixed)
        case RawFeature():
            shape = None if -1 in spec.shape else spec.shape
            part = Part(name, dtype, shape, required=True, raw=True)
            return Plan(name, spec, [part], assembly.raw if shape is None else None, stores.raw)
        case ShapedFeature():
            shape_key = f"{name}_shape" if spec.shape_key is None else spec.shape_key
            values = Part(name, dtype, required=True, raw=spec.raw)
            parts = [values, Part(shape_key, INT64, required=True)]
            return Plan(name, spec, parts, assembly.shaped, stores.shaped)
        case FixedLenSequenceFeature():
            return Plan(name, spec, [Part(name, dtype)], assembly.padded_rows, stores.any_length)
        case VarLenFeature():
            return Plan(name, spec, [Part(name, dtype)], assembly.var_len, stores.any_length)
        case SparseFeature():
            parts = [Part(spec.value_key, dtype), *(Part(key, INT64) for key in spec._index_keys)]
            return Plan(name, spec, parts, assembly.sparse, stores.sparse)
        case RaggedFeature():
            parts = [Part(name if spec.value_key is None else spec.value_key, dtype)]
            parts += [Part(p.key, INT64) for p in spec.partitions if isinstance(p, KeyedPartition)]
            store = stores.partitioned if spec.partitions else stores.any_length
            return Plan(name, spec, parts, assembly.ragged, store)
    raise TypeError(f"feature {name!r}: {spec!r} is not a spec")


def _plan_feature_list(name: str, spec: Spec) -> Plan:
    match spec:
        case FixedLenSequenceFeature():
            part = Part(name, spec.dtype, spec.shape, required=not spec.allow_missing)
            return Plan(name, spec, [part], assembly.padded_steps)
        case RawFeature():
            return _plan_feature(name, spec)._replace(assemble=assembly.padded_steps)
        case VarLenFeature() | RaggedFeature():
            return _plan_feature(name, spec)
        case CustomSpec():
            return spec._plan(name, True)
    raise ValueError(
        f"feature {name!r}: a {type(spec).__name__} cannot read a feature list; use "
        "FixedLenSequenceFeature, RaggedFeature, VarLenFeature, RawFeature or ImageFeature"
    )
