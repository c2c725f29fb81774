"""Text for people and for scripts. Nothing from a file reaches a terminal unescaped."""

from __future__ import annotations

import json
import sys
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import numpy.typing as npt

from tfrio._survey import printable

_WIDEST_PADDING = 48


def say(line: str = "") -> None:
    print(printable(line))


def warn(message: str) -> None:
    print(f"tfrio: {printable(message)}", file=sys.stderr)


def say_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False))


def say_table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    """Print rows in aligned columns. One very long cell does not widen the other rows."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(_width, column)), _WIDEST_PADDING) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (to - _width(cell)) for cell, to in zip(row, widths, strict=True))
        print(indent + "  ".join(padded).rstrip())


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(char) in "WF" for char in text)


def shortest_floats(values: npt.NDArray[np.float32]) -> npt.NDArray[np.float64]:
    """Widen float32 through its shortest spelling, so that 0.1 is not 0.10000000149011612."""
    shortest = values.astype("S").astype(np.float64)
    # A JSON reader goes through float64, and rounding twice can miss from the shortest digits.
    return np.where(shortest.astype(np.float32) == values, shortest, values)
