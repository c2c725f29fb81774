"""One pass over some files that counts every record and decodes a sample of each file."""

from __future__ import annotations

import itertools
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from tfrio import Damage
from tfrio._cli.progress import tracked
from tfrio._compression import compression_of
from tfrio._index import FileSet, check_files
from tfrio._survey import Profile, Range

_RECORDS_AT_ONCE = 1024


class FileSummary(NamedTuple):
    path: str
    compression: str
    size: int | None
    records: int


@dataclass
class Contents:
    files: list[FileSummary] = field(default_factory=list)
    damage: list[Damage] = field(default_factory=list)
    records: int = 0
    record_sizes: Range = field(default_factory=Range)
    payload_bytes: int = 0
    sample: Profile = field(default_factory=Profile)

    @property
    def sampled(self) -> bool:
        return self.sample.payloads.total() < self.records

    def add_sizes(self, sizes: list[int]) -> None:
        self.records += len(sizes)
        self.payload_bytes += sum(sizes)
        self.record_sizes.add(min(sizes))
        self.record_sizes.add(max(sizes))


def read_contents(files: FileSet, limit: int | None) -> Contents:
    contents = Contents()

    def read(files: FileSet) -> int:
        for done, one in enumerate(files.each()):
            # What a short file leaves of its share of the sample goes to the files after it.
            taken = contents.sample.payloads.total()
            share = limit and -((taken - limit) // (len(files.files) - done))
            before = contents.records
            with closing(one.records()) as reader:
                for record in itertools.islice(reader, share):
                    contents.sample.add_any(record, *reader._location[:2])
                    contents.add_sizes([len(record)])
                while sizes := list(map(len, itertools.islice(reader, _RECORDS_AT_ONCE))):
                    contents.add_sizes(sizes)
            contents.files.append(_summary(one, contents.records - before))
        return contents.records

    with tracked("reading", files) as files:
        contents.damage = check_files(files, read).damage
    return contents


def _summary(one: FileSet, records: int) -> FileSummary:
    [file] = one.files
    if not file.is_seekable():
        return FileSummary(str(file), "unknown", None, records)
    compression = compression_of(file, one.compression).lower() or "none"
    return FileSummary(str(file), compression, file.size(), records)
