"""A set of files and the options to read them with: where every reader starts."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from tfrio import _core
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, int_at_least
from tfrio._compression import (
    Options,
    Progress,
    Segment,
    Span,
    open_segments,
    open_span,
    stated_compression,
)
from tfrio._errors import DamageHandler
from tfrio._index.ahead import segments_ahead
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

    @classmethod
    def of(
        cls,
        paths: Paths,
        compression_type: Options = None,
        storage_options: Mapping[str, Any] | None = None,
        check_crc: bool = True,
        max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
        on_damage: DamageHandler | None = None,
    ) -> FileSet:
        """Check a public reader's arguments, and find the files that `paths` names."""
        if on_damage is not None and not callable(on_damage):
            raise TypeError(f"on_damage must be a function that takes a Damage, not {on_damage!r}")
        limit = int_at_least(0, "max_record_size", max_record_size)
        compression = stated_compression(compression_type)
        files = tuple(resolve(paths, storage_options))
        return cls(files, compression, bool(check_crc), limit, on_damage, storage_options)

    @property
    def is_local(self) -> bool:
        return all(file.is_local for file in self.files)

    def each(self) -> Iterator[FileSet]:
        """Yield a set for each file alone."""
        return (replace(self, files=(file,)) for file in self.files)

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
        return list(ordered_map(function, items, max(min(threads, count), 1), ahead=count))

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
        if threads > 1:
            return segments_ahead(self.files, self.compression, threads, self.progress)
        return open_segments(self.files, self.compression, self.progress)

    def records(self, *, decode: bool = False, span: Span | None = None) -> _core.RecordReader:
        return _core.RecordReader(self.segments(span=span), self.options(), decode=decode)

    def count(self, threads: int = 1) -> int:
        with closing(self.segments(threads)) as segments:
            return _core.count_records(segments, self.options())
