"""Reads CSV and TSV files as typed columns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa

from tfrio._convert.cells import COMMAS, NUMBERS, POINTS, Kind, Tally, parse_numbers, without
from tfrio._convert.columns import TYPES, about_column, table_of
from tfrio._convert.layout import find_layout
from tfrio._convert.rows import Rows
from tfrio._convert.settings import Advance, Settings, Warn
from tfrio._files.paths import File

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


class DelimitedReader:
    def __init__(
        self, files: Sequence[File], usual_delimiter: str, settings: Settings, warn: Warn
    ) -> None:
        self._settings = settings
        self._warn = warn
        self._parts = [self._open(file, usual_delimiter) for file in files]
        self._tallies: dict[str, Tally] = {}
        self._types: dict[str, str] = {}
        self._decimals: dict[str, str] = {}

    def survey(self, advance: Advance) -> pa.Schema:
        headers = [_column_names(rows) for rows in self._parts]
        for rows, names in zip(self._parts, headers, strict=True):
            if set(names) != set(headers[0]):
                odd = min(set(names) ^ set(headers[0]))
                first = self._parts[0].file.name
                self._warn(f"only one of {first} and {rows.file.name} has a column {odd!r}")
            self._tally(rows, names, advance)
        self._settings.check_columns(self._tallies)

        named = {name for rows in self._parts for name in rows.layout.names}
        for name, tally in self._tallies.items():
            if name not in self._settings.drop and (name in named or tally.counts):
                self._types[name] = self._settings.types.get(name) or self._choose_type(name)
                if self._types[name] != "string":
                    self._decimals[name] = self._choose_decimal(name)
        return pa.schema({name: TYPES[type] for name, type in self._types.items()})

    def tables(self, advance: Advance) -> Iterator[pa.Table]:
        for rows in self._parts:
            names = _column_names(rows)
            for table in rows.tables(advance):
                columns = {}
                for name, cells in zip(names, table.columns, strict=True):
                    if name in self._types:
                        with about_column(name, rows.file.name):
                            columns[name] = self._convert(name, cells.combine_chunks())
                yield table_of(columns, table.num_rows)

    def _open(self, file: File, usual_delimiter: str) -> Rows:
        layout = find_layout(file, usual_delimiter, self._settings, self._warn)
        rows = Rows(file, self._settings.encoding, layout, self._settings.quoting != "none")
        if self._settings.quoting is None and "\t" in (layout.delimiter, usual_delimiter):
            rows = rows.with_detected_quoting()
        return rows

    def _tally(self, rows: Rows, names: list[str], advance: Advance) -> None:
        for name in names:
            self._tallies.setdefault(name, Tally(self._settings.thousands))
        last_row = []
        for table in rows.tables(advance):
            for name, cells in zip(names, table.columns, strict=True):
                self._tallies[name].add(without(cells.combine_chunks(), self._settings.null))
            if table.num_rows:
                last_row = [cells[-1].as_py() for cells in table.columns]
        label = next(filter(None, last_row), "").strip()
        if _TOTAL.fullmatch(label):
            self._warn(
                f"{rows.file.name}: the last row starts with {label!r}; it is kept as a record"
            )

    def _choose_type(self, name: str) -> str:
        tally = self._tallies[name]
        kinds = tally.kinds - {Kind.MISSING}
        misfits = self._misfits(kinds)
        if kinds and not misfits:
            if Kind.MISSING in tally.kinds:
                self._warn(
                    f"column {name!r}: took {tally.example([Kind.MISSING])!r} among numbers as "
                    f"no value; --type {name}=string keeps it"
                )
            return "int64" if kinds <= {Kind.INTEGER, Kind.BOOLEAN} else "float32"

        numeric = sum(tally.counts[kind] for kind in {*NUMBERS, Kind.FORMATTED})
        if misfits and Kind.CODE not in misfits and 2 * numeric >= tally.counts.total():
            odd = tally.example(misfits)
            self._warn(f"column {name!r} is kept as text because of {odd!r}; {_remedy(odd)}")
        return "string"

    def _misfits(self, kinds: set[Kind]) -> set[Kind]:
        """Return the kinds of cell that keep a column from being numbers."""
        if not kinds & NUMBERS:
            return set() if kinds == {Kind.BOOLEAN} else kinds
        decimal = self._given_decimal or ("." if kinds & POINTS else ",")
        other_mark = COMMAS if decimal == "." else POINTS
        return kinds - (NUMBERS - other_mark) - {Kind.NOT_FINITE}

    @property
    def _given_decimal(self) -> str | None:
        return self._settings.decimal or {".": ",", ",": "."}.get(self._settings.thousands or "")

    def _choose_decimal(self, name: str) -> str:
        if self._given_decimal:
            return self._given_decimal
        tally = self._tallies[name]
        numeric = [t.kinds for t in self._tallies.values() if Kind.WORDS not in t.kinds]
        sure = {Kind.POINT, Kind.COMMA} & set().union(*numeric)
        # Semicolons are the sign of a place that writes decimal commas. Elsewhere "8,20" is as
        # likely a list.
        semicolons = all(rows.layout.delimiter == ";" for rows in self._parts)
        if tally.kinds & COMMAS:
            if semicolons and (Kind.COMMA in tally.kinds or sure == {Kind.COMMA}):
                return ","
            raise ValueError(
                f"column {name!r}: the comma in {tally.example(COMMAS)!r} is ambiguous; use "
                f"--decimal , or --thousands , or keep the text with --type {name}=string"
            )
        doubtful = tally.kinds & POINTS == {Kind.POINT_OR_THOUSANDS}
        if doubtful and semicolons and sure != {Kind.POINT}:
            raise ValueError(
                f"column {name!r}: the point in {tally.example(POINTS)!r} is ambiguous; use "
                f"--decimal . or --thousands . or keep the text with --type {name}=string"
            )
        return "."

    def _convert(self, name: str, cells: pa.Array) -> pa.Array:
        cells = without(cells, self._settings.null)
        if self._types[name] == "string":
            return cells
        integers = self._types[name] == "int64"
        return parse_numbers(cells, integers, self._decimals[name], self._settings.thousands)


def _column_names(rows: Rows) -> list[str]:
    names = []
    for position, name in enumerate(rows.layout.names, 1):
        if name is None:
            name = f"column_{position}"
            while name in rows.layout.names:
                name += "_"
        names.append(name)
    return names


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
