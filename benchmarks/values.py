"""Comparing values across processes, whatever containers each peer returns them in."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from benchmarks.workloads import Columns

Row: TypeAlias = dict[str, Any]


def rows_of(columns: Columns) -> Iterator[Row]:
    for values in zip(*columns.values(), strict=True):
        yield dict(zip(columns, values, strict=True))


def split_rows(values: Any, splits: Any) -> list[Any]:
    return [values[start:end] for start, end in itertools.pairwise(splits)]


def record_row(record: bytes) -> Row:
    return {"record": record}


def fingerprints(rows: Iterable[Row]) -> list[bytes]:
    """Hash the names and the flattened values of each row."""
    hashes = []
    for row in rows:
        digest = hashlib.sha256()
        for name in sorted(row):
            data = _flat_bytes(row[name])
            digest.update(b"%s:%d:%s" % (name.encode(), len(data), data))
        hashes.append(digest.digest())
    return hashes


def _flat_bytes(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
        return b"".join(map(_flat_bytes, value))
    array = np.asarray(value)
    # Python's numbers arrive as int64 and float64, and DALI's strings as uint8.
    return (array.astype(np.float32) if array.dtype.kind == "f" else array).tobytes()
