"""What a step index holds for `windows`: where each step's bytes are, and their checksums.

A mark is an offset in a record, above the CRC-32C of the key's bytes up to there. A divided key
has a mark before each step and one after the last, so any run of steps is checked in one call.
A whole key has two marks.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets, splits_of
from tfrio._errors import DataLossError, ParseError, parse_error
from tfrio._index import FRAMING_SIZE, Arrays, Catalog
from tfrio._read import located
from tfrio._steps.features import Feature
from tfrio._steps.keys import in_usual_encoding
from tfrio._steps.step_index import read_checked
from tfrio._storage import HEADER_SIZE

# In place of a record's start: its marks are those of `in_usual_encoding` of it.
UNUSUAL = -1


class Marks:
    """The index of some or all of one file's records, by row."""

    def __init__(self, arrays: Arrays) -> None:
        self.starts, self.first_steps = arrays["starts"], splits_of(arrays["steps"])
        count = sum(name.startswith("marks") for name in arrays)
        self.columns = [arrays[f"marks{number}"] for number in range(count)]


def mark_records(
    catalog: Catalog, features: Sequence[Feature], file: int, records: Offsets
) -> Arrays:
    starts, steps = np.empty((2, len(records)), np.int64)
    marks = [bytearray() for feature in features for _ in feature.keys]
    read = _stream if len(records) == catalog.counts[file] else _fetch
    for row, (offset, record) in enumerate(read(catalog, file, records)):
        origin = str(catalog.files[file]), int(records[row])
        starts[row] = offset + HEADER_SIZE
        if (marked := _mark(record, features, origin)) is None:
            starts[row], marked = UNUSUAL, _mark_unusual(record, features, origin)
        steps[row], own = marked
        for column, part in zip(marks, own, strict=True):
            column += part.data
    columns = {f"marks{n}": np.frombuffer(column, np.int64) for n, column in enumerate(marks)}
    return {"records": records, "starts": starts, "steps": steps} | columns


def _stream(catalog: Catalog, file: int, records: Offsets) -> Iterator[tuple[int, bytes]]:
    """Yield the offset and payload of every record, reading the file once."""
    path, offset, count = str(catalog.files[file]), 0, 0
    fileset = replace(catalog.fileset, files=(catalog.file(file),), check_crc=True)
    with closing(fileset.records()) as reader:
        for count, record in enumerate(reader, 1):
            if count <= len(records):
                yield offset, record
            offset += len(record) + FRAMING_SIZE
    if count != len(records):
        raise DataLossError(f"{path}: expected {len(records)} records, found {count}", path=path)


def _fetch(catalog: Catalog, file: int, records: Offsets) -> Iterator[tuple[int, bytes]]:
    """Yield the offset and payload of some records, reading no others."""
    for table, positions, payloads in read_checked(catalog, file, records, None):
        for position, record in zip(positions, payloads, strict=True):
            yield table.locate(position)[2], bytes(record)


def _mark(
    record: bytes, features: Sequence[Feature], origin: tuple[str, int]
) -> tuple[int, list[Offsets]] | None:
    """Return a record's number of steps and each key's marks, unless a key cannot be located."""
    if len(record) >= 2**31:
        raise parse_error("a record of 2 GiB or more cannot be divided into steps", *origin)
    found = _core.locate_values(record, [key[:4] for feature in features for key in feature.keys])
    if found is None:
        return None
    counts, marks, unused = {}, [], iter(found)
    for feature in features:
        try:
            count, divided = feature.divide(record, [next(unused) for _ in feature.keys])
        except ValueError as error:
            raise located(error, *origin, feature.name) from None
        if count is not None:
            counts[feature.name] = count
        marks += [bounds << 32 | _core.running_crc32c(record, bounds) for bounds in divided]
    if len(set(counts.values())) > 1:
        raise parse_error(f"the features have different numbers of steps: {counts}", *origin)
    return counts.popitem()[1], marks


def _mark_unusual(
    record: bytes, features: Sequence[Feature], origin: tuple[str, int]
) -> tuple[int, list[Offsets]]:
    for feature in features:
        try:
            feature.parser.one(record)
        except ParseError as error:
            raise located(error, *origin, feature.name) from None
    if (marked := _mark(in_usual_encoding(record), features, origin)) is None:
        raise parse_error("its values cannot be divided into steps", *origin)
    return marked
