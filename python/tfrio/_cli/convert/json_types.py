"""Chooses a type for each key of JSON objects, from all of its values."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeAlias

from tfrio._cli.convert.cells import fits_int64
from tfrio._cli.convert.floats import EXACT_BITS, FloatSurvey
from tfrio._cli.convert.options import ColumnType, Options

# A number with a fraction or an exponent, as the file spells it. No other JSON value is bytes,
# and a class of its own would keep the garbage collector busy.
Float = bytes
# The kinds of value that a key has held, each with its depth in lists, in the order found.
Forms: TypeAlias = tuple[tuple[str, int], ...]

# `head --json` writes these as strings.
_QUOTED_NOT_FINITE = re.compile(r"-?Infinity|NaN(\(0x[0-9a-f]+\))?")
# What each kind of value is called, and what it can be stored as.
_KINDS = {
    "integer": ("a number", {"int64", "float32"}),
    "float": ("a number", {"float32"}),
    "beyond int64": ("a number", {"string"}),
    "boolean": ("true or false", {"boolean"}),
    "text": ("text", {"string"}),
    "quoted not finite": ("text", {"string", "float32"}),
    "bytes": ("text", {"string"}),
    "empty": ("nothing", {"string", "boolean", "int64", "float32"}),
}
_READY_KINDS = {
    "int64": {"integer", "boolean", "empty"},
    "float32": set(),
    "string": {"text", "float", "quoted not finite", "empty"},
}


class KeySurvey:
    """Keys share their `Forms` and types, since a table may have a million keys."""

    def __init__(self, options: Options) -> None:
        self.forms: dict[str, Forms] = {}
        self._options = options
        self._floats = FloatSurvey()
        # For each type of value, the keys about which one more such value can show no new form.
        self._settled: defaultdict[type, set[str]] = defaultdict(set)
        # Where each form that may be at fault was first seen, and the value.
        self._sightings: dict[tuple[str, str, int], tuple[str, str]] = {}
        self._place: tuple[object, int] = "", 0

    def add(self, fields: dict[str, Any], file: object, line: int) -> None:
        self._place = file, line
        settled, floats = self._settled, self._floats
        for name, value in fields.items():
            kind = type(value)
            if name not in settled[kind]:
                self._add(name, value, 0)
            elif kind is int:
                if value.bit_length() > (63 if name in floats.id_like else EXACT_BITS):
                    self._add(name, value, 0)
            elif kind is Float and name not in floats.measured:
                floats.gather(name, (float(value),))

    def types(self) -> dict[str, ColumnType]:
        return {name: self._choose_type(name, forms) for name, forms in self.forms.items()}

    def _add(self, name: str, value: Any, depth: int) -> None:
        forms = self.forms.setdefault(name, ())
        if type(value) is list and depth < 2:
            depth += 1
            if value:
                return self._add_items(name, value, depth)
            kind = "empty"
        elif value is None or (type(value) is str and ("text", depth) in forms):
            kind = None
        else:
            kind = _kind(name, value)
        if kind == "float" or (kind == "integer" and value.bit_length() > EXACT_BITS):
            self._add_numbers(name, [value])
        if not depth and kind in (None, "integer", "float", "boolean"):
            self._settled[type(value)].add(name)
        if kind and (kind, depth) not in forms:
            self.forms[name] = _extended(forms, kind, depth)
            if forms:
                example = value.decode() if type(value) is Float else repr(value)
                self._sightings[name, kind, depth] = (
                    "{}: line {}".format(*self._place),
                    example[:40],
                )

    def _add_items(self, name: str, items: list[Any], depth: int) -> None:
        # Numbers come in long lists, where a few can stand for all.
        types = set(map(type, items))
        if types == {Float}:
            self._add_numbers(name, items)
            items = items[:1]
        elif types == {int}:
            ends = [min(items), max(items)]
            if EXACT_BITS < max(end.bit_length() for end in ends) < 64:
                self._add_numbers(name, () if name in self._floats.id_like else items)
            items = ends
        for item in items:
            if item is None or (type(item) is str and item.strip() in self._options.null):
                raise ValueError(f"column {name!r}: a record cannot hold a null in a list")
            self._add(name, item, depth)

    def _add_numbers(self, name: str, numbers: Iterable[int | Float]) -> None:
        if name not in self._floats.measured:
            self._floats.gather(name, map(float, numbers))

    def _choose_type(self, name: str, forms: Forms) -> ColumnType:
        given = self._options.types.get(name)
        if len(forms) > 1:
            self._refuse_conflict(name, forms, is_typed=bool(given))
        natural = _natural_type(forms)
        if natural.dtype == "float32" and not given:
            given = self._floats.dtype(name, in_lists=natural.depth > 0)
        return natural if given in (None, natural.dtype) else ColumnType(str(given), natural.depth)

    def _refuse_conflict(self, name: str, forms: Forms, is_typed: bool) -> None:
        is_typed = is_typed or any(kind == "beyond int64" for kind, _ in forms)
        for position, later in enumerate(forms):
            for earlier in forms[:position]:
                shallow = min(earlier, later, key=lambda form: form[1])
                if earlier[1] != later[1] and shallow[0] != "empty":
                    remedy = f"leave it out with --drop {name}"
                elif not is_typed and not _KINDS[earlier[0]][1] & _KINDS[later[0]][1]:
                    remedy = f"use --type {name}=string, or name a mark for no value with --null"
                else:
                    continue
                place, example = self._sightings[(name, *later)]
                raise ValueError(
                    f"{place}: key {name!r} holds {_described(*later)} ({example}), "
                    f"but {_described(*earlier)} on an earlier line; {remedy}"
                )


@functools.cache
def is_ready(forms: Forms, dtype: str) -> bool:
    """Tell whether the writer takes a key's values just as they are parsed, but for `[]`."""
    return {kind for kind, _ in forms} <= _READY_KINDS[dtype] and ("empty", 2) not in forms


def is_base64(value: dict[str, Any]) -> bool:
    """`convert` writes "b64", as TensorFlow Serving does, and `head --json` writes "base64"."""
    return len(value) == 1 and type(value.get("b64", value.get("base64"))) is str


@functools.cache
def _extended(forms: Forms, kind: str, depth: int) -> Forms:
    return (*forms, (kind, depth))


@functools.cache
def _natural_type(forms: Forms) -> ColumnType:
    kinds = {kind for kind, _ in forms}
    possible = _KINDS["empty"][1].intersection(*(_KINDS[kind][1] for kind in kinds))
    is_text = "string" in possible or "beyond int64" in kinds
    dtype = "string" if is_text else "float32" if possible == {"float32"} else "int64"
    return ColumnType(dtype, max((depth for _, depth in forms), default=0))


def _described(kind: str, depth: int) -> str:
    return _KINDS[kind][0] + " in a list" * depth


def _kind(name: str, value: Any) -> str:
    if type(value) is int:
        return "integer" if fits_int64(value) else "beyond int64"
    if type(value) is str:
        return "quoted not finite" if _QUOTED_NOT_FINITE.fullmatch(value) else "text"
    if isinstance(value, Float | bool):
        return "float" if type(value) is Float else "boolean"
    if type(value) is dict and is_base64(value):
        return "bytes"
    what = "a list of objects" if type(value) is dict else "three levels of lists"
    raise ValueError(
        f"column {name!r}: a record cannot hold {what}; leave it out with --drop {name}"
    )
