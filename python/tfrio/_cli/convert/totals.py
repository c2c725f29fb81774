"""Finds the rows of a table that are not data: totals, and notes below the last row."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

from tfrio._cli.convert.cells import loose_number
from tfrio._cli.convert.rows import Row, Rows

_TOTAL = re.compile(
    r"(\w+\W+){0,2}(sub|grand|zwischen|gesamt)?"
    r"(totals?|totale|totaal|totalt|sum|summe|summa|suma|soma|somme|gesamt|insgesamt|ergebnis"
    r"|razem|toplam|итого|всего|[合总總小][计計]|합계|총계)(\W+\w+){0,2}\W*|(all|overall)\W*",
    re.IGNORECASE,
)
_SUBTOTAL = re.compile(r"sub[- ]?total")
_MEAN = re.compile(r"(average|avg|mean)\W*", re.IGNORECASE)
_NOTE = re.compile(r"[#*©(]|.*(:\s|\brows\b|\brecords\b)")
_LONGEST_LABEL = 60


def may_have_totals(first: Sequence[str], last: Sequence[str]) -> bool:
    """Tell from a table's first and last rows whether the slow search is needed."""
    return _has_label(first) or _has_label(last) or not last[0].strip() or _is_one_cell(last)


def may_have_subtotals(first_column: Sequence[str]) -> bool:
    return _SUBTOTAL.search("\n".join(first_column).lower()) is not None


def find_totals(rows: Rows, thousands: str | None) -> Iterator[Row]:
    """A label alone proves nothing, since a company may be named Total. Its numbers must agree."""
    width = len(rows.names)
    whole, group = _Sums(width), _Sums(width)
    first: Row | None = None
    notes: list[Row] = []
    has_short_rows = False
    for row in rows.read():
        numbers = [loose_number(cell, thousands) for cell in row.cells]
        if _is_one_cell(row.cells) and numbers[0] is None:
            # They are notes only if no data follows.
            is_set_off = row.follows_empty_line and whole.rows and not whole.has_empty_lines
            is_worded_so = _NOTE.match(row.cells[0]) or _has_label(row.cells)
            # Where other rows have only their first cell too, the wording shows nothing.
            if notes or is_set_off or (is_worded_so and whole.rows and not has_short_rows):
                notes.append(row)
                continue
            has_short_rows = True
        elif whole.are_summed_by(row, numbers) or group.are_summed_by(row, numbers):
            group = _Sums(width)
            yield row
            continue
        notes.clear()
        first = first or row
        whole.add(row, numbers)
        group.add(row, numbers)
    if first and _has_label(first.cells) and whole.rows > 2:
        # A total that stands above its rows is half of the sum that includes it.
        halves = (total / 2 for total in whole.totals)
        if any(
            map(_agrees, first.cells, (loose_number(c, thousands) for c in first.cells), halves)
        ):
            yield first
    yield from notes


class _Sums:
    def __init__(self, width: int) -> None:
        self.rows = 0
        self.has_empty_lines = False
        self.totals = [0.0] * width
        self._counts = [0] * width
        self._with_gaps: set[int] = set()

    def add(self, row: Row, numbers: Sequence[float | None]) -> None:
        self.has_empty_lines |= bool(self.rows) and row.follows_empty_line
        self.rows += 1
        for column, number in enumerate(numbers):
            if number is not None and math.isfinite(number):
                self.totals[column] += number
                self._counts[column] += 1
            elif not row.cells[column].strip():
                self._with_gaps.add(column)

    def are_summed_by(self, row: Row, numbers: Sequence[float | None]) -> bool:
        cells, is_labelled = row.cells, _has_label(row.cells)
        if not self.rows or (cells[0].strip() and not is_labelled):
            return False
        new_gaps = {i for i, cell in enumerate(cells) if not cell.strip()} - self._with_gaps
        expected = self.totals
        if any(_MEAN.fullmatch(cell.strip()) for cell in cells):
            expected = [total / max(n, 1) for total, n in zip(expected, self._counts, strict=True)]
        triples = zip(cells, numbers, expected, strict=True)
        agreeing = [_agrees(cell, number, value) for cell, number, value in triples if number]
        if is_labelled:
            return any(agreeing) or bool(agreeing and new_gaps and self.rows > 1)
        return 0 in new_gaps and self.rows > 1 and bool(agreeing) and all(agreeing)


def _agrees(cell: str, number: float | None, expected: float) -> bool:
    """Allow for the rounding of what a spreadsheet shows."""
    decimals = re.search(r"[.,](\d+)$", cell.strip())
    rounding = 0.5 * 10.0 ** -len(decimals[1]) if decimals else 0
    return number is not None and math.isclose(number, expected, rel_tol=1e-3, abs_tol=rounding)


def _has_label(cells: Sequence[str]) -> bool:
    labels = (cell.strip() for cell in cells if len(cell) <= _LONGEST_LABEL and not cell.isdigit())
    return any(_TOTAL.fullmatch(label) or _MEAN.fullmatch(label) for label in labels)


def _is_one_cell(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and not any(map(str.strip, cells[1:]))
