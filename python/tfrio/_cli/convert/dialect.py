"""Finds a delimited file's delimiter and header from its first lines."""

from __future__ import annotations

import csv
import itertools
import re
from collections import Counter
from contextlib import closing, suppress
from typing import Final, NamedTuple

from tfrio._cli.convert.cells import kind_of
from tfrio._cli.convert.options import Options
from tfrio._cli.convert.text import lines_of
from tfrio._storage import File

# A tie goes to the earlier one, which is the less likely to be part of the text.
_DELIMITERS = "\t;,|"
_SAMPLE_LINES = 200
# A number, a date, a time or a boolean: a cell that is unlikely to be a column's name.
_NUMBER = re.compile(r"\W*\d[\W\d]*([eET][\W\d]+Z?)?|(?i:true|false)")
# These are never chosen, since text is full of the first two.
_RARE_DELIMITERS = " :^~\x01\x1f"


class Dialect(NamedTuple):
    delimiter: str
    # A column with no name has "".
    names: list[str]
    # The first line below the header.
    first_line: int
    # A space follows each delimiter, and belongs to no value.
    padded: bool
    # Each row but the header ends with a delimiter.
    trailing: bool


class _SampleRow(NamedTuple):
    cells: list[str]
    line: int
    next_line: int

    def filled(self) -> set[int]:
        return {i for i, cell in enumerate(self.cells) if cell.strip()}

    def numbers(self) -> set[int]:
        return {i for i, cell in enumerate(self.cells) if _NUMBER.fullmatch(cell.strip())}

    def gaps(self) -> set[int]:
        """Return the cells that may say that a number is missing."""
        return {
            i
            for i, cell in enumerate(map(str.strip, self.cells))
            if cell == "?" or kind_of(cell) in ("missing", "not_finite")
        }


def find_dialect(file: File, options: Options) -> Dialect:
    first = options.header_line or 1
    with closing(lines_of(file, options)) as every_line:
        from_first = (line for number, line in enumerate(every_line, 1) if number >= first)
        lines = list(itertools.islice(from_first, _SAMPLE_LINES))

    delimiter = options.delimiter
    # Excel takes a first line such as "sep=;" as the delimiter.
    if declared := lines and re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0]):
        lines[0], delimiter = "\n", delimiter or declared[1]
    delimiter = delimiter or _find_delimiter(lines, "\t" if options.input_format == "tsv" else ",")
    rows = _split(lines, delimiter, options.quoting != "none", first)
    if not rows:
        where = f" from line {first} on" if options.header_line else ""
        raise ValueError(f"{file}: the file is empty{where}")

    if options.names and not options.header_line:
        names, below, padded = options.names, rows[0].line, False
    else:
        header, *rows = rows if options.header_line else _from_header(file, rows)
        names, below = options.names or [name.strip() for name in header.cells], header.next_line
        for name, count in Counter(filter(None, names)).most_common(1):
            if count > 1:
                raise ValueError(
                    f"{file}: line {header.line}: {count} columns are named {name!r}; "
                    f"rename them with --header-line {header.line} --names A,B,..."
                )
        gaps = lines[header.line - first].rstrip().split(delimiter)[1:]
        padded = bool(gaps) and all(gap.startswith(" ") for gap in gaps)
        if len(names) == 1 and rows and not (options.delimiter or options.header_line):
            _check_one_column(file, header, rows)
    # The end of the sample may cut its last row short.
    trailing = bool(rows) and all(row.cells[len(names) :] == [""] for row in rows[:-1] or rows)
    return Dialect(delimiter, names, below, padded, trailing)


def _split(lines: list[str], delimiter: str, quoted: bool, first_line: int = 1) -> list[_SampleRow]:
    """Return the rows that are not empty."""
    quoting: Final = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=quoting, skipinitialspace=delimiter != " "
    )
    rows, line = [], first_line
    with suppress(csv.Error):  # A cell that is too long ends the sample, and is refused later.
        for cells in reader:
            rows.append(_SampleRow(cells, line, line := first_line + reader.line_num))
    return [row for row in rows if any(map(str.strip, row.cells))]


