"""Text for people and for scripts. Nothing from a file reaches a terminal unescaped."""

from __future__ import annotations

import sys
import unicodedata
from collections.abc import Iterable, Sequence

from tfrio._cli.json_encoder import REPORT_JSON
from tfrio._storage import redacted
from tfrio._survey import printable

_WIDEST_PADDING = 48


def say(line: str = "") -> None:
    print(printable(line))


def warn(message: str) -> None:
    print(f"tfrio: {printable(redacted(message))}", file=sys.stderr)


def say_json(value: object) -> None:
    print(REPORT_JSON.encode(value))


def say_table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    """Print rows in aligned columns. One very long cell does not widen the other rows."""
    cells = [tuple(map(printable, row)) for row in rows]
    widths = [min(max(map(_width, column)), _WIDEST_PADDING) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (to - _width(cell)) for cell, to in zip(row, widths, strict=True))
        print(indent + "  ".join(padded).rstrip())


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return len(text) + sum(unicodedata.east_asian_width(char) in "WF" for char in text)
