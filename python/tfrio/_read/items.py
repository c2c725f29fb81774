"""What a `Source` holds: numbered items, which are usually the records of some files."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets
from tfrio._index import Catalog
from tfrio._read.origins import decode
from tfrio._schema import Features, compile_schema, copy_schema


class Items(ABC):
    """Threads may share it, and it can be pickled. Every number that it is given is in range."""

    # The files that neighbouring items can be loaded from together. Without, each is read alone.
    catalog: Catalog | None = None
    features: Features | None = None
    sequence_features: Features | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """What identifies the items in a loader's state, wherever their files are moved."""

    @property
    def old_fingerprint(self) -> str:
        """The fingerprint in states of versions 1 and 2."""
        return self.fingerprint

    @property
    @abstractmethod
    def schema(self) -> object:
        """What is equal for items that can share a batch, and only for those."""

    @property
    def mean_size(self) -> int:
        """The bytes that a loaded item holds."""
        return 1

    def bytes_before(self, numbers: Offsets) -> Offsets:
        """Count the bytes that the items before each of `numbers` hold when they are loaded."""
        return numbers * self.mean_size

    @abstractmethod
    def locate(self, number: int) -> tuple[str, int]:
        """Return the path of the item's file, and the number of its record in that file."""

    @abstractmethod
    def record(self, number: int) -> bytes: ...

    @abstractmethod
    def examples(self, numbers: Offsets) -> list[Any]: ...

    @abstractmethod
    def batch(self, numbers: Offsets) -> Any: ...

    def records(self, numbers: Offsets) -> list[bytes]:
        return list(map(self.record, numbers.tolist()))

    def example(self, number: int) -> Any:
        return self.examples(np.array([number], np.int64))[0]


class Examples(list[Any]):
    """Records that were decoded one by one, with the schema that tells how they form a batch."""

    features: Features | None = None
    sequence_features: Features | None = None


class Records(Items):
    """The records of a catalog, decoded by a schema or else as `decode_example` does."""

    def __init__(
        self, catalog: Catalog, features: Features | None, sequence_features: Features | None = None
    ) -> None:
        self.catalog: Catalog = catalog
        self.features = copy_schema(features)
        self.sequence_features = copy_schema(sequence_features)

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, (self.catalog, self.features, self.sequence_features)

    def __len__(self) -> int:
        return len(self.catalog)

    @property
    def fingerprint(self) -> str:
        return self.catalog.fingerprint

    @property
    def old_fingerprint(self) -> str:
        return self.catalog.old_fingerprint

    @property
    def schema(self) -> object:
        return self.features, self.sequence_features

    @property
    def mean_size(self) -> int:
        return self.catalog.mean_record_size

    def bytes_before(self, numbers: Offsets) -> Offsets:
        return self.catalog.bytes_before(numbers)

    @cached_property
    def batch_schema(self) -> _core.Schema | None:
        return optional_schema(self.features, self.sequence_features)

    @cached_property
    def single_schema(self) -> _core.Schema | None:
        return optional_schema(self.features, self.sequence_features, single=True)

    def locate(self, number: int) -> tuple[str, int]:
        return self.catalog.locate(number)

    def files_of(self, numbers: Offsets) -> Offsets:
        """Return the number of each record's file."""
        return self._ends.searchsorted(numbers, "right")

    def record(self, number: int) -> bytes:
        return self.records(np.array([number], np.int64))[0]

    def records(self, numbers: Offsets) -> list[bytes]:
        return list(self.read(numbers, None))

    def examples(self, numbers: Offsets) -> list[Any]:
        table, positions = self._find(numbers)
        if self.single_schema is not None:
            examples = Examples(table.read_each(positions, self.single_schema, self._options))
            examples.features, examples.sequence_features = self.features, self.sequence_features
            return examples
        payloads = table.read(positions, None, self._options)
        return [
            decode(None, payload, *table.locate(position)[:2])
            for payload, position in zip(payloads, positions.tolist(), strict=True)
        ]

    def batch(self, numbers: Offsets) -> Any:
        if self.batch_schema is None:
            raise ValueError("a batch needs a schema: give Source features, as from infer_features")
        return self.read(numbers, self.batch_schema)

    def read(self, numbers: Offsets, schema: _core.Schema | None) -> Any:
        """Return a batch by any schema or, with none, an array of the payloads."""
        table, positions = self._find(numbers)
        return table.read(positions, schema, self._options)

    @cached_property
    def _ends(self) -> Offsets:
        return np.cumsum(self.catalog.counts)

    @cached_property
    def _options(self) -> _core.ReadOptions:
        return self.catalog.fileset.options()

    @cached_property
    def _table(self) -> _core.RecordTable | None:
        is_mapped = self.catalog.is_local_and_plain
        return _core.RecordTable(self.catalog.shards()) if is_mapped else None

    def _find(self, numbers: Offsets) -> tuple[_core.RecordTable, Offsets]:
        return self.catalog.fetch(numbers) if self._table is None else (self._table, numbers)


def optional_schema(
    features: Features | None,
    sequence_features: Features | None,
    *,
    single: bool = False,
    threads: int = 1,
) -> _core.Schema | None:
    if features is None and sequence_features is None:
        return None
    return compile_schema(features, sequence_features, single=single, threads=threads)
