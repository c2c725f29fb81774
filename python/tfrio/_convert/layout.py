"""Finds a delimited file's delimiter and header from its first lines."""

from __future__ import annotations

import csv
import itertools
import re
from collections import Counter
from contextlib import closing
from typing import NamedTuple

from tfrio._convert.settings import Settings, Warn
from tfrio._convert.text import read_blocks
from tfrio._files.paths import File

# A tie goes to the earlier one, which is the less likely to be part of the text.
_DELIMITERS = ["\t", ";", ",", "|"]
_SAMPLE_LINES = 200
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


class Layout(NamedTuple):
    delimiter: str
    # None for a column that has no name.
    names: list[str | None]
    # The first line below the header.
    first_line: int
    # A space follows each delimiter, and belongs to no value.
    padded: bool


class _Row(NamedTuple):
    cells: list[str]
    line: int
    next_line: int

    @property
    def filled(self) -> list[int]:
        return [i for i, cell in enumerate(self.cells) if cell.strip()]


def find_layout(file: File, usual_delimiter: str, settings: Settings, warn: Warn) -> Layout:
    first_line = settings.header_line or 1
    with closing(read_blocks(file, settings.encoding)) as blocks:
        every_line = (line for block in blocks for line in block.data.splitlines(keepends=True))
        from_first = (line for number, line in enumerate(every_line, 1) if number >= first_line)
        lines = [line.decode() for line in itertools.islice(from_first, _SAMPLE_LINES)]

    # Excel takes a first line such as "sep=;" as the delimiter.
    declared = re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0]) if lines else None
    if declared:
        lines[0] = "\n"
    delimiter = settings.delimiter or (declared and declared[1])
    delimiter = delimiter or _find_delimiter(lines, usual_delimiter)
    rows = _split(lines, delimiter, settings.quoting != "none", first_line)
    if not rows:
        where = f" from line {first_line} on" if settings.header_line else ""
        raise ValueError(f"{file.name}: the file is empty{where}")

    if settings.names and not settings.header_line:
        return Layout(delimiter, [*settings.names], 1 + bool(declared), padded=False)
    if not settings.header_line:
        rows = rows[_find_header(file, rows, warn) :]
    header = rows[0]
    names = [name.strip() or None for name in settings.names or header.cells]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise ValueError(
                f"{file.name}: line {header.line}: {count} columns are named {name!r}; "
                f"rename them with --header-line {header.line} --names A,B,..."
            )
    gaps = lines[header.line - first_line].rstrip().split(delimiter)[1:]
    padded = bool(gaps) and all(gap.startswith(" ") for gap in gaps)
    return Layout(delimiter, names, header.next_line, padded)


def _split(lines: list[str], delimiter: str, quoted: bool, first_line: int = 1) -> list[_Row]:
    """Return the rows that are not empty."""
    # Only the shape of the rows matters, so long cells are cut to within the csv module's limit.
    long_cell = re.compile(
        f'([^"\r\n{re.escape(delimiter)}]{{1000}})[^"\r\n{re.escape(delimiter)}]+'
    )
    reader = csv.reader(
        (long_cell.sub(r"\1", line).replace("\0", " ") for line in lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=delimiter != " ",
    )
    rows, line = [], first_line
    try:
        for cells in reader:
            rows.append(_Row(cells, line, first_line + reader.line_num))
            line = rows[-1].next_line
    except csv.Error:
        pass  # A huge quoted cell ends the sample.
    return [row for row in rows if row.filled]


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _find_delimiter(lines: list[str], usual: str) -> str:
    """Choose the delimiter that splits the lines most evenly."""

    def fit(delimiter: str) -> float:
        rows = _split(lines, delimiter, quoted=True)
        if delimiter == "\t":
            return max(_evenness(rows), _evenness(_split(lines, delimiter, quoted=False)))
        # In a file named as a TSV, a comma that misses the first row is part of the text.
        if usual == "\t" and rows and len(rows[0].cells) == 1:
            return 0
        return _evenness(rows)

    best = max(_DELIMITERS, key=fit)
    return best if fit(best) else usual


def _evenness(rows: list[_Row]) -> float:
    """Return about the share of neighbouring rows that both have the usual number of cells."""
    width = _usual_width(rows)
    if width == 1:
        return 0
    pairs = sum(len(a.cells) == len(b.cells) == width for a, b in itertools.pairwise(rows))
    return (pairs + 0.01) / (len(rows) - 1 + 0.01)


def _find_header(file: File, rows: list[_Row], warn: Warn) -> int:
    """Return the position of the header, below any title."""
    width = _usual_width(rows)
    is_table = any(len(row.filled) > 1 for row in rows)

    def is_title(row: _Row) -> bool:
        is_comment = row.cells[0].startswith("#") and len(row.cells) != width
        return is_table and (row.filled == [0] or is_comment)

    start = next((i for i, row in enumerate(rows) if not is_title(row)), 0)
    # Notes of several cells are set off by an empty line.
    for i in range(start + 1, len(rows)):
        above, row = rows[i - 1], rows[i]
        if len(above.filled) >= width:
            break
        if above.next_line < row.line and len(row.filled) >= width and not _numbers(row):
            start = i
            break

    _check_header(file, rows[start], rows[start + 1 :])
    if start:
        title = " ".join(rows[0].cells).strip()
        warn(
            f"{file.name}: took line {rows[start].line} as the header and skipped what is above it "
            f"({title[:60]!r}); --header-line chooses another line"
        )
    return start


def _numbers(row: _Row) -> list[int]:
    return [i for i, cell in enumerate(row.cells) if _NUMBER.fullmatch(cell.strip())]


def _check_header(file: File, header: _Row, below: list[_Row]) -> None:
    """Refuse a header that may be data, or the upper half of a header."""
    where = f"{file.name}: line {header.line}"
    numeric_below = {i for row in below[1:] or below for i in _numbers(row)}
    numbers = _numbers(header)
    if numbers and numeric_below & set(header.filled) <= set(numbers):
        raise ValueError(
            f"{where} looks like data, not column names ({header.cells[numbers[0]]!r}); name the "
            "columns with --names A,B,..., or take it as the header with "
            f"--header-line {header.line}"
        )
    if len(below) > 1 and not _numbers(below[0]):
        # The first column may lack a name, as an index does.
        unnamed = set(below[0].filled) - set(header.filled) - {0}
        if unnamed:
            raise ValueError(
                f"{where} leaves column {min(unnamed) + 1} unnamed, so the header may be line "
                f"{below[0].line}; choose with --header-line {header.line} or "
                f"--header-line {below[0].line}"
            )
