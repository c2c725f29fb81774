"""Tells what cells of text hold, and turns them into numbers."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

from tfrio._cli.convert.floats import EXACT_DIGITS, FloatSurvey

# In a column of numbers these mean "no value". In a column of text they are text.
_MISSING_MARKS = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N"]
_BOOLEANS = {"false": "0", "true": "1"}
# After this many cells, a column that is mostly words can be nothing else.
_ENOUGH_CELLS = 10_000
# So many different cells like PC 17599 or V57 show that the numbers beside them are labels too.
_ENOUGH_LABELS = 20
_LABEL = re.compile(r"[A-Za-z].*\d")
# The least number that float32 rounds to infinity.
FLOAT32_OVERFLOW = 2.0**128 - 2.0**103

_EXPONENT = r"(?:[eE][+-]?\d+)"
_WHOLE = r"(?:0|[1-9]\d*)"
_CURRENCY = r"[$¢-¥\u20a0-\u20c0]"
_GROUPED = r"\d{1,3}(?P<mark>[.,'\s])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?"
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
    # What may stand for no value: ?, -, #DIV/0!, n.a.
    "placeholder": r"(?u:\W{1,3})|#+|#[A-Z][A-Z/0_]+[!?]?"
    r"|(?i:n[./]?[ad]\.?|nil|null|none|missing|unknown|tbd)",
    # How a spreadsheet may show a number: $5, 1,234.50, (12), 7%
    "formatted": rf"(?u:[(+-]?{_CURRENCY}?\s?-?(?:{_GROUPED}|\d+(?:[.,．]\d+)?)"
    rf"(?:[)-]|\s?(?:%|{_CURRENCY}|[A-Z]{{3}}))?)",
}
POINTS = {"point", "point_or_thousands"}
COMMAS = {"comma", "comma_or_thousands"}
NUMBERS = {"integer", "exponent", *POINTS, *COMMAS}

_ANY_KIND = re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in _KINDS.items()), re.ASCII)
_USUAL_KINDS = {kind: re.compile(_KINDS[kind], re.ASCII) for kind in ("integer", "point")}
_PLAIN_CHARACTERS = re.compile(r"[-+.0-9eE]*")
_FLOAT = re.compile(rf"[+-]?(?:\d+(?:\.\d*)?|\.\d+){_EXPONENT}?", re.ASCII)
_NOT_FINITE = re.compile(r"(?i)([+-]?(?:nan|inf|infinity))(?:\(0x[0-9a-f]+\))?", re.ASCII)


def fits_int64(number: float | Decimal) -> bool:
    return -(2**63) <= number < 2**63


def kind_of(cell: str) -> str:
    match = _ANY_KIND.fullmatch(cell)
    kind = (match and match.lastgroup) or "words"
    if kind == "nineteen_digits":
        return "integer" if fits_int64(int(cell)) else "code"
    return kind


class Tally:
    """How many cells of each kind a column has, with the first of each."""

    def __init__(self, name: str, thousands: str | None, floats: FloatSurvey) -> None:
        self.counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._labels: set[str] = set()
        self._name, self._thousands, self._floats = name, thousands, floats

    def example(self, kinds: Collection[str]) -> str:
        return next(cell for kind, cell in self._examples.items() if kind in kinds)

    def is_mostly_numbers(self) -> bool:
        counts = self.counts
        values = counts.total() - counts["missing"] - counts["placeholder"]
        if len(self._labels) >= _ENOUGH_LABELS and 10 * counts["words"] >= values:
            return False
        if "code" in counts:
            # Integers beside 007 are codes too.
            return 2 * sum(counts[kind] for kind in NUMBERS - {"integer"}) > values
        numbers = sum(counts[kind] for kind in {*NUMBERS, "formatted", "boolean"})
        return numbers > 0 and 2 * numbers >= values

    def add(self, cells: Sequence[str]) -> None:
        if self.counts["words"] > max(_ENOUGH_CELLS, self.counts.total() / 2):
            return
        not_integers = self._count("integer", cells)
        for cell, count in Counter(self._count("point", not_integers)).items():
            if cell := tidy(cell, self._thousands):
                kind = kind_of(cell)
                self.counts[kind] += count
                self._examples.setdefault(kind, cell[:40])
                if len(self._labels) < _ENOUGH_LABELS and _LABEL.match(cell[:40]):
                    self._labels.add(cell[:40])
        if "words" not in self.counts and self._name not in self._floats.measured:
            # An integer matters only until one is found that float32 changes.
            is_known = self._name in self._floats.id_like or max(map(len, cells)) <= EXACT_DIGITS
            if not is_known:
                self._survey_floats(cells)
            elif self.counts.keys() - {"integer"}:
                self._survey_floats(not_integers)

    def _count(self, kind: str, cells: Sequence[str]) -> Sequence[str]:
        """Count more cells of a usual kind, which is quick, and return the others."""
        if kind not in self.counts or self._thousands:
            return cells
        others = list(itertools.filterfalse(_USUAL_KINDS[kind].fullmatch, cells))
        self.counts[kind] += len(cells) - len(others)
        return others

    def _survey_floats(self, cells: Sequence[str]) -> None:
        if self._thousands:
            cells = [tidy(cell, self._thousands) for cell in cells]
        try:
            numbers = list(map(float, filter(None, cells)))
        except ValueError:
            numbers = [n for cell in set(cells) if (n := loose_number(cell, None)) is not None]
        self._floats.add(self._name, np.array(numbers, np.float64))


def loose_number(cell: str, thousands: str | None) -> float | None:
    """Read a number whose decimal mark is not known yet."""
    try:
        return float(tidy(cell, thousands).replace(",", "."))
    except ValueError:
        return None


def parse_numbers(
    cells: Sequence[str], dtype: str, decimal: str = ".", thousands: str | None = None
) -> list[Any]:
    """Return a number or None for each cell, or raise ValueError for one that does not fit."""
    if decimal == "." and not thousands and _PLAIN_CHARACTERS.fullmatch(joined := "".join(cells)):
        with suppress(ValueError):
            filled: Iterable[str] = filter(None, cells)
            if dtype == "int64" and "." in joined:
                # pandas writes integers so, if their column has gaps.
                filled = (cell.removesuffix(".0") for cell in filled)
            numbers: list[Any] = list(map(int if dtype == "int64" else float, filled))
            if fits_int64(min(numbers)) and fits_int64(max(numbers)):
                if len(numbers) == len(cells):
                    return numbers
                found = iter(numbers)
                return [next(found) if cell else None for cell in cells]
    return [_parse_number(tidy(cell, thousands), dtype, decimal) for cell in cells]


def _parse_number(cell: str, dtype: str, decimal: str) -> float | None:
    if not cell or cell in _MISSING_MARKS:
        return None
    text = cell if decimal == "." else cell.replace(".", "_").replace(decimal, ".")
    text = _BOOLEANS.get(text.lower(), text)
    is_finite = _FLOAT.fullmatch(text)
    if dtype == "int64":
        if text.lower() == "nan":
            return None
        # Float64 would lose the last digits of a large id.
        if not is_finite or (exact := Decimal(text)) != exact.to_integral_value():
            raise ValueError(f"{cell[:40]!r} is not an integer")
        if fits_int64(exact):
            return int(exact)
    elif not is_finite:
        if not (match := _NOT_FINITE.fullmatch(text)):
            raise ValueError(f"{cell[:40]!r} is not a number")
        return float(match[1])
    elif abs(value := float(text)) < FLOAT32_OVERFLOW:
        return value
    raise ValueError(f"{cell[:40]} is beyond the range of {dtype}; --type can keep it as text")


def tidy(cell: str, thousands: str | None) -> str:
    """Remove the spaces around a cell and the marks between thousands, and make minus ASCII."""
    cell = cell.strip().replace("−", "-", 1)
    if thousands is None:
        return cell
    mark = r"\s" if thousands == " " else re.escape(thousands)
    grouped = re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:{mark}\d{{3}})+(?:(?!{mark})[.,]\d+)?", cell)
    return re.sub(mark, "", cell) if grouped else cell
