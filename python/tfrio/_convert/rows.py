"""Reads the rows of a delimited file as columns of text.

pyarrow does the parsing. It is lenient about quotes, and would let a stray one swallow the rows
that follow, so each block is checked first, and cut where a row ends.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfrio._convert.layout import Layout
from tfrio._convert.settings import Advance
from tfrio._convert.text import Block, read_blocks
from tfrio._files.paths import File

# A quote that is still open after this many bytes is taken never to close.
_MAX_QUOTED_ROW = 2**26
_QUOTED_CELL = rb'"[^"]*(?:""[^"]*)*"'


class _MalformedError(ValueError):
    """The file does not split into rows of equal length by the rules in use."""


@dataclass(frozen=True)
class Rows:
    file: File
    encoding: str | None
    layout: Layout
    quoted: bool = True
    # Refuse a quote inside a cell that does not start with one.
    strict: bool = False

    def tables(self, advance: Advance = lambda _: None) -> Iterator[pa.Table]:
        """Yield string columns named by their position. An empty cell is null."""
        blocks = self._below_header(advance)
        for block in self._whole_rows(blocks) if self.quoted else blocks:
            table = self._parse(block)
            if table.num_rows:
                yield _without_empty_rows(table)

    def with_detected_quoting(self) -> Rows:
        """Tell a file that quotes its cells from one whose quotes are part of the text."""
        if not any(b'"' in block.data for block in self._below_header(lambda _: None)):
            return self
        literal = replace(self, quoted=False)
        lines = literal._count()
        if lines is None:
            return self
        rows = replace(self, strict=True)._count()
        if rows is None:
            return literal
        if rows != lines:
            raise ValueError(
                f'{self.file.name}: there are {rows:,} rows if " quotes cells, and {lines:,} if it '
                "is part of the text; choose with --quoting double or --quoting none"
            )
        return self

    def _count(self) -> int | None:
        try:
            return sum(table.num_rows for table in self.tables())
        except _MalformedError:
            return None

    def _below_header(self, advance: Advance) -> Iterator[Block]:
        for block in read_blocks(self.file, self.encoding, advance):
            if (above := self.layout.first_line - block.line) > 0:
                block = block.after(sum(map(len, block.data.splitlines(keepends=True)[:above])))
            if block.data:
                yield block

    def _whole_rows(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Cut the blocks anew, so that none ends inside quotes."""
        rest = None
        for block in blocks:
            if rest:
                block = Block(rest.data + block.data, rest.line)
            end = self._end_of_valid_rows(block.data)
            if end:
                yield Block(block.data[:end], block.line)
            rest = block.after(end) if end < len(block.data) else None
            # The row may go on in the next block if one more quote would make it valid.
            if rest and (
                len(rest.data) > _MAX_QUOTED_ROW or not self._end_of_valid_rows(rest.data + b'"\n')
            ):
                break
        if rest:
            raise _MalformedError(
                f'{self.file.name}: line {rest.line}: a " opens a cell but none closes it at the '
                "cell's end; if quotes are part of the text, use --quoting none"
            )

    def _end_of_valid_rows(self, data: bytes) -> int:
        if b'"' not in data:
            return len(data)
        breaks = rb"\r\n" + re.escape(self.layout.delimiter.encode())
        cell_start = rb"(?<![^%b])" % breaks
        if self.layout.padded:
            cell_start += rb"|(?<=%b )" % re.escape(self.layout.delimiter.encode())
        quote = rb"(?:%b)%b(?=[%b])" % (cell_start, _QUOTED_CELL, breaks)
        if not self.strict:
            quote += rb'|(?!%b)"' % cell_start
        match = re.match(rb'(?:[^"\r\n]*(?:(?:%b)[^"\r\n]*)*[\r\n])*' % quote, data)
        assert match
        return match.end()

    def _parse(self, block: Block) -> pa.Table:
        data = self._without_padding(block.data) if self.layout.padded else block.data
        width = len(self.layout.names)
        table, ragged = self._split(data, width)
        if ragged and ragged.actual_columns == width + 1:
            # Some programs end each row but the header with a delimiter.
            wider, still_ragged = self._split(data, width + 1)
            if not still_ragged and wider.column(width).null_count == wider.num_rows:
                return wider.remove_column(width)
        if ragged:
            text = re.escape(ragged.text.encode())
            found = re.search(rb"(?<![^\r\n])%b[\r\n]" % text, data)
            line = Block(data, block.line).line_at(found.start() if found else 0)
            raise _MalformedError(
                f"{self.file.name}: line {line}: expected {width} cells separated by "
                f"{self.layout.delimiter!r}, found {ragged.actual_columns}: {ragged.text[:80]!r}; "
                "correct the line, or set --delimiter, --quoting or --header-line"
            )
        return table

    def _without_padding(self, data: bytes) -> bytes:
        delimiter = re.escape(self.layout.delimiter.encode())
        cell = _QUOTED_CELL + b"|" if self.quoted else b""
        pattern = rb"((?:%b[^\r\n%b]*)(?:[\r\n]|(%b)))(?(2) ?)" % (cell, delimiter, delimiter)
        return re.sub(pattern, rb"\1", data)

    def _split(self, data: bytes, width: int) -> tuple[pa.Table, pyarrow.csv.InvalidRow | None]:
        """Return the rows of `width` cells, and the first of the others that is not empty."""
        ragged: list[pyarrow.csv.InvalidRow] = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            if not ragged and row.text.replace(self.layout.delimiter, "").strip():
                ragged.append(row)
            return "skip"

        names = [str(position) for position in range(width)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.layout.delimiter,
                quote_char='"' if self.quoted else False,
                newlines_in_values=True,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return table, ragged[0] if ragged else None


def _without_empty_rows(table: pa.Table) -> pa.Table:
    filled = []
    for column in table.columns:
        filled.append(pc.invert(pc.utf8_is_space(column)).fill_null(False))
        if pc.all(filled[-1]).as_py():
            return table
    return table.filter(functools.reduce(pc.or_, filled))
