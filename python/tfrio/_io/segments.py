"""Opening files for the scanner."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple


class Segment(NamedTuple):
    """A run of records in one open file, as the core takes it."""

    path: str
    # The descriptor of a regular file, which the core duplicates; or a function that returns the
    # next bytes of a stream, b"" at its end, and raises StreamError where it is damaged.
    source: int | Callable[[], bytes]
    # Nothing after damage can be trusted in a compressed stream.
    compressed: bool = False
    # What the file looks like, if not like records: the reason given for damage at byte 0.
    hint: str = ""
    # The offset and number of the first record. A stream must already stand at `start`.
    start: int = 0
    first_record: int = 0
    # Pass over `skip` records, then read `take`, or all. Finding fewer is damage.
    skip: int = 0
    take: int | None = None
