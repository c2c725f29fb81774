"""One pass over some files that counts every record and decodes a sample of each file."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from tfrio import _core
from tfrio._arguments import read_options
from tfrio._cli.payloads import payload_kind
from tfrio._cli.progress import progress
from tfrio._errors import Damage, ParseError
from tfrio._files.paths import File
from tfrio._files.segments import compression_of, open_segments
from tfrio._read.survey import Range, Survey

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


def read_contents(
    files: Sequence[File], limit: int | None, compression_type: str | None, max_record_size: int
) -> Contents:
    contents = Contents()
    options = read_options(max_record_size=max_record_size, on_damage=contents.damage.append)
    with progress("reading", None, "records") as bar:
        for done, file in enumerate(files):
            bar.set_description(f"file {done + 1} of {len(files)}", refresh=False)
            # What a short file leaves of its share of the sample goes to the files after it.
            share = limit and -((contents.payloads.total() - limit) // (len(files) - done))
            segments = open_segments([file], compression_type)
            before = contents.records
            with closing(_core.RecordReader(segments, options)) as reader:
                for sizes in _sizes(reader, share, contents):
                    contents.add_sizes(sizes)
                    bar.update(len(sizes))
            contents.files.append(_summary(file, contents.records - before, compression_type))
    return contents


def _summary(file: File, records: int, compression_type: str | None) -> FileSummary:
    if not file.is_seekable():
        return FileSummary(file.name, "unknown", None, records)
    compression = compression_of(file, compression_type).lower() or "none"
    return FileSummary(file.name, compression, file.size(), records)


def _sizes(
    reader: _core.RecordReader, share: int | None, contents: Contents
) -> Iterator[list[int]]:
    """Yield the sizes of the records, some at a time, and add the first `share` to the sample."""
    for record in itertools.islice(reader, share):
        contents.add_to_sample(record, *reader._location[:2])
        yield [len(record)]
    while sizes := list(map(len, itertools.islice(reader, _RECORDS_AT_ONCE))):
        yield sizes
