"""A `Source` of rows of one length, cut from the lists of all records joined end to end."""

from __future__ import annotations

import hashlib
import os
from functools import cached_property
from typing import Any

import numpy as np

from tfrio import _core
from tfrio._arguments import positive_int
from tfrio._arrays import INT64, STRING, Array, Offsets, lengths_of, positions, splits_of, spread
from tfrio._errors import DataLossError
from tfrio._index import Arrays, Catalog, Index
from tfrio._read import Items, Records, Source
from tfrio._schema import FixedLenFeature, StoredKey, as_specs, encode_example
from tfrio._steps.step_index import StepIndexes, read_checked, records_of

_ADDED_KEYS = ("segment_ids", "positions")
_ADDED_DTYPE = np.dtype(np.int32)


def pack(
    source: Source, key: str, length: int, *, index: str | os.PathLike[str] | None = None
) -> Source:
    """Join the lists under `key`, in the source's order, and cut them into rows of `length`.

    One checked pass over the records counts their values. After it, a row reads only the records
    that it is cut from.

    Args:
        source: Records, such as documents. With no schema, `key` is read as int64.
        key: The feature that holds each record's list of numbers, by its keys joined with "/".
        length: The number of values in a row.
        index: A folder that keeps the counts, as for `windows`.

    Returns:
        Items of `{key, "segment_ids", "positions"}`, each an array of `length`. A segment is the
        part of one record in one row. Segments count from 1 in each row, and positions from 0 in
        each segment. The last row is padded with zeros.

    Raises:
        ValueError: `key` is not in the schema, is not a list of numbers, or is in no record.
        ParseError: A record does not fit the schema.
        DataLossError: A record is damaged, or an index is stale.

    Examples:
        >>> with tfrio.TFRecordWriter("corpus") as writer:
        ...     writer.write_batch({"tokens": [[1, 2, 3], [4, 5]]})
        >>> rows = tfrio.pack(tfrio.Source("corpus"), "tokens", 4)
        >>> [rows[0][key].tolist() for key in ("tokens", "segment_ids", "positions")]
        [[1, 2, 3, 4], [1, 1, 1, 2], [0, 1, 2, 0]]
    """
    if key in _ADDED_KEYS:
        raise ValueError(f"{key!r} cannot be packed, since each row has a {key!r} of its own")
    if (length := positive_int("length", length)) > np.iinfo(_ADDED_DTYPE).max:
        raise ValueError(f"length must be less than 2**31, not {length}")
    items = Packed(source, key, length, index)
    if len(source) and not len(items):
        raise ValueError(f"no record of {source!r} has any values under {key!r}")
    return Source._of(items, f"rows of {length} packed from {source!r}")


class Packed(Items):
    """The rows. A document is a record's list, and is numbered by its place in the source."""

    def __init__(self, source: Source, key: str, length: int, index: Index) -> None:
        self._source, self._records = source, records_of(source)
        self._key, self._length = key, length
        self._stored = _stored_key(self._records, key)
        self.catalog: Catalog = self._records.catalog
        self.features = {
            key: FixedLenFeature([length], self._stored.dtype),
            **dict.fromkeys(_ADDED_KEYS, FixedLenFeature([length], _ADDED_DTYPE)),
        }
        stored = self._stored
        identity = ["values", stored.key, stored.feature_list, stored.raw and stored.dtype.itemsize]
        numbers = source._selected(np.arange(len(source)))
        counts = StepIndexes(self.catalog, numbers, identity, self._count, index).steps
        # Where each document starts among all the values, and where the last one ends.
        self._starts = splits_of(counts)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_decoder"}

    def __len__(self) -> int:
        return -(-self._starts.item(-1) // self._length)

    @cached_property
    def fingerprint(self) -> str:
        cuts = hashlib.blake2b(repr((self._key, self._length)).encode(), digest_size=8)
        cuts.update(self._starts.data)
        return f"{self._source._fingerprint}:{cuts.hexdigest()}"

    @property
    def schema(self) -> object:
        return self.features

    @property
    def mean_size(self) -> int:
        return self._length * (self._stored.dtype.itemsize + 2 * _ADDED_DTYPE.itemsize)

    def locate(self, number: int) -> tuple[str, int]:
        """Name the record in which the row starts."""
        document = self._starts.searchsorted([number * self._length], "right") - 1
        return self._records.locate(int(self._source._selected(document)[0]))

    def record(self, number: int) -> bytes:
        """Return the row as an Example that `features` reads."""
        return encode_example(self.example(number), self.features)

    def examples(self, numbers: Offsets) -> list[Any]:
        batch = self.batch(numbers)
        return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]

    def batch(self, numbers: Offsets) -> dict[str, Array]:
        starts, begins = self._starts, numbers * self._length
        firsts = starts.searchsorted(begins, "right") - 1
        stops = starts[:-1].searchsorted(begins + self._length)

        # Each row has a segment of each of its documents.
        row_splits = splits_of(stops - firsts)
        documents = spread(firsts, row_splits) + positions(row_splits)
        begins = spread(begins, row_splits)
        skipped = np.maximum(begins - starts[documents], 0)
        sizes = np.minimum(starts[documents + 1], begins + self._length)
        sizes -= starts[documents] + skipped

        distinct, which = np.unique(documents, return_inverse=True)
        values, splits = self._read(distinct)
        rows = _core.pack_rows(values, splits[which] + skipped, sizes, row_splits, self._length)
        return dict(zip((self._key, *_ADDED_KEYS), rows, strict=True))

    @cached_property
    def _decoder(self) -> _core.Schema:
        return _core.Schema([self._stored.column(0)], _values_and_splits)

    def _count(self, file: int, records: Offsets) -> Arrays:
        batches = read_checked(self.catalog, file, records, self._decoder)
        return {"steps": np.concatenate([lengths_of(splits) for _, _, (_, splits) in batches])}

    def _read(self, documents: Offsets) -> tuple[Array, Offsets]:
        numbers = self._source._selected(documents)
        values, splits = self._records.read(numbers, self._decoder)
        differs = lengths_of(splits) != self._starts[documents + 1] - self._starts[documents]
        if differs.any():
            path, record = self._records.locate(int(numbers[differs.argmax()]))
            reason = f"the length of {self._key!r} has changed, so the index is stale; delete it"
            raise DataLossError(f"{path}: record {record}: {reason}", path=path, record=record)
        return values, splits


def _stored_key(records: Records, name: str) -> StoredKey:
    """Return the key that holds a feature's numbers, to be read as a flat list."""
    context, lists = as_specs(records.features), as_specs(records.sequence_features)
    if not context and not lists:
        return StoredKey(name, INT64, required=True)
    if name not in context and name not in lists:
        raise ValueError(f"the schema has no feature {name!r}; it has {[*context, *lists][:100]}")
    spec = context.get(name) or lists[name]
    try:
        keys = (spec._division(name, 1) if name in context else spec._list_division(name)).keys
    except ValueError:
        keys = []
    is_flat = len(keys) == 1 and keys[0].width == 1 and spec._shape_key(name) is None
    if not is_flat or keys[0].stored.dtype == STRING:
        raise ValueError(
            f"{name!r} is a {spec!r}, but pack needs a list of numbers, such as a "
            "RaggedFeature('int32') or a RawFeature([-1], 'uint16')"
        )
    return keys[0].stored._replace(shape=None)


def _values_and_splits(decoded: dict[int, Any]) -> tuple[Array, Offsets]:
    values, splits, steps, _ = decoded[0]
    return values, splits if steps is None else splits[steps]
