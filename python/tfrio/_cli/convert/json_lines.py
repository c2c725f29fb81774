"""Chooses a type for each key of JSON Lines files, and writes their objects.

It works a line at a time, so a record costs nothing for the keys that it lacks.
"""

from __future__ import annotations

import array
import base64
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tfrio._cli.convert.cells import FLOAT32_OVERFLOW, POINTS, fits_int64, kind_of, parse_numbers
from tfrio._cli.convert.floats import FloatWatch
from tfrio._cli.convert.options import ColumnType, Options
from tfrio._cli.convert.text import Advance, read_lines
from tfrio._cli.text import warn
from tfrio._storage import File

_FLOATS_AT_ONCE = 1024
# `head --json` writes these as strings.
_QUOTED_NOT_FINITE = re.compile(r"-?Infinity|NaN(\(0x[0-9a-f]+\))?")
_QUOTED_NUMBERS = ("quoted integer", "quoted float")
# What each kind of value is called, and what it can be stored as.
_KINDS = {
    "integer": ("a number", {"int64", "float32"}),
    "float": ("a number", {"float32"}),
    "beyond int64": ("a number", {"string"}),
    "boolean": ("true or false", {"boolean"}),
    "text": ("text", {"string"}),
    "blank": ("text", {"string"}),
    "quoted integer": ("text", {"string"}),
    "quoted float": ("text", {"string"}),
    "quoted not finite": ("text", {"string", "float32"}),
    "bytes": ("text", {"string"}),
    "empty": ("nothing", {"string", "boolean", "int64", "float32"}),
}
_READY_KINDS = {
    "int64": {"integer", "boolean", "empty"},
    "float32": set(),
    "string": {"text", "blank", "quoted not finite", *_QUOTED_NUMBERS, "empty"},
}
# A number with a fraction or an exponent, as the file spells it. No other JSON value is bytes,
# and a class of its own would keep the garbage collector busy.
_Float = bytes


class _Sighting(NamedTuple):
    """The first value of a key that is of one kind, at one depth in lists."""

    kind: str
    depth: int
    place: str
    example: str

    def __str__(self) -> str:
        return _KINDS[self.kind][0] + " in a list" * self.depth


