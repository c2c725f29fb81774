"""Where a key's values lie in a record, and how some of them make a smaller record."""

from __future__ import annotations

from typing import NamedTuple

from tfrio import _core
from tfrio._arrays import Offsets
from tfrio._schema import StepKey, StoredKey

_CONTEXT, _FEATURE_LISTS = 1, 2
# The fields from a Feature to its run of values, and where that is cut, by the kind of dtype.
_RUNS = {"O": ((1,), "fields"), "f": ((2, 1), "")}
_INTEGERS = (3, 1), "varints"
_RAW = (1, 1), ""


class Key(NamedTuple):
    """A stored key. `_core.locate_values` takes the first four fields.

    A saved step index is named after the `repr` of its keys.
    """

    map_field: int
    name: bytes
    path: tuple[int, ...] = ()
    cut_at: str = ""
    # The values in a row, or the bytes where they are not cut. 0 keeps the key's entry whole.
    width: int = 0
    # The key that says how many rows each step has. Without one, a step is a row.
    lengths: Key | None = None

    @classmethod
    def whole(cls, stored: StoredKey) -> Key:
        return cls(_FEATURE_LISTS if stored.feature_list else _CONTEXT, stored.key.encode())

    @classmethod
    def divided(cls, key: StepKey) -> Key:
        stored, values, lengths = key
        if stored.feature_list:
            return cls.whole(stored)._replace(cut_at="fields", width=1)
        path, cut_at = _RAW if stored.raw else _RUNS.get(stored.dtype.kind, _INTEGERS)
        size = 1 if cut_at else stored.dtype.itemsize if stored.raw else 4
        outer = None if lengths is None else cls.divided(lengths)
        return cls(_CONTEXT, stored.key.encode(), path, cut_at, values * size, outer)

    def size(self, bounds: Offsets) -> int:
        """Count what `locate_values` found, in the unit of `width`."""
        return len(bounds) - 1 if self.cut_at else int(bounds[1] - bounds[0])

    def cut_from(self, record: bytes, bounds: Offsets) -> bytes:
        """Return a record that holds what `locate_values` found, and nothing else."""
        return self.record_of([record[bounds[0] : bounds[-1]]])

    def record_of(self, ranges: list[bytes]) -> bytes:
        """Return a record that holds `ranges` of this key's run. Joined records are one record."""
        size = sum(map(len, ranges))
        head = bytearray()
        for number in (*self.path[::-1], 2):
            head = _field_head(number, len(head) + size) + head
        head = _field_head(1, len(self.name)) + self.name + head
        for number in (1, self.map_field):
            head = _field_head(number, len(head) + size) + head
        return b"".join([head, *ranges])


def in_usual_encoding(record: bytes) -> bytes:
    """Encode a record again, so that each key's values are in one run."""
    return _core.encode(*_core.decode_with_kinds(record))


def _field_head(number: int, size: int) -> bytearray:
    head = bytearray([number << 3 | 2])
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    head.append(size)
    return head