def _usual_width(rows: list[_SampleRow]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _find_delimiter(lines: list[str], usual: str) -> str:
    """Choose the delimiter that most often gives neighbouring rows the usual number of cells."""

    def fit(delimiter: str, quoted: bool) -> float:
        rows = _split(lines, delimiter, quoted)
        width = _usual_width(rows)
        # In a file named as a TSV, a comma that misses the first row is part of the text.
        if width == 1 or (usual == "\t" != delimiter and len(rows[0].cells) == 1):
            return 0
        pairs = sum(len(a.cells) == len(b.cells) == width for a, b in itertools.pairwise(rows))
        return (pairs + 0.01) / (len(rows) - 1 + 0.01)

    fits = {delimiter: fit(delimiter, quoted=True) for delimiter in _DELIMITERS}
    fits["\t"] = max(fits["\t"], fit("\t", quoted=False))
    return max(fits, key=fits.__getitem__) if any(fits.values()) else usual


def _from_header(file: File, rows: list[_SampleRow]) -> list[_SampleRow]:
    """Pass over any title above the header."""
    width = _usual_width(rows)
    is_table = any(len(row.filled()) > 1 for row in rows)

    def is_title(row: _SampleRow) -> bool:
        is_comment = row.cells[0].startswith("#") and len(row.cells) != width
        return is_table and (row.filled() == {0} or is_comment)

    start = next((i for i, row in enumerate(rows) if not is_title(row)), 0)
    # Notes of several cells are set off by an empty line.
    for i, (above, row) in enumerate(itertools.pairwise(rows[start:]), start + 1):
        if len(above.filled()) >= width:
            break
        if above.next_line < row.line and len(row.filled()) >= width and not row.numbers():
            start = i
            break

    _check_header(file, rows[start], rows[start + 1 :])
    if start and not _names_numbers(rows[start], rows[start + 1 :]):
        raise ValueError(
            f"{file}: line {rows[0].line} ({' '.join(rows[0].cells).strip()[:60]!r}) may be a "
            f"title or the header; use --header-line {rows[start].line} for a title, or else "
            f"--header-line {rows[0].line}, with --delimiter tab if there is one column"
        )
    return rows[start:]


def _check_header(file: File, header: _SampleRow, below: list[_SampleRow]) -> None:
    """Refuse a header that may be data, or the upper half of a header."""
    where, values = f"{file}: line {header.line}", header.numbers() | header.gaps()
    words = header.filled() - values
    if values and not any(row.numbers() & words for row in below[1:] or below):
        raise ValueError(
            f"{where} looks like data, not column names ({header.cells[min(values)]!r}); name the "
            "columns with --names A,B,..., or take it as the header with "
            f"--header-line {header.line}"
        )
    # The first column may lack a name, as an index does.
    unnamed = below[0].filled() - header.filled() - {0} if len(below) > 1 else set()
    if unnamed and not below[0].numbers():
        raise ValueError(
            f"{where} leaves column {min(unnamed) + 1} unnamed, so the header may be line "
            f"{below[0].line}; choose with --header-line {header.line} or "
            f"--header-line {below[0].line}"
        )


def _names_numbers(header: _SampleRow, below: list[_SampleRow]) -> bool:
    """Tell whether a word stands above a column of numbers, as it does only in a header."""
    numbers = Counter(column for row in below for column in row.numbers())
    filled = Counter(column for row in below for column in row.filled())
    return any(
        2 * numbers[column] > filled[column] for column in header.filled() - header.numbers()
    )


def _check_one_column(file: File, header: _SampleRow, below: list[_SampleRow]) -> None:
    """Refuse a table that may have another delimiter, or a title in place of its header."""
    for mark in _RARE_DELIMITERS:
        rows = [header, *below] if mark in " :" or len(below) == 1 else below
        cell = re.compile(f'"[^"]*"|[^{re.escape(mark)}]+')
        widths = {len(cell.findall(row.cells[0])) for row in rows}
        if len(widths) == 1 and min(widths) > 1:
            raise ValueError(
                f"{file}: the table has one column, but each row has {mark!r} in it; if "
                f"that separates cells, use --delimiter {mark!r}, or else --delimiter ,"
            )
    if len(below) < 2 or below[0].numbers():
        return
    if header.next_line < below[0].line and below[0].next_line == below[1].line:
        raise ValueError(
            f"{file}: line {header.line} may be a title or the header; choose with "
            f"--header-line {below[0].line} or --header-line {header.line}"
        )
