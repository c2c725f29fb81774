"""Chooses a type for each column of CSV and TSV files, and writes their rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from tfrio._cli.convert.cells import COMMAS, NUMBERS, POINTS, Tally, parse_numbers
from tfrio._cli.convert.floats import FloatWatch
from tfrio._cli.convert.options import ColumnType, Options
from tfrio._cli.convert.rows import Rows
from tfrio._cli.convert.text import Advance
from tfrio._cli.text import warn
from tfrio._storage import File

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


class DelimitedTable:
    def __init__(self, files: Sequence[File], options: Options) -> None:
        self._options = options
        self._parts = [Rows(file, options) for file in files]
        self._given_decimal = options.decimal or {".": ",", ",": "."}.get(options.thousands or "")
        self._dtypes: dict[str, str] = {}
        self._decimals: dict[str, str] = {}

    def survey(self, advance: Advance) -> dict[str, ColumnType]:
        first, options = self._parts[0], self._options
        tallies = {name: Tally(options.thousands) for rows in self._parts for name in rows.names}
        options.check_columns(tallies)
        for rows in self._parts:
            if odd := set(rows.names) ^ set(first.names):
                files = f"{first.file} and {rows.file}"
                warn(f"only one of {files} has a column {min(odd)!r}")
            _tally(rows, tallies, advance)

        named = {name for rows in self._parts for name in rows.dialect.names}
        kinds = {kind for t in tallies.values() if "words" not in t.counts for kind in t.counts}
        for name, tally in tallies.items():
            if name not in options.drop and (name in named or tally.counts):
                self._dtypes[name] = options.types.get(name) or self._choose_dtype(name, tally)
                if self._dtypes[name] != "string":
                    decimal = self._given_decimal or self._choose_decimal(name, tally, kinds)
                    self._decimals[name] = decimal
        is_meant = options.delimiter or options.names or options.types
        if len(tallies) == 1 and "string" in self._dtypes.values() and not is_meant:
            warn(
                f"the table has one column, {first.names[0][:60]!r}; if it should have more, "
                "name what separates them, as in --delimiter ' '"
            )
        return {name: ColumnType(dtype, 0) for name, dtype in self._dtypes.items()}

    def write(self, advance: Advance, floats: FloatWatch) -> int:
        with self._options.open_writer() as writer:
            for rows in self._parts:
                for block in rows.blocks(advance):
                    columns = {
                        name: self._values(rows.file, name, cells, floats)
                        for name, cells in block.items()
                        if name in self._dtypes
                    }
                    if not columns:
                        raise ValueError(f"{rows.file} has rows, but no columns to convert")
                    writer.write_batch(columns)
        return writer.records_written

    def _values(self, file: File, name: str, cells: Sequence[str], floats: FloatWatch) -> list[Any]:
        dtype = self._dtypes[name]
        if dtype == "string":
            return [cell or None for cell in cells]
        try:
            numbers = parse_numbers(cells, dtype, self._decimals[name], self._options.thousands)
        except ValueError as error:
            raise ValueError(f"{file}: column {name!r}: {error}") from None
        if dtype == "int64":
            return numbers
        # They are rounded here, or the writer would warn a second time.
        rounded = floats.add(name, numbers).tolist()
        return [None if n is None else r for n, r in zip(numbers, rounded, strict=True)]

    def _choose_dtype(self, name: str, tally: Tally) -> str:
        # The misfits are the kinds of cell that keep the column from being numbers.
        misfits = kinds = set(tally.counts) - {"missing"}
        if kinds & NUMBERS:
            decimal = self._given_decimal or ("." if kinds & POINTS else ",")
            misfits = kinds - (NUMBERS - (COMMAS if decimal == "." else POINTS)) - {"not_finite"}
        if kinds == {"boolean"} or (kinds and not misfits):
            if "missing" in tally.counts:
                warn(
                    f"column {name!r}: took {tally.example(['missing'])!r} among numbers as "
                    f"no value; --type {name}=string keeps it"
                )
            return "int64" if kinds <= {"integer", "boolean"} else "float32"
        numeric = sum(tally.counts[kind] for kind in {*NUMBERS, "formatted"})
        if misfits and "code" not in misfits and 2 * numeric >= tally.counts.total():
            odd = tally.example(misfits)
            warn(f"column {name!r} is kept as text because of {odd!r}; {_remedy(odd)}")
        return "string"

    def _choose_decimal(self, name: str, tally: Tally, kinds_of_table: set[str]) -> str:
        kinds, sure = set(tally.counts), kinds_of_table & {"point", "comma"}
        # Semicolons are the sign of a place that writes decimal commas. Elsewhere "8,20" is as
        # likely a list.
        semicolons = all(rows.dialect.delimiter == ";" for rows in self._parts)
        if kinds & COMMAS:
            if semicolons and ("comma" in kinds or sure == {"comma"}):
                return ","
            mark, cell = ",", tally.example(COMMAS)
        elif kinds & POINTS == {"point_or_thousands"} and semicolons and sure != {"point"}:
            mark, cell = ".", tally.example(POINTS)
        else:
            return "."
        raise ValueError(
            f"column {name!r}: {cell!r} is ambiguous; use --decimal {mark} or --thousands {mark} "
            f"or keep the text with --type {name}=string"
        )


def _tally(rows: Rows, tallies: dict[str, Tally], advance: Advance) -> None:
    label = ""
    for block in rows.blocks(advance):
        for name, cells in block.items():
            tallies[name].add(cells)
        label = next((cells[-1].strip() for cells in block.values() if cells[-1]), "")
    if _TOTAL.fullmatch(label):
        warn(f"{rows.file}: the last row starts with {label!r}; it is kept as a record")


def _remedy(cell: str) -> str:
    """Say how a column that holds `cell` could be read as numbers."""
    if grouped := re.fullmatch(r"[+-]?\d{1,3}([.,'\s])\d{3}(\1\d{3})*([.,]\d+)?", cell):
        mark = " " if grouped[1].isspace() else grouped[1]
        return f"if {mark!r} separates thousands, use --thousands {mark!r}"
    if re.fullmatch(r"[+-]?\d*[.,]\d+", cell):
        return "a column of numbers needs one decimal mark, which --decimal sets"
    if re.search(r"\d", cell) and not cell.startswith("#"):
        return "only plain numbers, such as -1234.5, are read as numbers"
    return f"if that means no value, use --null {cell!r}"
