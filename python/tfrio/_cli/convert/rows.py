"""Reads a delimited file as columns of text."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfrio._cli.convert.dialect import find_dialect
from tfrio._cli.convert.options import Options
from tfrio._cli.convert.text import block_size, lines_of
from tfrio._compression import Progress
from tfrio._storage import File

# A quote that is still open after this many characters is taken never to close.
_MAX_CELL_SIZE = 2**26
_CELL_OVERHEAD = 64


class _MalformedError(ValueError):
    """The file does not split into rows of equal length by the rules in use."""


class Row(NamedTuple):
    line: int
    cells: list[str]
    follows_empty_line: bool


class Rows:
    def __init__(self, file: File, options: Options) -> None:
        csv.field_size_limit(_MAX_CELL_SIZE)
        self.file, self._options = file, options
        self.dialect = find_dialect(file, options)
        # The lines on which the rows start that are left out.
        self.skipped: set[int] = set(options.skip_line or ())
        self._quoted = options.quoting != "none"
        if not options.quoting and (
            self.dialect.delimiter == "\t" or options.input_format == "tsv"
        ):
            self._quoted = self._quotes_cells()
        self.names = [*self.dialect.names]
        taken = set(self.names)
        for position in (i for i, name in enumerate(self.dialect.names) if not name):
            self.names[position] = f"column_{position + 1}"
            while self.names[position] in taken:
                self.names[position] += "_"

    def read(self) -> Iterator[Row]:
        """Yield the rows one by one, for a closer look than `blocks` gives."""
        next_line = self.dialect.first_line
        for line, cells in self._rows(self._quoted):
            yield Row(line, cells, line > next_line and line - 1 not in self.skipped)
            next_line = line + 1 + "".join(cells).count("\n")

    def blocks(self, advance: Progress) -> Iterator[dict[str, Sequence[str]]]:
        """Yield the cells of some rows at a time, by column. A cell with no value is empty."""
        rows, marks, width = self._rows(self._quoted, advance), self._options.null, len(self.names)
        while True:
            block, room, overhead = [], block_size(width), _CELL_OVERHEAD * width
            for _, cells in rows:
                block += cells
                if (room := room - len("".join(cells)) - overhead) <= 0:
                    break
            if not block:
                return
            if marks:
                block = ["" if cell.strip() in marks else cell for cell in block]
            yield {name: block[position::width] for position, name in enumerate(self.names)}

    def _rows(
        self, quoted: bool, advance: Progress | None = None
    ) -> Iterator[tuple[int, list[str]]]:
        """Yield the line on which each row starts, and its cells."""
        delimiter, names, first_line, padded, _ = self.dialect
        lines = lines_of(self.file, self._options, advance)
        reader = csv.reader(
            itertools.islice(lines, first_line - 1, None),
            delimiter=delimiter,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=padded,
            strict=True,
        )
        line, skipped, width, last_name = first_line, self.skipped, len(names), names[-1]
        try:
            for cells in reader:
                is_usual = (
                    len(cells) == width and cells[0].strip() and cells[-1].strip() != last_name
                )
                if line not in skipped and (is_usual or self._is_row(line, cells)):
                    yield line, cells
                line = first_line + reader.line_num
        except csv.Error as error:
            raise _MalformedError(
                f"{self.file}: line {line}: a cell does not end as it should ({error}); "
                'if a " that opens it is part of the text, use --quoting none'
            ) from None

    def _is_row(self, line: int, cells: list[str]) -> bool:
        """Tell data from an empty row or a repeated header, and remove a trailing delimiter."""
        delimiter, names, first_line, _, trailing = self.dialect
        if not any(map(str.strip, cells)):
            # In a table of one column, "" tells an empty cell from an empty line.
            return cells == [""] and len(names) == 1
        if trailing and len(cells) == len(names) + 1 and not cells[-1].strip():
            cells.pop()
        if len(cells) != len(names):
            raise _MalformedError(
                f"{self.file}: line {line}: expected {len(names)} cells separated by "
                f"{delimiter!r}, found {len(cells)}: {delimiter.join(cells)[:80]!r}; correct the "
                f"line, leave it out with --skip-line {line}, or set --delimiter, --quoting or "
                "--header-line"
            )
        # Files that were joined repeat the header. In one column, the same word may well be data.
        may_repeat = len(names) > 1 or (line == first_line and self._options.names)
        return not may_repeat or [cell.strip('\ufeff" ') for cell in cells] != names

    def _quotes_cells(self) -> bool:
        """Tell a file that quotes its cells from one whose quotes are part of the text."""
        if not any('"' in line for line in lines_of(self.file, self._options)):
            return True
        lines, stray = 0, False
        try:
            for _, cells in self._rows(quoted=False):
                lines += 1
                stray = stray or any('"' in cell and cell[0] != '"' for cell in cells)
        except _MalformedError:
            return True
        try:
            rows = sum(1 for _ in self._rows(quoted=True))
        except _MalformedError:
            return False
        if rows != lines:
            raise ValueError(
                f'{self.file}: there are {rows:,} rows if " quotes cells, and {lines:,} if it '
                "is part of the text; choose with --quoting double or --quoting none"
            )
        return not stray
