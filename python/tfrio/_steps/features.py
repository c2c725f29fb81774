"""A feature that windows are cut from: how its keys divide into steps, and how those decode."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets, splits_of, stack_leaves
from tfrio._schema import (
    CustomSpec,
    FixedLenFeature,
    FixedLenSequenceFeature,
    ImageFeature,
    Part,
    RaggedFeature,
    RawFeature,
    ShapedFeature,
    SparseFeature,
    Spec,
    VarLenFeature,
    compile_schema,
    plan_feature_lists,
    plan_features,
)
from tfrio._steps.keys import Key

_INTEGERS = RaggedFeature("int64")


class SteppedSpec(CustomSpec):
    """The base of a spec whose `shape` may start with a step axis that is stored step by step."""

    shape: tuple[int | None, ...]

    def _by_step(self, name: str) -> list[RaggedFeature]:
        """Return specs that read the stored keys with a row for each step, or none."""
        raise NotImplementedError


class Feature:
    """A feature of the whole record. Subclasses have steps, of which `count` make a window."""

    def __init__(self, name: str, spec: Spec, is_list: bool) -> None:
        self.name, self.spec, self.is_list = name, spec, is_list
        self.keys = list(map(Key.whole, self._parts(spec)))

    @property
    def identity(self) -> object:
        """All that the step index of this feature depends on."""
        return type(self).__name__, self.keys

    def divide(self, record: bytes, found: list[Offsets]) -> tuple[int | None, list[Offsets]]:
        """Given what the keys locate, count the steps and return each key's bounds for them."""
        return None, found

    def decode(self, record: bytes, steps: list[int]) -> Any:
        """Decode a record that holds this feature's keys, or of a divided key, `steps` alone."""
        return self.parse(self.spec, record)

    def decode_batch(self, records: Sequence[bytes], steps: Sequence[list[int]]) -> Any:
        return stack_leaves(list(map(self.decode, records, steps)))

    def parse(self, spec: Spec, record: bytes) -> Any:
        if self.is_list:
            schema = compile_schema(None, {self.name: spec}, single=True)
            return schema.parse_one(record)[1][self.name]
        return compile_schema({self.name: spec}, single=True).parse_one(record)[self.name]

    def _parts(self, spec: Spec) -> list[Part]:
        plan = plan_feature_lists if self.is_list else plan_features
        return plan({self.name: spec})[0].parts


class Undivided(Feature):
    """Its steps are not stored apart, so a window is cut from the whole value."""

    @property
    def identity(self) -> object:
        return super().identity, self.spec

    def divide(self, record: bytes, found: list[Offsets]) -> tuple[int, list[Offsets]]:
        return len(self.parse(self.spec, record)), found

    def decode(self, record: bytes, steps: list[int]) -> Any:
        return self.parse(self.spec, record)[steps]


class Divided(Feature):
    """Each step has its own bytes under each key. `window` is the spec that reads a window's."""

    def __init__(self, name: str, spec: Spec, is_list: bool, keys: list[Key], window: Spec) -> None:
        super().__init__(name, spec, is_list)
        self.keys, self.window = keys, window
        is_stated = isinstance(spec, FixedLenFeature | RawFeature | ImageFeature | SteppedSpec)
        self._stated_steps = vars(spec)["shape"][0] if is_stated and not is_list else None

    @property
    def identity(self) -> object:
        return super().identity, self._stated_steps

    def divide(self, record: bytes, found: list[Offsets]) -> tuple[int, list[Offsets]]:
        steps = self.keys[0].size(found[0]) // self.keys[0].width
        if self._stated_steps not in (None, -1, steps):
            raise ValueError(f"expected {self._stated_steps} steps, found {steps}")
        if not steps:
            self.parse(self.spec, record)  # The key may be missing, and required.
        return steps, [_bounds(record, *pair, steps) for pair in zip(self.keys, found, strict=True)]

    def decode(self, record: bytes, steps: list[int]) -> Any:
        return self.parse(self.window, record)

    def decode_batch(self, records: Sequence[bytes], steps: Sequence[list[int]]) -> Any:
        if self.is_list or not isinstance(self.window, FixedLenFeature | ImageFeature):
            return super().decode_batch(records, steps)
        return compile_schema({self.name: self.window}).parse(records)[self.name]


