"""What the readers of tables share."""

from __future__ import annotations

from collections.abc import Generator

from tfrio._cli.convert.options import Options
from tfrio._compression import Progress, read_lines
from tfrio._storage import File

BLOCK_SIZE = 2**20


def block_size(columns: int) -> int:
    """Return how many bytes of a table to hold at once.

    Each column of a block has a fixed cost, so a wide table gets no fewer rows than a narrow one.
    """
    return BLOCK_SIZE * (1 + columns // 256)


def lines_of(
    file: File, options: Options, advance: Progress | None = None
) -> Generator[str, None, None]:
    remedy = "name its encoding, as in --encoding cp1252"
    return read_lines(file, options.encoding, advance, remedy)
