"""The errors that bad data raises, and the report of damage that was skipped."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from tfrio import _core

_KEYS_SHOWN = 12


class Error(Exception):
    """The base of the errors that bad data raises."""

    __module__ = "tfrio"


# Both classes can be built from a message alone, which is how PyTorch re-raises them from workers.


class DataLossError(Error, OSError):
    """A bad checksum, a cut file, another format, a record over the limit, or a stale index.

    Args:
        message: What is wrong, and where.
        path: The file.
        record: The record's number, counted from 0 within the file.
        offset: Where the record's header starts, counted after decompression.
    """

    __module__ = "tfrio"

    def __init__(
        self,
        message: str,
        *,
        path: str | None = None,
        record: int | None = None,
        offset: int | None = None,
    ) -> None:
        super().__init__(message)
        self.path = path
        self.record = record
        self.offset = offset


class ParseError(Error, ValueError):
    """A sound record that is malformed or does not fit the schema.

    Args:
        message: What is wrong, and where.
        path: The file, if there is one.
        record: The record's number, counted from 0 within the file or else within the batch.
        feature: The name of the feature at fault, if one is.
    """

    __module__ = "tfrio"

    def __init__(
        self,
        message: str,
        *,
        path: str | None = None,
        record: int | None = None,
        feature: str | None = None,
    ) -> None:
        super().__init__(message)
        self.path = path
        self.record = record
        self.feature = feature


class ImageError(ParseError):
    """An image that cannot be decoded. Unlike other parse errors, it is damage to `on_damage`."""


class Damage(NamedTuple):
    """The bytes of `path` from `start` up to `end` that a reader skipped, and the `reason`.

    Bytes are counted after decompression.
    """

    path: str
    start: int
    end: int
    reason: str


DamageHandler: TypeAlias = Callable[[Damage], object]


class StreamError(Exception):
    """A stream's bytes are damaged from here on. The core adds where, and reports it as damage."""


class RowError(Exception):
    """A row of decoded columns is at fault. The core adds where, and raises a `kind`."""

    def __init__(
        self, row: int, feature: str, reason: str, kind: type[ParseError] = ParseError
    ) -> None:
        super().__init__(row, feature, reason, kind)


def data_loss_error(reason: str, path: str, record: int, offset: int) -> DataLossError:
    message = f"{path}: record {record} at byte {offset}: {reason}"
    return DataLossError(message, path=path, record=record, offset=offset)


def parse_error(
    reason: str,
    path: str | None = None,
    record: int | None = None,
    feature: str | None = None,
    keys_present: Sequence[str] | None = None,
    kind: type[ParseError] = ParseError,
) -> ParseError:
    parts = [
        path,
        None if record is None else f"record {record}",
        None if feature is None else f"feature {feature!r}",
        reason,
    ]
    message = ": ".join(part for part in parts if part is not None)
    if keys_present is not None:
        message += f"; {_nearest_keys(feature or '', keys_present)}"
    return kind(message, path=path, record=record, feature=feature)


def add_origin(error: Exception, origin: str) -> None:
    """Keep the error's class, and put `origin` in its message if that is plain text."""
    if error.args == (str(error),):
        error.args = (f"{error} ({origin})",)
    if origin not in str(error):
        # This is `add_note`, which Python 3.10 lacks.
        vars(error).setdefault("__notes__", []).append(origin)


def _nearest_keys(wanted: str, keys: Sequence[str]) -> str:
    from difflib import SequenceMatcher

    if not keys:
        return "the record has no keys"
    # Keys are cut short because the comparison is quadratic and a key can be any size.
    short = sorted({key[:200] for key in keys})
    short.sort(key=lambda key: -SequenceMatcher(None, wanted, key).ratio())
    shown = ", ".join(map(repr, short[:_KEYS_SHOWN]))
    if len(short) > _KEYS_SHOWN:
        return f"the nearest of its {len(short)} keys are {shown}"
    return f"the keys present are {shown}"


_core.set_error_hooks(parse_error, data_loss_error, Damage, StreamError, RowError)
