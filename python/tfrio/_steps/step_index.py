"""The step index of a file: where each step's bytes are, and their checksums.

A mark is an offset in a record, above the CRC-32C of the key's bytes up to there. A divided key
has a mark before each step and one after the last, so any run of steps is checked in one call.
A whole key has two marks.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import NoReturn

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets, splits_of
from tfrio._errors import DataLossError, ParseError, parse_error
from tfrio._index import FRAMING_SIZE, Arrays, Catalog, Index
from tfrio._read import located
from tfrio._steps.features import Feature
from tfrio._steps.keys import in_usual_encoding
from tfrio._storage import HEADER_SIZE

_VERSION = 1
# In place of a record's start: its marks are those of `in_usual_encoding` of it.
UNUSUAL = -1


class StepIndex:
    """Some or all of one file's records, by row."""

    def __init__(self, arrays: Arrays) -> None:
        self.records, self.starts, self.steps = (arrays[n] for n in ("records", "starts", "steps"))
        self.first_steps = splits_of(self.steps)
        self.marks = [arrays[f"marks{number}"] for number in range(len(arrays) - 3)]


def find_index(
    catalog: Catalog, file: int, records: Offsets, features: Sequence[Feature], index: Index
) -> StepIndex:
    """Load or build an index that covers `records`, which are ascending numbers in the file."""
    identity = repr([_VERSION, catalog.counts[file], *(each.identity for each in features)])
    whole = f"steps-{_digest(identity.encode())}"

    def build() -> Arrays:
        return _build(catalog, file, records, features)

    def refuse() -> NoReturn:
        raise _NotSaved

    if len(records) == catalog.counts[file]:
        return StepIndex(catalog.derived(file, whole, build, index))
    with suppress(_NotSaved):
        return StepIndex(catalog.derived(file, whole, refuse, index))
    return StepIndex(catalog.derived(file, f"{whole}-{_digest(records.tobytes())}", build, index))


class _NotSaved(Exception):
    pass


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def _build(catalog: Catalog, file: int, records: Offsets, features: Sequence[Feature]) -> Arrays:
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
    options = replace(catalog.fileset, check_crc=True).options()
    numbers = records + sum(catalog.counts[:file])
    at_once = max((8 << 20) // max(catalog.mean_record_size, 1), 1)
    for start in range(0, len(numbers), at_once):
        table, positions = catalog.fetch(numbers[start : start + at_once])
        for position, record in zip(positions, table.read(positions, None, options), strict=True):
            yield table.locate(position)[2], bytes(record)


def _mark(
    record: bytes, features: Sequence[Feature], origin: tuple[str, int]
) -> tuple[int, list[Offsets]] | None:
    """Return a record's number of steps and each key's marks, unless a key cannot be located."""
    if len(record) >= 2**31:
        raise parse_error("a record of 2 GiB or more cannot be divided into steps", *origin)
    counts, marks = {}, []
    for feature in features:
        found = [bounds for key in feature.keys if (bounds := key.locate(record)) is not None]
        if len(found) < len(feature.keys):
            return None
        try:
            count, divided = feature.divide(record, found)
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
            feature.parse(feature.spec, record)
        except ParseError as error:
            raise located(error, *origin, feature.name) from None
    if (marked := _mark(in_usual_encoding(record), features, origin)) is None:
        raise parse_error("its values cannot be divided into steps", *origin)
    return marked
