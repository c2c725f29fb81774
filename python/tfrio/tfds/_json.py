"""Metadata files, which anyone may have written: their limits, and their fields by type."""

from __future__ import annotations

import functools
import json
import re
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from tfrio._errors import parse_error
from tfrio._storage import NamedFile

MOST_BYTES = 16 << 20

T = TypeVar("T", str, bool, list[Any], dict[str, Any])

_JSON_NAMES = {str: "a string", bool: "true or false", list: "a list", dict: "an object"}


@contextmanager
def reading(file: NamedFile) -> Iterator[bytes]:
    """Give a file's content. A ValueError within becomes a ParseError that names the file."""
    content = file.read_range(0, MOST_BYTES + 1)
    try:
        if len(content) > MOST_BYTES:
            raise ValueError(f"it is over the limit of {MOST_BYTES >> 20} MiB for metadata")
        yield content
    except ValueError as error:
        raise parse_error(str(error), str(file)) from None


def parse_object(text: str | bytes) -> dict[str, Any]:
    try:
        return typed(json.loads(text), dict, "the top level")
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON: {error}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def typed(value: Any, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise ValueError(f"{what} must be {_JSON_NAMES[kind]}, not {reprlib.repr(value)}")
    return value


def lookup(message: dict[str, Any], name: str) -> Any:
    """Return a field or None. Protobuf's JSON may spell `shardLengths` as `shard_lengths`."""
    return message.get(name, message.get(_snake_case(name)))


@functools.cache
def _snake_case(name: str) -> str:
    return re.sub("([A-Z])", r"_\1", name).lower()


def field(message: dict[str, Any], name: str, kind: type[T]) -> T:
    """Return a field, or the empty value of its type, which protobuf's JSON leaves out."""
    value = lookup(message, name)
    return kind() if value is None else typed(value, kind, name)


def integer(value: Any, what: str, least: int = 0) -> int:
    """Return a whole number, which protobuf's JSON writes as a string."""
    if not re.fullmatch(r"-?[0-9]{1,15}", str(value)) or int(value) < least:
        raise ValueError(f"{what} must be from {least} to 10**15, not {reprlib.repr(value)}")
    return int(value)
