"""Reads JSON Lines files as typed columns.

pyarrow parses each block. A block that it refuses, or would misread, goes through the `json`
module line by line, which either mends it or names the line at fault.
"""

from __future__ import annotations

import base64
import functools
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tfrio._convert.cells import POINTS, Kind, Tally
from tfrio._convert.columns import (
    about_column,
    apply_settings,
    flat_columns,
    is_text,
    map_values,
    nest,
    table_of,
    unnest,
    widen,
)
from tfrio._convert.settings import Advance, Settings, Warn
from tfrio._convert.text import Block, read_blocks
from tfrio._files.paths import File

# Bytes that are not text are written as {"b64": "..."}, as TensorFlow Serving has them.
BASE64_KEY = "b64"
_BASE64_TYPE = pa.struct({BASE64_KEY: pa.string()})


class _Number(str):
    """A number as the file spells it."""


class JsonLinesReader:
    def __init__(self, files: Sequence[File], settings: Settings, warn: Warn) -> None:
        self._warn = warn
        self._files = files
        self._settings = settings
        self._seen: dict[str, None] = {}
        self._floats: set[str] = set()
        self._beyond_int64: set[str] = set()

    def survey(self, advance: Advance) -> pa.Schema:
        types: dict[str, pa.DataType] = {}
        texts: defaultdict[str, Tally] = defaultdict(lambda: Tally(thousands=None))
        for file, block, table in self._read(advance):
            for name, type in zip(table.column_names, table.schema.types, strict=True):
                if is_text(type):
                    texts[name].add(table[name].combine_chunks())
                earlier = types.get(name, type)
                if name in self._beyond_int64:
                    earlier = _as_text(earlier)
                types[name] = widen(earlier, type)
                if types[name] is None:
                    self._mend(file, block, {name: _json_kind(earlier)})
                    problem = _changed_kind(name, _json_kind(earlier), _json_kind(type))
                    raise ValueError(f"{file.name}: after line {block.line}: {problem}")
        self._settings.check_columns(self._seen)
        self._report_quoted_numbers(texts)
        return pa.schema(types)

    def tables(self, advance: Advance) -> Iterator[pa.Table]:
        return (table for _, _, table in self._read(advance))

    def _report_quoted_numbers(self, texts: dict[str, Tally]) -> None:
        numbers = {Kind.INTEGER, *POINTS}
        for name, tally in texts.items():
            is_meant = name in self._settings.types or name in self._beyond_int64
            if tally.kinds and tally.kinds <= numbers and not is_meant:
                dtype = "float32" if tally.kinds & POINTS else "int64"
                self._warn(
                    f"key {name!r} holds numbers in quotes ({tally.example(numbers)!r}), which are "
                    f"kept as text; --type {name}={dtype} makes them numbers"
                )

    def _read(self, advance: Advance) -> Iterator[tuple[File, Block, pa.Table]]:
        for file in self._files:
            for block in read_blocks(file, self._settings.encoding, advance):
                if not block.data.isspace():
                    yield file, block, self._table(file, block)

    def _table(self, file: File, block: Block) -> pa.Table:
        try:
            objects = _parse(block.data)
            columns = _columns(objects)
            sound = not any(self._is_misread(name, column) for name, column in columns.items())
        except ValueError:
            sound = False
        if not sound:
            records = self._mend(file, block, {})
            try:
                objects = pa.array(records)
                columns = _columns(objects)
            except (ValueError, pa.ArrowException) as error:
                raise ValueError(f"{file.name}: at or after line {block.line}: {error}") from None

        converted = {}
        for name, column in columns.items():
            if not self._is_dropped(name):
                with about_column(name, file.name):
                    converted[name] = apply_settings(name, column, self._settings)
        return table_of(converted, len(objects))

    def _is_dropped(self, name: str) -> bool:
        """Tell whether --drop names the key or an object around it."""
        parts = name.split(".")
        paths = [".".join(parts[: i + 1]) for i in range(len(parts))]
        dropped = [path for path in paths if path in self._settings.drop]
        self._seen.update(dict.fromkeys(dropped or [name]))
        return bool(dropped)

    def _is_misread(self, name: str, column: pa.Array) -> bool:
        """Tell whether numbers have lost digits, or a spelling, that must be kept."""
        while unnest(column.type)[0]:
            column = column.flatten()
        if is_text(column.type):
            # What is left without the marks for "no value" may be of any type.
            marks = pa.array(list(self._settings.null), column.type)
            return bool(pc.any(pc.is_in(column, marks)).as_py())
        if name in self._beyond_int64:
            return True
        if not pa.types.is_floating(column.type):
            return False
        wanted = self._settings.types.get(name)
        huge = pc.and_(pc.greater_equal(pc.abs(column), 2.0**63), pc.is_finite(column))
        return wanted in ("string", "int64") or bool(pc.any(huge).as_py())

    def _mend(self, file: File, block: Block, kinds: dict[str, str]) -> list[dict[str, Any]]:
        """Return a block's objects with one type for each key. `kinds` has those known so far."""
        records = {}
        for number, line in enumerate(block.data.splitlines(), block.line):
            if line.strip():
                with _about_line(file, number):
                    records[number] = _load(line)
                    self._note_numbers("", records[number])
        for number, record in records.items():
            with _about_line(file, number):
                records[number] = self._mend_value("", record, kinds)
        return list(records.values())

    def _note_numbers(self, name: str, value: Any) -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                self._note_numbers(_join(name, key), item)
        elif isinstance(value, list):
            for item in value:
                self._note_numbers(name, item)
        elif isinstance(value, _Number) and name not in self._settings.types:
            if not value.lstrip("-").isdigit():
                self._floats.add(name)
            elif len(value) > 20 or not -(2**63) <= int(value) < 2**63:
                self._beyond_int64.add(name)

    def _mend_value(self, name: str, value: Any, kinds: dict[str, str], depth: int = 0) -> Any:
        if value is None or name in self._settings.drop:
            return None
        if isinstance(value, list):
            return [self._mend_value(name, item, kinds, depth + 1) for item in value]
        if isinstance(value, str) and value.strip() in self._settings.null:
            return None

        if isinstance(value, dict):
            kind = "an object"
            value = {k: self._mend_value(_join(name, k), v, kinds) for k, v in value.items()}
        elif name in self._settings.types or name in self._beyond_int64:
            kind, value = "text", str(value) if isinstance(value, str) else json.dumps(value)
        elif isinstance(value, _Number):
            kind, value = "a number", _float(name, value) if name in self._floats else int(value)
        else:
            kind = "text" if isinstance(value, str) else "true or false"
        kind += " in a list" * depth
        if kinds.setdefault(name, kind) != kind:
            raise ValueError(_changed_kind(name, kinds[name], f"{kind} ({value!r:.40})"))
        return value


