"""What the user asked for, and what every reader of tables offers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeAlias

if TYPE_CHECKING:
    import pyarrow as pa

Advance: TypeAlias = Callable[[int], object]
Warn: TypeAlias = Callable[[str], object]


@dataclass(frozen=True)
class Settings:
    """The command's options. None means that the data decides."""

    input_format: str | None
    output_format: str | None
    compression: str | None
    shards: int | None
    types: Mapping[str, str]
    drop: Collection[str]
    null: Collection[str]
    encoding: str | None
    delimiter: str | None
    quoting: str | None
    header_line: int | None
    names: list[str] | None
    decimal: str | None
    thousands: str | None

    def check_columns(self, names: Collection[str]) -> None:
        """Refuse options that name a column which is not among `names`."""
        for option, named in [("--type", self.types), ("--drop", self.drop)]:
            for name in named:
                if name not in names:
                    known = ", ".join(map(repr, names))
                    raise ValueError(f"{option} names {name!r}, but the columns are {known}")


class TableReader(Protocol):
    """Reads files as one table. Both methods report to `advance` how many bytes they have read."""

    def survey(self, advance: Advance) -> pa.Schema:
        """Choose the columns' types."""

    def tables(self, advance: Advance) -> Iterator[pa.Table]:
        """Yield the rows. A part may lack columns, or have types that widen to the chosen ones."""
