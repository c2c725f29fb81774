"""A feature that windows are cut from: how its keys divide into steps, and how those decode.

A saved step index is named after each feature's `identity`, and so after these classes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets, splits_of, stack_leaves
from tfrio._schema import BoundSpec, Division, RaggedFeature, Spec, compile_schema
from tfrio._steps.keys import Key


class Parser:
    """Reads one feature. It keeps its schemas, of which the shared cache holds too few."""

    def __init__(self, name: str, spec: Spec, is_list: bool) -> None:
        self._name, self._spec, self._is_list = name, spec, is_list

    def __reduce__(self) -> tuple[Any, ...]:
        return Parser, (self._name, self._spec, self._is_list)

    def one(self, record: bytes) -> Any:
        parsed = self._single.parse_one(record)
        return (parsed[1] if self._is_list else parsed)[self._name]

    def batch(self, records: Sequence[bytes]) -> Any:
        """Return what `stack_leaves` makes of the records' values."""
        if self._is_list or not self._spec._is_padded:
            return stack_leaves(list(map(self.one, records)))
        return self._batch.parse(records)[self._name]

    @cached_property
    def _single(self) -> _core.Schema:
        features = {self._name: self._spec}
        schemas = (None, features) if self._is_list else (features, None)
        return compile_schema(*schemas, single=True)

    @cached_property
    def _batch(self) -> _core.Schema:
        return compile_schema({self._name: self._spec})


class Feature:
    """A feature of the whole record. Subclasses have steps."""

    # Whether a step takes so long to decode that items should share it.
    shares_steps = False

    def __init__(self, name: str, spec: Spec, is_list: bool) -> None:
        self.name, self.spec, self.parser = name, spec, Parser(name, spec, is_list)
        bound = (BoundSpec.of_list if is_list else BoundSpec.of)(name, spec)
        self.keys = list(map(Key.whole, bound.keys))

    @property
    def identity(self) -> object:
        """All that the step index of this feature depends on."""
        return type(self).__name__, self.keys

    def divide(self, record: bytes, found: list[Offsets]) -> tuple[int | None, list[Offsets]]:
        """Given what the keys locate, count the steps and return each key's bounds for them."""
        return None, found

    def decode(self, record: bytes, steps: list[int]) -> Any:
        """Decode a record that holds this feature's keys, or of a divided key, `steps` alone."""
        return self.parser.one(record)

    def decode_batch(self, records: Sequence[bytes], steps: Sequence[list[int]]) -> Any:
        return stack_leaves(list(map(self.decode, records, steps)))


class Undivided(Feature):
    """Its steps are not stored apart, so a window is cut from the whole value."""

    @property
    def identity(self) -> object:
        return super().identity, self.spec

    def divide(self, record: bytes, found: list[Offsets]) -> tuple[int, list[Offsets]]:
        # Parsing the whole record would look at all its keys for each feature.
        if all(bounds[0] for bounds in found):
            record = b"".join(map(Key.cut_from, self.keys, [record] * len(found), found))
        return len(self.parser.one(record)), found

    def decode(self, record: bytes, steps: list[int]) -> Any:
        return self.parser.one(record)[steps]


class Divided(Feature):
    """Each step has its own bytes under each key."""

    def __init__(self, name: str, spec: Spec, is_list: bool, division: Division) -> None:
        super().__init__(name, spec, is_list)
        self.keys = list(map(Key.divided, division.keys))
        self.shares_steps = spec._is_slow and not any(key.lengths for key in self.keys)
        self._window = Parser(name, division.window, is_list)
        self._stated_steps = division.stated_steps
        self._lengths = {k.lengths: _integer_parser(k.lengths) for k in self.keys if k.lengths}

    @property
    def identity(self) -> object:
        return super().identity, self._stated_steps

    def divide(self, record: bytes, found: list[Offsets]) -> tuple[int, list[Offsets]]:
        steps = self.keys[0].size(found[0]) // self.keys[0].width
        if self._stated_steps not in (None, -1, steps):
            raise ValueError(f"expected {self._stated_steps} steps, found {steps}")
        if not steps:
            self.parser.one(record)  # The key may be missing, and required.
        # By each key of lengths, how many inner rows come before each step, and before the end.
        rows: dict[Key | None, Offsets] = {None: np.arange(steps + 1)}
        divided = []
        for key, bounds in zip(self.keys, found, strict=True):
            divided.append(_bounds(key, bounds, rows[key.lengths]))
            if parser := self._lengths.get(key):
                lengths = parser.one(key.cut_from(record, bounds))
                if lengths.size and not 0 <= lengths.min() <= lengths.max() <= len(record):
                    raise ValueError(f"{key.name.decode()!r} holds an impossible length")
                rows[key] = splits_of(lengths)[rows[key.lengths]]
        return steps, divided

    def decode(self, record: bytes, steps: list[int]) -> Any:
        return self._window.one(record)

    def decode_batch(self, records: Sequence[bytes], steps: Sequence[list[int]]) -> Any:
        return self._window.batch(records)


class Shaped(Feature):
    """Each record says, under a second key, how large its steps are."""

    def __init__(self, name: str, spec: Spec, division: Division) -> None:
        super().__init__(name, spec, False)
        self.keys[0] = Key.divided(division.keys[0])
        self._shape = _integer_parser(self.keys[1])

    def divide(self, record: bytes, found: list[Offsets]) -> tuple[int, list[Offsets]]:
        shape = self._shape.one(self.keys[1].cut_from(record, found[1])).tolist()
        if not shape or min(shape) < 0 or (shape[0] and 0 in shape):
            raise ValueError(f"its shape {shape} has no steps that hold values")
        key = self.keys[0]._replace(width=self.keys[0].width * math.prod(shape[1:]))
        if key.size(found[0]) != shape[0] * key.width:
            raise ValueError(f"its values do not fit its shape {shape}")
        return shape[0], [_bounds(key, found[0], np.arange(shape[0] + 1)), found[1]]

    def decode(self, record: bytes, steps: list[int]) -> Any:
        shape = [len(steps), *self._shape.one(record)[1:].tolist()]
        # A later entry replaces an earlier one.
        return self.parser.one(record + _core.encode({self.keys[1].name.decode(): shape}))


def with_steps(name: str, spec: Spec, is_list: bool, count: int) -> Feature:
    """Return a feature whose windows have `count` steps."""
    division = spec._list_division(name) if is_list else spec._division(name, count)
    if spec._shape_key(name) is not None:
        return Shaped(name, spec, division)
    return Divided(name, spec, is_list, division) if division.keys else Undivided(name, spec, False)


def _bounds(key: Key, found: Offsets, rows: Offsets) -> Offsets:
    """Return where each step's bytes start, and where the last one's end."""
    size = key.size(found)
    if int(rows[-1]) * key.width != size:
        steps = len(rows) - 1
        raise ValueError(f"the values of {key.name.decode()!r} do not divide into {steps} steps")
    positions = rows * min(key.width, size)
    return found[positions] if key.cut_at else found[0] + positions


def _integer_parser(key: Key) -> Parser:
    return Parser(key.name.decode(), RaggedFeature("int64"), False)
