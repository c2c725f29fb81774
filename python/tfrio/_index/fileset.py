"""A set of files and the options to read them with: where every reader starts."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from tfrio import _core
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, int_at_least
from tfrio._compression import (
    Options,
    Progress,
    Segment,
    Span,
    open_span,
    stated_compression,
)
from tfrio._errors import DamageHandler
from tfrio._index.evidence import Evidence
from tfrio._index.in_order import open_in_order
from tfrio._pool import ordered_map
from tfrio._storage import (
    Compression,
    File,
    FileFingerprint,
    Paths,
    detect_compression,
    pin,
    resolve,
)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Opening a remote file is mostly waiting, so it is worth more threads than there are cores.
_THREADS_IF_REMOTE = 8


@dataclass(frozen=True)
class FileSet:
    """It holds nothing open, and can be pickled. `dataclasses.replace` changes an option."""

    files: tuple[File, ...]
    # None leaves it to each file's first bytes.
    compression: Compression | None = None
    check_crc: bool = True
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE
    on_damage: DamageHandler | None = None
    # For the indexes, as each file has its own. Kept out of the repr, since it holds credentials.
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)
    # With this, a scan cannot pass over large payloads unread.
    progress: Progress | None = None
    evidence: Evidence = field(default_factory=Evidence, repr=False)
    # Whether reading in order checks each file against the index beside it.
    uses_indexes: bool = True

    @classmethod
    def of(
        cls,
        paths: Paths,
        compression_type: Options = None,
        storage_options: Mapping[str, Any] | None = None,
        check_crc: bool = True,
        max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
        on_damage: DamageHandler | None = None,
        *,
        on_missing: DamageHandler | None = None,
        all_splits: bool = False,
        from_shell: bool = False,
    ) -> FileSet:
        """Check a public reader's arguments, and find the files that `paths` names.

        The last three are as for `resolve`. By default a missing shard goes to `on_damage`.
        """
        if on_damage is not None and not callable(on_damage):
            raise TypeError(f"on_damage must be a function that takes a Damage, not {on_damage!r}")
        limit = int_at_least(0, "max_record_size", max_record_size)
        compression = stated_compression(compression_type)
        report = on_damage if on_missing is None else on_missing
        files = resolve(
            paths, storage_options, report, all_splits=all_splits, from_shell=from_shell
        )
        return cls(
            tuple(files),
            compression,
            bool(check_crc),
            limit,
            on_damage,
            storage_options,
            evidence=Evidence.gather(files),
        )

    @cached_property
    def is_local(self) -> bool:
        return all(file.is_local for file in self.files)

    def only(self, files: Sequence[File]) -> FileSet:
        """Return a set of some of the files, in any order."""
        return replace(self, files=tuple(files), evidence=self.evidence.about(files))

    def each(self) -> Iterator[FileSet]:
        """Yield a set for each file alone."""
        return (self.only([file]) for file in self.files)

    def pinned(self, threads: int = 1) -> FileSet:
        """Hold the files to their present versions, for a reader that comes back to them."""
        hold = partial(pin, may_be_cut=self.on_damage is not None)
        files = self.map(hold, self.files, 1 if self.is_local else threads)
        return replace(self, files=tuple(files))

    def map(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item], threads: int
    ) -> list[_Result]:
        """Do a job for each of the files at once. An error is that of the first item that fails."""
        if threads > 1 and not self.is_local:
            threads = max(threads, _THREADS_IF_REMOTE)
        count = len(self.files)
        threads = max(min(threads, count), 1)
        return list(ordered_map(function, items, threads, ahead=count, waits=not self.is_local))

    def compression_of(self, ends: FileFingerprint) -> Compression:
        return detect_compression(ends.head) if self.compression is None else self.compression

    def options(self) -> _core.ReadOptions:
        return _core.ReadOptions(
            check_crc=self.check_crc, max_record_size=self.max_record_size, on_damage=self.on_damage
        )

    def segments(
        self, threads: int = 1, span: Span | None = None
    ) -> Generator[Segment, None, None]:
        """Open the files in turn, or a span of the only one.

        A segment stays open until the next is asked for. Up to `threads` fetch and inflate what
        comes next.
        """
        if span is not None:
            return open_span(self.files[0], span)
        # The core hides the segments from the garbage collector, and a handler may own its reader.
        fileset = self if self.on_damage is None else replace(self, on_damage=None)
        return open_in_order(fileset, threads)

    def records(self, *, decode: bool = False, span: Span | None = None) -> _core.RecordReader:
        return _core.RecordReader(self.segments(span=span), self.options(), decode=decode)

    def count(self, threads: int = 1) -> int:
        with closing(self.segments(threads)) as segments:
            return _core.count_records(segments, self.options())
