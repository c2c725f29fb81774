"""Finding or building the step index of each file, which counts the steps of its records."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn, TypeAlias

import numpy as np

from tfrio import _core
from tfrio._arguments import thread_count
from tfrio._arrays import Offsets, splits_of
from tfrio._index import Arrays, Catalog, Index
from tfrio._read import Records, Source

_VERSION = 1
_BYTES_AT_ONCE = 8 << 20

# Takes a file's number and ascending numbers of records in it. The result has their "steps".
Build: TypeAlias = Callable[[int, Offsets], Arrays]


class StepIndexes:
    """The indexes that cover some of a catalog's records. `identity` is all that they depend on.

    `arrays` has each file's index. For each of the records, `files` and `rows` say where it is
    there, and `steps` how many steps it has.
    """

    def __init__(
        self,
        catalog: Catalog,
        numbers: Offsets,
        identity: Sequence[object],
        build: Build,
        index: Index,
    ) -> None:
        self._catalog, self._identity, self._build, self._index = catalog, identity, build, index
        firsts = splits_of(np.array(catalog.counts, np.int64))
        self.files = firsts.searchsorted(numbers, "right") - 1
        self.rows, self.steps = np.empty_like(numbers), np.empty_like(numbers)
        order = np.argsort(self.files, kind="stable")
        bounds = splits_of(np.bincount(self.files))

        def find(file: int) -> Arrays:
            own = order[bounds[file] : bounds[file + 1]]
            records = numbers[own] - firsts[file]
            wanted = np.flatnonzero(np.bincount(records))
            arrays = self._find(file, wanted)
            is_whole = len(arrays["steps"]) == catalog.counts[file]
            self.rows[own] = rows = records if is_whole else wanted.searchsorted(records)
            self.steps[own] = arrays["steps"][rows]
            return arrays

        used = np.flatnonzero(np.diff(bounds)).tolist()
        found = catalog.fileset.map(find, used, thread_count(None))
        self.arrays = dict(zip(used, found, strict=True))

    def _find(self, file: int, records: Offsets) -> Arrays:
        """Load or build an index of `records`. One of the whole file serves any."""
        count = self._catalog.counts[file]
        kind = f"steps-{_digest(repr([_VERSION, count, *self._identity]).encode())}"
        if len(records) < count:
            with suppress(_NotSaved):
                return self._catalog.derived(file, kind, _refuse, self._index)
            kind += f"-{_digest(records.tobytes())}"
        return self._catalog.derived(file, kind, lambda: self._build(file, records), self._index)


def records_of(source: Source) -> Records:
    records = source._items if isinstance(source, Source) else None
    if not isinstance(records, Records):
        raise TypeError(f"source must be a Source of records, not {source!r}")
    return records


def read_checked(
    catalog: Catalog, file: int, records: Offsets, schema: _core.Schema | None
) -> Iterator[tuple[_core.RecordTable, Offsets, Any]]:
    """Read some records of a file in batches. Yield each after its table and its places there."""
    options = replace(catalog.fileset, check_crc=True).options()
    numbers = records + sum(catalog.counts[:file])
    at_once = max(_BYTES_AT_ONCE // max(catalog.mean_record_size, 1), 1)
    for start in range(0, len(numbers), at_once):
        table, positions = catalog.fetch(numbers[start : start + at_once])
        yield table, positions, table.read(positions, schema, options)


class _NotSaved(Exception):
    pass


def _refuse() -> NoReturn:
    raise _NotSaved


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()
