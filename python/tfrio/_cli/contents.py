"""One pass over some files that counts every record and decodes a sample of each file."""

from __future__ import annotations

import itertools
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tfrio import Damage, ParseError
from tfrio._cli.progress import tracked
from tfrio._compression import compression_of
from tfrio._index import FileSet
from tfrio._survey import Range, Survey, payload_kind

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
    # These two cover the sample alone.
    payloads: Counter[str] = field(default_factory=Counter)
    survey: Survey = field(default_factory=Survey)

    @property
    def sampled(self) -> bool:
        return self.payloads.total() < self.records

    def add_sizes(self, sizes: list[int]) -> None:
        self.records += len(sizes)
        self.payload_bytes += sum(sizes)
        self.record_sizes.add(min(sizes))
        self.record_sizes.add(max(sizes))

    def add_to_sample(self, record: bytes, path: str, number: int) -> None:
        try:
            kind = "SequenceExample" if self.survey.add(record, path, number) else "Example"
        except ParseError:
            kind = payload_kind(record)
        self.payloads[kind] += 1


def read_contents(files: FileSet, limit: int | None) -> Contents:
    contents = Contents()
    with tracked("reading", replace(files, on_damage=contents.damage.append)) as files:
        for done, one in enumerate(files.each()):
            # What a short file leaves of its share of the sample goes to the files after it.
            share = limit and -((contents.payloads.total() - limit) // (len(files.files) - done))
            before = contents.records
            with closing(one.records()) as reader:
                for record in itertools.islice(reader, share):
                    contents.add_to_sample(record, *reader._location[:2])
                    contents.add_sizes([len(record)])
                while sizes := list(map(len, itertools.islice(reader, _RECORDS_AT_ONCE))):
                    contents.add_sizes(sizes)
            contents.files.append(_summary(one, contents.records - before))
    return contents


def _summary(one: FileSet, records: int) -> FileSummary:
    [file] = one.files
    if not file.is_seekable():
        return FileSummary(str(file), "unknown", None, records)
    compression = compression_of(file, one.compression).lower() or "none"
    return FileSummary(str(file), compression, file.size(), records)
