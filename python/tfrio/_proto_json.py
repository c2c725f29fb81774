"""Fields of protobuf's JSON, which anyone may have written. A wrong one is a ValueError."""

from __future__ import annotations

import functools
import json
import re
import reprlib
from typing import Any, TypeVar

T = TypeVar("T", str, bool, list[Any], dict[str, Any])

_JSON_NAMES = {str: "a string", bool: "true or false", list: "a list", dict: "an object"}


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