@contextmanager
def _about_line(file: File, number: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{file.name}: line {number}: {error}") from None


def _join(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key


def _float(name: str, spelling: str) -> float:
    number = float(spelling)
    if math.isinf(number) and spelling[-1].isdigit():
        raise ValueError(f"key {name!r}: {spelling} is beyond the range of float32")
    return number


def _changed_kind(name: str, earlier: str, found: str) -> str:
    message = f"key {name!r} holds {found}, but {earlier} on an earlier line; "
    if "object" in earlier + found or earlier.count(" in a list") != found.count(" in a list"):
        return message + f"leave it out with --drop {name}"
    return message + f"choose with --type {name}=string, or name a mark for no value with --null"


def _json_kind(type: pa.DataType) -> str:
    depth, value = unnest(type)
    if is_text(value):
        kind = "text"
    elif pa.types.is_boolean(value):
        kind = "true or false"
    else:
        kind = "a number" if pa.types.is_primitive(value) else "an object"
    return kind + " in a list" * depth


def _as_text(type: pa.DataType) -> pa.DataType:
    return nest(unnest(type)[0], pa.large_string())


def _load(line: bytes) -> dict[str, Any]:
    if line.lstrip().startswith(b"["):
        raise ValueError("this is a JSON array, not one object a line; jq -c '.[]' converts it")
    try:
        record = json.loads(
            line.decode(),
            object_pairs_hook=_without_repeats,
            parse_int=_Number,
            parse_float=_Number,
            parse_constant=_Number,
        )
    except json.JSONDecodeError as error:
        text = line.decode()[max(error.pos - 20, 0) : error.pos + 20]
        raise ValueError(
            f"not one JSON object: {error.msg} (character {error.pos + 1}, in {text!r})"
        ) from None
    if not isinstance(record, dict):
        raise ValueError(f"expected a JSON object, found {line.decode().strip()[:40]}")
    return record


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = {}
    for key, value in pairs:
        if key in record:
            raise ValueError(f"key {key!r} appears twice")
        record[key] = value
    return record


def _parse(data: bytes) -> pa.StructArray:
    if not data.lstrip().startswith(b"{"):
        raise ValueError("expected a JSON object")
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    table = pyarrow.json.read_json(pa.BufferReader(data), options)
    inferred = pa.struct(table.schema)
    if (literal := _without_timestamps(inferred)) != inferred:
        explicit = pyarrow.json.ParseOptions(explicit_schema=pa.schema(literal))
        table = pyarrow.json.read_json(pa.BufferReader(data), options, explicit)
    table.validate(full=True)
    if not table.num_columns:
        raise ValueError("expected a key")
    # Older versions of pyarrow take a line that says `null` for an object with no keys.
    if pc.any(functools.reduce(pc.and_, map(pc.is_null, table.columns))).as_py():
        raise ValueError("expected a value")
    return table.to_struct_array().combine_chunks()


def _columns(objects: pa.StructArray) -> dict[str, pa.Array]:
    """Return a column for each key, with the keys of nested objects as `outer.inner`."""
    columns = {}
    for field, top_column in zip(objects.type, objects.flatten(), strict=True):
        for name, column in flat_columns(field.name, _decode_base64(top_column)):
            if name in columns:
                raise ValueError(f"two keys become the column {name!r}")
            columns[name] = column
    return columns


def _without_timestamps(type: pa.DataType) -> pa.DataType:
    """pyarrow takes text that looks like a date for one, which would change its spelling."""
    if pa.types.is_struct(type):
        return pa.struct({field.name: _without_timestamps(field.type) for field in type})
    if pa.types.is_list(type):
        return pa.list_(_without_timestamps(type.value_type))
    return pa.string() if pa.types.is_timestamp(type) else type


def _decode_base64(column: pa.Array) -> pa.Array:
    def decode(objects: pa.Array) -> pa.Array:
        texts = objects.flatten()[0].to_pylist()
        values = [text and base64.b64decode(text, validate=True) for text in texts]
        return pa.array(values, pa.large_binary())

    return map_values(column, decode) if unnest(column.type)[1] == _BASE64_TYPE else column
