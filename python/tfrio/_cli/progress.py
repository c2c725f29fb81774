"""Progress bars, for terminals only."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NoReturn

from tqdm import tqdm

from tfrio._files.paths import File

# Quick jobs finish before a bar would appear.
_DELAY_SECONDS = 0.5


def progress(description: str, total: int | None, unit: str) -> tqdm[NoReturn]:
    """Return a bar on standard error, which does nothing unless that is a terminal."""
    return tqdm(
        desc=description,
        total=total,
        unit=unit if unit == "B" else f" {unit.strip()}",
        unit_scale=unit.strip() not in ("file", "files"),
        disable=None,
        leave=False,
        delay=_DELAY_SECONDS,
    )


def each_file(description: str, files: Sequence[File]) -> Iterator[File]:
    with progress(description, len(files), "files") as bar:
        for file in files:
            yield file
            bar.update()