class JsonLinesTable:
    def __init__(self, files: Sequence[File], options: Options) -> None:
        self._files, self._options = files, options
        self._place = files[0], 0
        self._dropped: set[str] = set()
        self._seen: defaultdict[str, dict[tuple[str, int], _Sighting]] = defaultdict(dict)
        # For each type of value, the keys about which one more such value can tell nothing new.
        self._settled: defaultdict[type, set[str]] = defaultdict(set)
        self._types: dict[str, ColumnType] = {}

    def survey(self, advance: Advance) -> dict[str, ColumnType]:
        def note(fields: dict[str, Any]) -> None:
            for name, value in fields.items():
                if name not in settled[type(value)] or (
                    type(value) is int and value.bit_length() > 63
                ):
                    self._note(name, value, 0)

        settled = self._settled
        self._for_each_object(note, _CHECKING_DECODER, advance)
        self._options.check_columns({*self._seen, *self._dropped})
        self._types = {name: self._choose_type(name) for name in self._seen}
        return self._types

    def write(self, advance: Advance, floats: FloatWatch) -> int:
        has_steps = any(depth == 2 for _, depth in self._types.values())
        # The keys whose values the writer takes just as they are parsed, but for an empty list.
        ready = {
            name
            for name, (dtype, _) in self._types.items()
            if {kind for kind, _ in self._seen[name]} <= _READY_KINDS[dtype]
            and ("empty", 2) not in self._seen[name]
        }
        # The floats of each key that `floats` is yet to see.
        unwatched = {
            name: array.array("d") for name, (dtype, _) in self._types.items() if dtype == "float32"
        }

        def write(fields: dict[str, Any]) -> None:
            if not self._types:
                raise ValueError("the input has rows, but no columns to convert")
            for name, value in fields.items():
                if value is None or (name in ready and value != []):
                    continue
                if name not in unwatched:
                    fields[name] = _feature(name, value, *self._types[name])
                    continue
                waiting = unwatched[name]
                if type(value) is _Float and abs(number := float(value)) < FLOAT32_OVERFLOW:
                    fields[name] = number
                    waiting.append(number)
                else:
                    fields[name] = _feature(name, value, *self._types[name], waiting)
                if len(waiting) > _FLOATS_AT_ONCE:
                    floats.add(name, waiting)
                    del waiting[:]
            if has_steps:
                steps = {n: fields.pop(n) for n in list(fields) if self._types[n].depth == 2}
                writer.write_sequence_example(fields, steps)
            else:
                writer.write_example(fields)

        with self._options.open_writer() as writer:
            self._for_each_object(write, _DECODER, advance)
            for name, values in unwatched.items():
                floats.add(name, values)
        return writer.records_written

    def _for_each_object(
        self, take: Callable[[dict[str, Any]], None], decoder: json.JSONDecoder, advance: Advance
    ) -> None:
        has_options = self._options.drop or self._options.null
        for file in self._files:
            for number, line in enumerate(read_lines(file, self._options.encoding, advance), 1):
                if line.isspace() or not line:
                    continue
                self._place = file, number
                try:
                    fields = _load(line, decoder)
                    if has_options or "{" in line[1:]:
                        fields = self._flatten(fields, "", {})
                    take(fields)
                except ValueError as error:
                    raise ValueError(f"{file}: line {number}: {error}") from None
                except RecursionError:
                    problem = "it is nested beyond Python's recursion limit"
                    raise ValueError(f"{file}: line {number}: {problem}") from None

    def _flatten(self, record: dict[str, Any], prefix: str, fields: dict[str, Any]) -> Any:
        """Add a record's values to `fields`, with those of nested objects as `outer.inner`."""
        drop, marks = self._options.drop, self._options.null
        for key, value in record.items():
            name = prefix + key
            if name in drop:
                self._dropped.add(name)
            elif type(value) is dict and (prefix or not _is_base64(value)):
                self._flatten(value, f"{name}.", fields)
            elif name in fields:
                raise ValueError(f"two keys become the column {name!r}")
            else:
                is_marked = marks and type(value) is str and value.strip() in marks
                fields[name] = None if is_marked else value
        return fields

    def _note(self, name: str, value: Any, depth: int) -> None:
        seen = self._seen[name]
        if type(value) is list and depth < 2:
            depth += 1
            types = set(map(type, value))
            # Numbers come in long lists, where a few can stand for all.
            if types == {int} or types == {_Float}:
                value = [min(value), max(value)] if int in types else value[:1]
            for item in value:
                if item is None or (type(item) is str and item.strip() in self._options.null):
                    raise ValueError(f"column {name!r}: a record cannot hold a null in a list")
                self._note(name, item, depth)
            if value:
                return
            kind = "empty"
        elif value is None or (type(value) is str and ("text", depth) in seen):
            kind = None
        else:
            kind = _kind(name, value)
        if not depth and kind in (None, "integer", "float", "boolean"):
            self._settled[type(value)].add(name)
        if kind and (kind, depth) not in seen:
            place = "{}: line {}".format(*self._place)
            example = value.decode() if type(value) is _Float else repr(value)
            seen[kind, depth] = _Sighting(kind, depth, place, example[:40])

    def _choose_type(self, name: str) -> ColumnType:
        sightings = list(self._seen[name].values())
        kinds = {sighting.kind for sighting in sightings}
        given = self._options.types.get(name) or ("string" if "beyond int64" in kinds else None)
        for position, later in enumerate(sightings):
            for earlier in sightings[:position]:
                shallow = min(earlier, later, key=lambda sighting: sighting.depth)
                if earlier.depth != later.depth and shallow.kind != "empty":
                    remedy = f"leave it out with --drop {name}"
                elif not given and not _KINDS[earlier.kind][1] & _KINDS[later.kind][1]:
                    remedy = f"use --type {name}=string, or name a mark for no value with --null"
                else:
                    continue
                raise ValueError(
                    f"{later.place}: key {name!r} holds {later} ({later.example}), "
                    f"but {earlier} on an earlier line ({earlier.example}); {remedy}"
                )
        quoted = [sighting for sighting in sightings if sighting.kind in _QUOTED_NUMBERS]
        if quoted and not given and kinds <= {"blank", *_QUOTED_NUMBERS}:
            dtype = "float32" if "quoted float" in kinds else "int64"
            warn(
                f"key {name!r} holds numbers in quotes ({quoted[0].example}), which are kept "
                f"as text; --type {name}={dtype} makes them numbers"
            )
        possible = _KINDS["empty"][1].intersection(*(_KINDS[kind][1] for kind in kinds))
        dtype = "string" if "string" in possible else "int64"
        dtype = given or ("float32" if possible == {"float32"} else dtype)
        return ColumnType(dtype, max((sighting.depth for sighting in sightings), default=0))


