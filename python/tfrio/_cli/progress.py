"""Progress bars, for terminals only."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from tfrio._index import FileSet

# Quick jobs finish before a bar would appear.
_DELAY_SECONDS = 0.5


def progress(
    description: str, total: int | None, unit: str, items: Iterable[Any] | None = None
) -> tqdm[Any]:
    """Return a bar on standard error, which does nothing unless that is a terminal.

    Iterating over it yields `items` and counts them, which is quicker than an `update` for each.
    """
    return tqdm(
        items,
        desc=description,
        total=total,
        unit=unit if unit == "B" else f" {unit}",
        unit_scale=unit != "files",
        disable=None,
        leave=False,
        delay=_DELAY_SECONDS,
    )


@contextmanager
def tracked(description: str, files: FileSet) -> Iterator[FileSet]:
    """Return the same files, with a bar that follows how much of them has been read."""
    # Following a read slows it a little, and finding a remote file's size takes a request.
    if not sys.stderr.isatty():
        yield files
        return
    sizes = [file.size() for file in files.files if file.is_local and file.is_seekable()]
    with progress(description, sum(sizes) if len(sizes) == len(files.files) else None, "B") as bar:
        yield replace(files, progress=bar.update)
