"""A set of files and the options to read them with: where every reader starts."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from tfrio import _core
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, int_at_least
from tfrio._errors import DamageHandler
from tfrio._files.compression import Options, stated_compression
from tfrio._files.files import File
from tfrio._files.formats import Compression
from tfrio._files.paths import Paths, resolve
from tfrio._files.segments import Segment, open_segments


@dataclass(frozen=True)
class FileSet:
    """It holds nothing open, and can be pickled. `dataclasses.replace` changes an option."""

    files: tuple[File, ...]
    # None leaves it to each file's first bytes.
    compression: Compression | None = None
    check_crc: bool = True
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE
    on_damage: DamageHandler | None = None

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
        return cls(files, compression, bool(check_crc), limit, on_damage)

    def each(self) -> Iterator[FileSet]:
        """Yield a set for each file alone."""
        return (replace(self, files=(file,)) for file in self.files)

    def options(self) -> _core.ReadOptions:
        return _core.ReadOptions(
            check_crc=self.check_crc, max_record_size=self.max_record_size, on_damage=self.on_damage
        )

    def segments(self, threads: int = 1) -> Generator[Segment, None, None]:
        """Open the files in turn. Up to `threads` may fetch and inflate what comes next."""
        return open_segments(self.files, self.compression)

    def records(self, *, decode: bool = False) -> _core.RecordReader:
        return _core.RecordReader(self.segments(), self.options(), decode=decode)

    def count(self) -> int:
        with closing(self.segments()) as segments:
            return _core.count_records(segments, self.options())