def _feature(
    name: str, value: Any, dtype: str, depth: int, numbers: array.array[float] | None = None
) -> Any:
    """Return `value` as the writer takes it, and add what it holds to `numbers`."""
    if depth == 2:
        return [_feature(name, step, dtype, 1, numbers) for step in value]
    if not (items := value if depth else [value]):
        return np.empty(0, object if dtype == "string" else dtype)
    try:
        if dtype == "string":
            items = list(map(_as_string, items))
        elif dtype == "float32" and (plain := _plain_floats(items)):
            items = plain
        else:
            items = parse_numbers(
                [x.decode() if type(x) is _Float else str(x) for x in items], dtype
            )
    except ValueError as error:
        raise ValueError(f"key {name!r}: {error}") from None
    if numbers is not None:
        numbers.extend(filter(None, items))  # Neither zero nor no value can lose a digit.
    return items if depth else items[0]


def _plain_floats(items: list[Any]) -> list[float] | None:
    """Convert numbers at once, unless one needs a closer look."""
    if not set(map(type, items)) <= {_Float, int}:
        return None
    with suppress(OverflowError):
        numbers = list(map(float, items))
        # A NaN or an infinity makes the sum one too.
        if sum(map(abs, numbers)) < FLOAT32_OVERFLOW:
            return numbers
    return None


def _kind(name: str, value: Any) -> str:
    if type(value) is int:
        return "integer" if fits_int64(value) else "beyond int64"
    if type(value) is str:
        if (kind := kind_of(value)) == "integer" or kind in POINTS:
            return "quoted integer" if kind == "integer" else "quoted float"
        if _QUOTED_NOT_FINITE.fullmatch(value):
            return "quoted not finite"
        return "text" if value else "blank"
    if isinstance(value, _Float | bool):
        return "float" if type(value) is _Float else "boolean"
    if type(value) is dict and _is_base64(value):
        return "bytes"
    what = "a list of objects" if type(value) is dict else "three levels of lists"
    raise ValueError(
        f"column {name!r}: a record cannot hold {what}; leave it out with --drop {name}"
    )


def _is_base64(value: dict[str, Any]) -> bool:
    """`convert` writes "b64", as TensorFlow Serving does, and `head --json` writes "base64"."""
    return len(value) == 1 and type(value.get("b64", value.get("base64"))) is str


def _as_string(value: Any) -> str | bytes:
    if isinstance(value, dict):
        [encoded] = value.values()
        return base64.b64decode(encoded, validate=True)
    return value if isinstance(value, str | _Float) else json.dumps(value)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"key {key!r} appears twice")
    return record


_DECODER = json.JSONDecoder(parse_float=str.encode, parse_constant=str.encode)
_CHECKING_DECODER = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_float=str.encode, parse_constant=str.encode
)


def _load(line: str, decoder: json.JSONDecoder) -> dict[str, Any]:
    if (start := line.lstrip()[0]) == "[":
        raise ValueError("this is a JSON array, not one object a line; jq -c '.[]' converts it")
    try:
        record: dict[str, Any] = decoder.decode(line)
    except json.JSONDecodeError as error:
        text = line[max(error.pos - 20, 0) : error.pos + 20]
        raise ValueError(
            f"not one JSON object: {error.msg} (character {error.pos + 1}, in {text!r})"
        ) from None
    if start != "{":
        raise ValueError(f"expected a JSON object, found {line.strip()[:40]}")
    return record
