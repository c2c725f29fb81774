"""Tells what cells of text hold, and turns them into numbers."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

# In a column of numbers these mean "no value". In a column of text they are text.
_MISSING_MARKS = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N"]
_BOOLEANS = {"false": "0", "true": "1"}
# After this many cells, a column that is mostly words can be nothing else and needs no warning.
_ENOUGH_CELLS = 10_000
# The least number that float32 rounds to infinity.
FLOAT32_OVERFLOW = 2.0**128 - 2.0**103

_EXPONENT = r"(?:[eE][+-]?\d+)"
_WHOLE = r"(?:0|[1-9]\d*)"
_CURRENCY = r"[$¢-¥\u20a0-\u20c0]"
# A cell is of the first kind that it matches.
_KINDS = {
    "integer": r"-?(?:0|[1-9]\d{0,17})|\+(?:0|[1-9]\d{0,5})",
    "point_or_thousands": r"[+-]?[1-9]\d{0,2}\.\d{3}",
    "point": rf"[+-]?(?:{_WHOLE}\.\d*|\.\d+){_EXPONENT}?",
    "comma_or_thousands": r"[+-]?[1-9]\d{0,2},\d{3}",
    "comma": rf"[+-]?{_WHOLE}?,\d+{_EXPONENT}?",
    "nineteen_digits": r"-?[1-9]\d{18}",
    # Digits that a number would not keep: 007, +4930123456, 2**64.
    "code": r"[+-]?\d+",
    "exponent": rf"[+-]?{_WHOLE}{_EXPONENT}",
    "not_finite": r"(?i:[+-]?(?:nan|inf|infinity))",
    "boolean": r"(?i:true|false)",
    "missing": "|".join(map(re.escape, _MISSING_MARKS)),
    # $5, 1,234.50, (12), 3 kg
    "formatted": rf"(?u:[(+-]?{_CURRENCY}?\s?-?\d+(?:[.,'\s]\d{{3}})*(?:[.,．]\d+)?"
    rf"(?:[)-]|\s?(?:%|{_CURRENCY})|\s[^\W\d]{{1,3}})?)",
}
POINTS = {"point", "point_or_thousands"}
COMMAS = {"comma", "comma_or_thousands"}
NUMBERS = {"integer", "exponent", *POINTS, *COMMAS}

_ANY_KIND = re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in _KINDS.items()), re.ASCII)
_PLAIN_CHARACTERS = re.compile(r"[-+.0-9eE]*")
_INTEGER = re.compile(r"([+-]?\d+)(?:\.0*)?", re.ASCII)
_FLOAT = re.compile(rf"[+-]?(?:\d+(?:\.\d*)?|\.\d+){_EXPONENT}?", re.ASCII)
_NOT_FINITE = re.compile(r"(?i)([+-]?(?:nan|inf|infinity))(?:\(0x[0-9a-f]+\))?", re.ASCII)


def fits_int64(number: float) -> bool:
    return -(2**63) <= number < 2**63


def kind_of(cell: str) -> str:
    match = _ANY_KIND.fullmatch(cell)
    kind = (match and match.lastgroup) or "words"
    if kind == "nineteen_digits":
        return "integer" if fits_int64(int(cell)) else "code"
    return kind


class Tally:
    """How many cells of each kind a column has, with the first of each."""

    def __init__(self, thousands: str | None) -> None:
        self.counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._thousands = thousands

    def example(self, kinds: Collection[str]) -> str:
        return next(cell for kind, cell in self._examples.items() if kind in kinds)

    def add(self, cells: Sequence[str]) -> None:
        if self.counts["words"] > max(_ENOUGH_CELLS, self.counts.total() / 2):
            return
        # More of a usual kind need only be counted, which is several times quicker.
        for kind in ("integer", "point"):
            if kind in self.counts and not self._thousands:
                usual = re.compile(_KINDS[kind], re.ASCII)
                others = list(itertools.filterfalse(usual.fullmatch, cells))
                self.counts[kind] += len(cells) - len(others)
                cells = others
        for cell, count in Counter(cells).items():
            if cell := _tidy(cell, self._thousands):
                kind = kind_of(cell)
                self.counts[kind] += count
                self._examples.setdefault(kind, cell[:40])


def parse_numbers(
    cells: Sequence[str], dtype: str, decimal: str = ".", thousands: str | None = None
) -> list[Any]:
    """Return a number or None for each cell, or raise ValueError for one that does not fit."""
    if decimal == "." and not thousands and _PLAIN_CHARACTERS.fullmatch("".join(cells)):
        with suppress(ValueError):
            numbers: list[Any] = list(map(int if dtype == "int64" else float, filter(None, cells)))
            if fits_int64(min(numbers)) and fits_int64(max(numbers)):
                if len(numbers) == len(cells):
                    return numbers
                found = iter(numbers)
                return [next(found) if cell else None for cell in cells]
    return [_parse_number(_tidy(cell, thousands), dtype, decimal) for cell in cells]


def _parse_number(cell: str, dtype: str, decimal: str) -> float | None:
    if not cell or cell in _MISSING_MARKS:
        return None
    text = cell if decimal == "." else cell.replace(".", "_").replace(decimal, ".")
    text = _BOOLEANS.get(text.lower(), text)
    if dtype == "int64":
        if text.lower() == "nan":
            return None
        if not (match := _INTEGER.fullmatch(text)):
            raise ValueError(f"{cell[:40]!r} is not an integer")
        if fits_int64(number := int(match[1])):
            return number
    elif not _FLOAT.fullmatch(text):
        if not (match := _NOT_FINITE.fullmatch(text)):
            raise ValueError(f"{cell[:40]!r} is not a number")
        return float(match[1])
    elif abs(value := float(text)) < FLOAT32_OVERFLOW:
        return value
    raise ValueError(f"{cell[:40]} is beyond the range of {dtype}; --type can keep it as text")


def _tidy(cell: str, thousands: str | None) -> str:
    """Remove the spaces around a cell and the marks between thousands, and make minus ASCII."""
    cell = cell.strip().replace("−", "-", 1)
    if thousands is None:
        return cell
    mark = r"\s" if thousands == " " else re.escape(thousands)
    grouped = re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:{mark}\d{{3}})+(?:(?!{mark})[.,]\d+)?", cell)
    return re.sub(mark, "", cell) if grouped else cell
