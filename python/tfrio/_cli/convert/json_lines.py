"""Reads JSON Lines files, and writes their objects.

It works a line at a time, so a record costs nothing for the keys that it lacks.
"""

from __future__ import annotations

import base64
import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np

from tfrio._cli.convert.cells import FLOAT32_OVERFLOW, parse_numbers
from tfrio._cli.convert.destination import Writer
from tfrio._cli.convert.floats import EXACT_BITS
from tfrio._cli.convert.json_types import Float, KeySurvey, is_base64, is_ready
from tfrio._cli.convert.options import ColumnType, Options
from tfrio._cli.convert.text import lines_of
from tfrio._cli.json_encoder import TABLE_JSON
from tfrio._compression import Progress
from tfrio._storage import File
from tfrio._survey import Partitions

# A writer rounds any smaller float without being asked.
_SMALL = 2.0**EXACT_BITS


class JsonLinesTable:
    def __init__(self, files: Sequence[File], partitions: Partitions, options: Options) -> None:
        self._files, self._partitions, self._options = files, partitions, options
        self._dropped: set[str] = set()
        self._types: dict[str, ColumnType] = {}
        # The keys whose values the writer does not take just as they are parsed.
        self._converted: set[str] = set()

    def survey(self, advance: Progress) -> dict[str, ColumnType]:
        keys = KeySurvey(self._options)
        self._for_each_object(keys.add, _CHECKING_DECODER, advance)
        self._options.check_columns([*keys.forms, *self._dropped])
        self._types = keys.types()
        self._converted = {
            name
            for name, forms in keys.forms.items()
            if not is_ready(forms, self._types[name].dtype)
        }
        return self._types

    def write(self, writer: Writer, advance: Progress) -> None:
        types, converted = self._types, self._converted
        feature_lists = {name for name, type in types.items() if type.depth == 2}

        def write(fields: dict[str, Any], *_: object) -> None:
            if not types:
                raise ValueError("the input has rows, but no columns to convert")
            for name, value in fields.items():
                if value is None or (name not in converted and value != []):
                    continue
                dtype, depth = types[name]
                if type(value) is Float and dtype == "float32" and abs(x := float(value)) < _SMALL:
                    fields[name] = x
                else:
                    fields[name] = _feature(name, value, dtype, depth)
            if feature_lists:
                steps = {name: fields.pop(name) for name in list(fields) if name in feature_lists}
                writer.write_sequence_example(fields, steps)
            else:
                writer.write_example(fields)

        self._for_each_object(write, _DECODER, advance)

    def _for_each_object(
        self,
        take: Callable[[dict[str, Any], File, int], None],
        decoder: json.JSONDecoder,
        advance: Progress,
    ) -> None:
        has_options = self._options.drop or self._options.null
        for file in self._files:
            folders = self._partitions.values_of(file)
            for number, line in enumerate(
                map(str.strip, lines_of(file, self._options, advance)), 1
            ):
                if not line:
                    continue
                try:
                    fields = _load(line, decoder)
                    if folders:
                        fields = folders | fields
                    if has_options or line.rfind("{") > 0:
                        fields = self._flatten(fields, "", {})
                    take(fields, file, number)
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
            elif type(value) is dict and (prefix or not is_base64(value)):
                self._flatten(value, f"{name}.", fields)
            elif name in fields:
                raise ValueError(f"two keys become the column {name!r}")
            else:
                is_marked = marks and type(value) is str and value.strip() in marks
                fields[name] = None if is_marked else value
        return fields


def _feature(name: str, value: Any, dtype: str, depth: int) -> Any:
    """Return `value` as the writer takes it."""
    if depth == 2:
        return [_feature(name, step, dtype, 1) for step in value]
    if not (items := value if depth else [value]):
        return np.empty(0, object if dtype == "string" else dtype)
    try:
        if dtype == "string":
            return list(map(_as_string, items))
        if dtype == "float32" and (plain := _plain_floats(items)):
            return np.array(plain, np.float32)
        numbers = parse_numbers([x.decode() if type(x) is Float else str(x) for x in items], dtype)
        if depth and None in numbers:
            raise ValueError("a record cannot hold a missing value in a list")
    except ValueError as error:
        raise ValueError(f"key {name!r}: {error}") from None
    return None if numbers[0] is None else np.array(numbers, dtype)


def _plain_floats(items: list[Any]) -> list[float] | None:
    """Convert numbers at once, unless one needs a closer look."""
    if not set(map(type, items)) <= {Float, int}:
        return None
    with suppress(OverflowError):
        numbers = list(map(float, items))
        # A NaN or an infinity makes the sum one too.
        if sum(map(abs, numbers)) < FLOAT32_OVERFLOW:
            return numbers
    return None


def _as_string(value: Any) -> str | bytes:
    if isinstance(value, dict):
        [encoded] = value.values()
        return base64.b64decode(encoded, validate=True)
    return value if isinstance(value, str | Float) else TABLE_JSON.encode(value)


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
    """Take a line with no spaces around it."""
    if line[0] == "[":
        raise ValueError("this is a JSON array, not one object a line; jq -c '.[]' converts it")
    try:
        record, end = decoder.raw_decode(line)
        if end < len(line):
            raise json.JSONDecodeError("Extra data", line, end)
    except json.JSONDecodeError as error:
        text = line[max(error.pos - 20, 0) : error.pos + 20]
        raise ValueError(
            f"not one JSON object: {error.msg} (character {error.pos + 1}, in {text!r})"
        ) from None
    if line[0] != "{":
        raise ValueError(f"expected a JSON object, found {line[:40]}")
    return cast("dict[str, Any]", record)
