"""Decoding records that have been read already, with errors and damage that say where they lie."""

from __future__ import annotations

from typing import Any

from tfrio import _core
from tfrio._errors import Damage, ImageError, ParseError, parse_error
from tfrio._index import FRAMING_SIZE


def image_damage(error: ImageError, payload: bytes, path: str, record: int, offset: int) -> Damage:
    """Describe a record as lost to `error`, which may or may not name it."""
    reason = str(located(error, None, record))
    return Damage(path, offset, offset + FRAMING_SIZE + len(payload), reason)


def decode(schema: _core.Schema | None, payload: bytes, path: str, record: int) -> Any:
    """Decode one record by a schema for single ones, or else as `decode_example` does."""
    try:
        return _core.decode_example(payload) if schema is None else schema.parse_one(payload)
    except ParseError as error:
        raise located(error, path, record) from None


def located(
    error: ValueError, path: str | None, record: int, feature: str | None = None
) -> ParseError:
    """Return an error about a record in memory as one about a file's."""
    if not isinstance(error, ParseError):
        return parse_error(str(error), path, record, feature)
    reason = str(error).removeprefix(f"{error.path}: ").removeprefix(f"record {error.record}: ")
    # The reason already names the error's own feature.
    added = feature if error.feature is None else None
    result = parse_error(reason, path, record, added, kind=type(error))
    result.feature = added or error.feature
    return result
