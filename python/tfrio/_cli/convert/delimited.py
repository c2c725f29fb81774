"""Chooses a type for each column of CSV and TSV files, and writes their rows."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tfrio._cli.convert.cells import COMMAS, NUMBERS, POINTS, Tally, kind_of, parse_numbers, tidy
from tfrio._cli.convert.destination import Writer
from tfrio._cli.convert.floats import FloatSurvey
from tfrio._cli.convert.options import ColumnType, Options
from tfrio._cli.convert.rows import Rows
from tfrio._cli.convert.totals import find_totals, may_have_subtotals, may_have_totals
from tfrio._compression import Progress
from tfrio._storage import File
from tfrio._survey import Partitions


class DelimitedTable:
    def __init__(self, files: Sequence[File], partitions: Partitions, options: Options) -> None:
        self._options = options
        self._files = [Rows(file, options) for file in files]
        self._partitions = partitions.without({name for rows in self._files for name in rows.names})
        self._given_decimal = options.decimal or {".": ",", ",": "."}.get(options.thousands or "")
        self._floats = FloatSurvey()
        self._dtypes: dict[str, str] = {}
        self._decimals: dict[str, str] = {}

    def survey(self, advance: Progress) -> dict[str, ColumnType]:
        options = self._options
        self._check_headers()
        names = dict.fromkeys(name for rows in self._files for name in rows.names)
        options.check_columns([*names, *self._partitions.dtypes])
        tallies = {name: Tally(name, options.thousands, self._floats) for name in names}
        for rows in self._files:
            self._tally(rows, tallies, advance)

        named = {name for rows in self._files for name in rows.dialect.names}
        kinds = {kind for t in tallies.values() if "words" not in t.counts for kind in t.counts}
        for name, tally in tallies.items():
            if name not in options.drop and (name in named or tally.counts):
                dtype = options.types.get(name) or self._choose_dtype(name, tally)
                if dtype != "string":
                    decimal = self._given_decimal or self._choose_decimal(name, tally, kinds)
                    self._decimals[name] = decimal
                if dtype == "float32" and name not in options.types:
                    dtype = self._floats.dtype(name)
                self._dtypes[name] = dtype
        for name, dtype in self._partitions.without(options.drop).dtypes.items():
            self._dtypes[name], self._decimals[name] = options.types.get(name, dtype), "."
        return {name: ColumnType(dtype, 0) for name, dtype in self._dtypes.items()}

    def write(self, writer: Writer, advance: Progress) -> None:
        for rows in self._files:
            folders = self._partitions.values_of(rows.file)
            for block in rows.blocks(advance):
                count = len(block[rows.names[0]])
                block |= {n: [str(v)] * count for n, v in folders.items() if v is not None}
                columns = {
                    name: self._values(rows.file, name, cells)
                    for name, cells in block.items()
                    if name in self._dtypes
                }
                if not columns:
                    raise ValueError(f"{rows.file} has rows, but no columns to convert")
                writer.write_batch(columns)

    def _check_headers(self) -> None:
        """A file may lack columns or add some. One that does both may have no header at all."""
        first, *others = self._files
        for rows in [] if self._options.header_line else others:
            lacking, added = {*first.names} - {*rows.names}, {*rows.names} - {*first.names}
            if lacking and added:
                raise ValueError(
                    f"{rows.file} has a column {min(added)!r} that {first.file} lacks, and lacks "
                    f"{min(lacking)!r}; if it has no header, give the first file's with --names "
                    "A,B,...; if its header differs, say where it is with --header-line N"
                )

    def _tally(self, rows: Rows, tallies: dict[str, Tally], advance: Progress) -> None:
        options = self._options
        if options.totals == "skip":
            rows.skipped |= {row.line for row in find_totals(rows, options.thousands)}
        first: list[str] = []
        has_subtotals = False
        for block in rows.blocks(advance):
            first = first or [cells[0] for cells in block.values()]
            last = [cells[-1] for cells in block.values()]
            has_subtotals = has_subtotals or may_have_subtotals(block[rows.names[0]])
            for name, cells in block.items():
                tallies[name].add(cells)
        if first and not options.totals and (has_subtotals or may_have_totals(first, last)):
            for row in find_totals(rows, options.thousands):
                raise ValueError(
                    f"{rows.file}: line {row.line} looks like totals or a note, not data "
                    f"({rows.dialect.delimiter.join(row.cells)[:60]!r}); --totals skip leaves such "
                    "rows out, and --totals keep makes records of them"
                )

    def _values(self, file: File, name: str, cells: Sequence[str]) -> Any:
        dtype = self._dtypes[name]
        if dtype == "string":
            return [cell or None for cell in cells]
        try:
            numbers = parse_numbers(cells, dtype, self._decimals[name], self._options.thousands)
        except ValueError as error:
            raise ValueError(f"{file}: column {name!r}: {error}") from None
        if dtype == "int64":
            return numbers
        # The writer would refuse to round what only the whole column shows to be measurements.
        rounded = np.array(numbers, np.float64).astype(np.float32)
        if not np.isnan(rounded).any():
            return rounded
        return [None if n is None else r for n, r in zip(numbers, rounded.tolist(), strict=True)]

    def _choose_dtype(self, name: str, tally: Tally) -> str:
        # The misfits are the kinds of cell that keep the column from being numbers.
        misfits = kinds = set(tally.counts) - {"missing"}
        if kinds & NUMBERS:
            decimal = self._given_decimal or ("." if kinds & POINTS else ",")
            misfits = kinds - (NUMBERS - (COMMAS if decimal == "." else POINTS)) - {"not_finite"}
        elif "boolean" in kinds:
            misfits = kinds - {"boolean"}
        if kinds and not misfits:
            return "int64" if kinds <= {"integer", "boolean"} else "float32"
        if tally.is_mostly_numbers():
            raise self._odd_cell(name, misfits)
        return "string"

    def _odd_cell(self, name: str, kinds: Collection[str]) -> ValueError:
        thousands, marks = self._options.thousands, self._options.null
        rows, line, cell = next(
            (rows, row.line, cell)
            for rows in self._files
            if name in rows.names
            for row in rows.read()
            if (cell := row.cells[rows.names.index(name)].strip())
            and cell not in marks
            and kind_of(tidy(cell, thousands)) in kinds
        )
        remedies = [_remedy(cell[:40]), f"--skip-line {line} leaves the row out"]
        if line == rows.dialect.first_line:
            remedies.append(f"--header-line {line} takes it as the header")
        remedies.append(f"--type {shlex.quote(f'{name}=string')} keeps the column as text")
        problem = f"column {name!r} looks like numbers, but holds {cell[:40]!r}"
        return ValueError("; ".join([f"{rows.file}: line {line}: {problem}", *remedies]))

    def _choose_decimal(self, name: str, tally: Tally, kinds_of_table: set[str]) -> str:
        kinds, sure = set(tally.counts), kinds_of_table & {"point", "comma"}
        # Semicolons are the sign of a place that writes decimal commas. Elsewhere "8,20" is as
        # likely a list.
        semicolons = all(rows.dialect.delimiter == ";" for rows in self._files)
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
