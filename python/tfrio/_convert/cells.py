"""Tells what a column of text holds, and turns it into numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from enum import Enum, auto

import pyarrow as pa
import pyarrow.compute as pc

# In a column of numbers these mean "no value". In a column of text they are text.
MISSING_MARKS = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N"]

_EXPONENT = r"(?:[eE][+-]?\d+)"
_WHOLE = r"(?:0|[1-9]\d*)"
# After this many cells, a column that is mostly words can be nothing else and needs no warning.
_ENOUGH_CELLS = 10_000


class Kind(Enum):
    CODE = auto()  # Digits that a number would not keep: 007, +4930123456, 2**64.
    INTEGER = auto()
    POINT_OR_THOUSANDS = auto()  # 1.234
    POINT = auto()
    COMMA_OR_THOUSANDS = auto()  # 1,234
    COMMA = auto()
    EXPONENT = auto()  # 1e6
    NOT_FINITE = auto()
    BOOLEAN = auto()
    MISSING = auto()
    FORMATTED = auto()  # $5, 1,234.50, (12), 3 kg
    WORDS = auto()


POINTS = {Kind.POINT, Kind.POINT_OR_THOUSANDS}
COMMAS = {Kind.COMMA, Kind.COMMA_OR_THOUSANDS}
NUMBERS = {Kind.INTEGER, Kind.EXPONENT, *POINTS, *COMMAS}

# A cell is of the first kind that it matches.
_PATTERNS = {
    Kind.INTEGER: r"0|-0|-?[1-9]\d{0,17}|\+(?:0|[1-9]\d{0,5})",
    Kind.POINT_OR_THOUSANDS: r"[+-]?[1-9]\d{0,2}\.\d{3}",
    Kind.POINT: rf"[+-]?(?:{_WHOLE}\.\d*|\.\d+){_EXPONENT}?",
    Kind.COMMA_OR_THOUSANDS: r"[+-]?[1-9]\d{0,2},\d{3}",
    Kind.COMMA: rf"[+-]?{_WHOLE}?,\d+{_EXPONENT}?",
    Kind.CODE: r"[+-]?\d+",
    Kind.EXPONENT: rf"[+-]?{_WHOLE}{_EXPONENT}",
    Kind.NOT_FINITE: r"(?i)[+-]?(?:nan|inf|infinity)",
    Kind.BOOLEAN: r"(?i)true|false",
    Kind.MISSING: "|".join(map(re.escape, MISSING_MARKS)),
    Kind.FORMATTED: (
        r"[(+\-]?\p{Sc}?\pZ?-?\p{Nd}+(?:[.,'\pZ]\d{3})*(?:[.,．]\p{Nd}+)?"
        r"(?:[)\-]|\pZ?[%\p{Sc}]|\pZ\pL{1,3})?"
    ),
}


def _matches(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def without(cells: pa.Array, marks: Collection[str]) -> pa.Array:
    """Make null the cells that hold one of `marks`."""
    if not marks:
        return cells
    marked = pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(list(marks), cells.type))
    return pc.if_else(marked, None, cells)


def _tidy(cells: pa.Array, thousands: str | None) -> pa.Array:
    """Remove the spaces around cells and the marks between thousands, and make minus ASCII."""
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-", max_replacements=1)
    if thousands is None:
        return cells
    mark = r"\pZ" if thousands == " " else re.escape(thousands)
    grouped = _matches(cells, rf"[+-]?[1-9]\d{{0,2}}(?:{mark}\d{{3}})+(?:[.,]\d+)?")
    grouped = pc.and_not(grouped, pc.match_substring_regex(cells, rf"{mark}(?:\d\d?|\d{{4,}})$"))
    return pc.if_else(grouped, pc.replace_substring_regex(cells, mark, ""), cells)


def _fits_int64(digits: pa.Array) -> pa.Array:
    """Tell which cells are integers of 19 digits that int64 holds."""
    positive = pc.and_(_matches(digits, r"[1-9]\d{18}"), pc.less_equal(digits, str(2**63 - 1)))
    negative = pc.and_(_matches(digits, r"-[1-9]\d{18}"), pc.less_equal(digits, str(-(2**63))))
    return pc.or_(positive, negative)


class Tally:
    """How many cells of each kind a column has, with the first of each."""

    def __init__(self, thousands: str | None) -> None:
        self.counts: Counter[Kind] = Counter()
        self.examples: dict[Kind, str] = {}
        self._thousands = thousands

    @property
    def kinds(self) -> set[Kind]:
        return set(self.counts)

    def example(self, kinds: Collection[Kind]) -> str:
        return next(cell for kind, cell in self.examples.items() if kind in kinds)

    def add(self, cells: pa.Array) -> None:
        if self.counts[Kind.WORDS] > max(_ENOUGH_CELLS, self.counts.total() / 2):
            return
        cells = _tidy(cells.drop_null(), self._thousands)
        cells = cells.filter(pc.not_equal(cells, ""))
        for kind, pattern in _PATTERNS.items():
            if kind is Kind.CODE and len(cells):
                cells = self._take(cells, _fits_int64(cells), Kind.INTEGER)
            if len(cells):
                cells = self._take(cells, _matches(cells, pattern), kind)
        self._count(cells, Kind.WORDS)

    def _take(self, cells: pa.Array, chosen: pa.Array, kind: Kind) -> pa.Array:
        self._count(cells.filter(chosen), kind)
        return cells.filter(pc.invert(chosen))

    def _count(self, cells: pa.Array, kind: Kind) -> None:
        if len(cells):
            self.counts[kind] += len(cells)
            self.examples.setdefault(kind, cells[0].as_py()[:40])


def parse_numbers(
    cells: pa.Array, integers: bool, decimal: str = ".", thousands: str | None = None
) -> pa.Array:
    """Return int64 or float64 values, or raise ValueError with the first cell that is not one."""
    cells = without(_tidy(cells, thousands), ["", *MISSING_MARKS])
    point = re.escape(decimal)
    if integers:
        pattern = rf"[+-]?\d+(?:{point}0*)?|(?i:true|false|nan)"
    else:
        pattern = rf"[+-]?(?:(?:\d+{point}?\d*|{point}\d+){_EXPONENT}?|(?i:nan|inf|infinity))"
    if pc.all(pc.ascii_is_decimal(cells), min_count=0).as_py():
        plain = cells
    else:
        wrong = cells.filter(pc.invert(_matches(cells, pattern)))
        if len(wrong):
            kind = "an integer" if integers else "a number"
            raise ValueError(f"{wrong[0].as_py()[:40]!r} is not {kind}")
        plain = _plain_integers(cells) if integers else pc.replace_substring(cells, decimal, ".")
    try:
        numbers = plain.cast(pa.int64() if integers else pa.float64())
    except pa.ArrowInvalid:
        wide = next(c for c in plain.drop_null().to_pylist() if not -(2**63) <= int(c) < 2**63)
        raise ValueError(f"{wide} is beyond the range of int64") from None
    if not integers:
        overflows = cells.filter(pc.is_inf(numbers))
        overflows = overflows.filter(pc.match_substring_regex(overflows, r"\d"))
        if len(overflows):
            raise ValueError(f"{overflows[0].as_py()[:40]} is beyond the range of float32")
    return numbers


def _plain_integers(cells: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring_regex(cells, r"[^\d-]")).as_py():
        return cells
    cells = without(pc.ascii_lower(cells), ["nan"])
    for spelling, digits in [(r"^\+|[.,]0*$", ""), ("true", "1"), ("false", "0")]:
        cells = pc.replace_substring_regex(cells, spelling, digits)
    return cells