class Shaped(Feature):
    """A `ShapedFeature`, whose records each say how large their steps are."""

    def __init__(self, name: str, spec: Spec) -> None:
        super().__init__(name, spec, False)
        values, shape = self._parts(spec)
        self.keys[0], self._shape_key = Key.divided(values), shape.key

    def divide(self, record: bytes, found: list[Offsets]) -> tuple[int, list[Offsets]]:
        shape = _integers(record, self._shape_key).tolist()
        if not shape or min(shape) < 0 or (shape[0] and 0 in shape):
            raise ValueError(f"its shape {shape} has no steps that hold values")
        key = self.keys[0]._replace(width=self.keys[0].width * math.prod(shape[1:]))
        if key.size(found[0]) != shape[0] * key.width:
            raise ValueError(f"its values do not fit its shape {shape}")
        return shape[0], [_bounds(record, key, found[0], shape[0]), found[1]]

    def decode(self, record: bytes, steps: list[int]) -> Any:
        shape = [len(steps), *_integers(record, self._shape_key)[1:].tolist()]
        # A later entry replaces an earlier one.
        return self.parse(self.spec, record + _core.encode({self._shape_key: shape}))


def with_steps(name: str, spec: Spec, is_list: bool, count: int) -> Feature:
    """Return a feature whose windows have `count` steps."""
    if isinstance(spec, VarLenFeature):
        spec = RaggedFeature(spec.dtype)
    if is_list:
        keys = list(map(Key.divided, plan_feature_lists({name: spec})[0].parts))
        return Divided(name, spec, True, keys, spec)

    first = plan_features({name: spec})[0].parts[0]
    window: Spec = spec
    match spec:
        case FixedLenFeature(shape=()) | RawFeature(shape=()) | SteppedSpec(shape=()):
            raise ValueError(f"{name!r} is a scalar and has no steps; give it the offsets None")
        case SparseFeature() | ImageFeature(shape=(_, _, _)):
            raise ValueError(f"{name!r} is a {spec!r} and has no steps; give it the offsets None")
        case ShapedFeature():
            return Shaped(name, spec)
        case FixedLenSequenceFeature(shape=row):
            keys = [Key.divided(first, math.prod(row))]
            window = FixedLenFeature((count, *row), spec.dtype)
        case FixedLenFeature(shape=(_, *row), default_value=None) | RawFeature(shape=(_, *row)):
            keys = [Key.divided(first, math.prod(row))] if min(row, default=1) > 0 else []
            window = spec._replace(shape=(count, *row)) if keys else spec
        case ImageFeature():
            keys, window = [Key.divided(first)], spec._replace(shape=(count, *spec.shape[1:]))
        case SteppedSpec():
            keys = [key for stored in spec._by_step(name) for key in _ragged_keys(name, stored)]
            window = spec._replace(shape=(count, *spec.shape[1:]))
        case RaggedFeature():
            keys = _ragged_keys(name, spec)
            if len(keys) == 1 and first.key == name:
                row = [vars(partition)["length"] for partition in spec.partitions]
                window = FixedLenFeature((count, *row), spec.dtype)
        case _:
            keys = []
    return Divided(name, spec, False, keys, window) if keys else Undivided(name, spec, False)


def _ragged_keys(name: str, spec: RaggedFeature) -> list[Key]:
    """Return the keys, outermost first; or none, unless row lengths lead to uniform rows."""
    values, *partitions = plan_features({name: spec})[0].parts
    outer = list(takewhile(lambda p: isinstance(p, RaggedFeature.RowLengths), spec.partitions))
    if len(outer) != len(partitions):
        return []
    keys: list[Key] = []
    width = math.prod(vars(uniform)["length"] for uniform in spec.partitions[len(outer) :])
    for part in [*partitions, values]:
        keys.append(Key.divided(part, width if part is values else 1, keys[-1] if keys else None))
    return keys


def _bounds(record: bytes, key: Key, found: Offsets, steps: int) -> Offsets:
    """Return where each step's bytes start, and where the last one's end."""
    rows, size = _rows(record, key, steps), key.size(found)
    if int(rows[-1]) * key.width != size:
        raise ValueError(f"the values of {key.name.decode()!r} do not divide into {steps} steps")
    positions = rows * min(key.width, size)
    return found[positions] if key.cut_at else found[0] + positions


def _rows(record: bytes, key: Key, steps: int) -> Offsets:
    """Return how many of a key's rows come before each step, and before the end."""
    if key.lengths is None:
        return np.arange(steps + 1)
    lengths = _integers(record, key.lengths.name.decode())
    if lengths.size and not 0 <= lengths.min() <= lengths.max() <= len(record):
        raise ValueError(f"{key.lengths.name.decode()!r} holds an impossible length")
    return splits_of(lengths)[_rows(record, key.lengths, steps)]


def _integers(record: bytes, key: str) -> Offsets:
    schema = compile_schema({key: _INTEGERS}, single=True)
    integers: Offsets = schema.parse_one(record)[key]
    return integers
