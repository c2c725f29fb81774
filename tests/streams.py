"""File objects that behave as awkwardly as real ones do, and a reader that keeps its losses."""

import gzip
import io
import zlib

import numpy as np

import tfrio

COMPRESS = {"": bytes, "GZIP": lambda data: gzip.compress(data, mtime=0), "ZLIB": zlib.compress}
DECOMPRESS = {"": bytes, "GZIP": gzip.decompress, "ZLIB": zlib.decompress}


class Trickle:
    """A stream that cannot seek and gives `step` bytes a call; at the end it raises any `error`."""

    def __init__(self, data, step, error=None):
        self._data, self._step, self._error = io.BytesIO(data), step, error

    def read(self, size):
        chunk = self._data.read(min(size, self._step))
        if not chunk and self._error:
            raise self._error
        return chunk


def payloads(count, size=40, seed=0):
    """Distinct records of up to `size` bytes and a number."""
    rng = np.random.default_rng(seed)
    return [b"%d:" % i + rng.bytes(rng.integers(size)) for i in range(count)]


def read_until_error(source, **options):
    """Return the records, and the DataLossError that ended them or None."""
    records = []
    try:
        for record in tfrio.read_records(source, **options):
            records.append(record)
    except tfrio.DataLossError as error:
        return records, error
    return records, None


def read_with_damage(source, **options):
    damage = []
    return list(tfrio.read_records(source, on_damage=damage.append, **options)), damage


def flipped(data, bit):
    changed = bytearray(data)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)
