"""Where a key's values lie in a record, and how some of them make a smaller record."""

from __future__ import annotations

from typing import NamedTuple

from tfrio import _core
from tfrio._arrays import Offsets
from tfrio._schema import Part

_CONTEXT, _FEATURE_LISTS = 1, 2
# The fields from a Feature to its run of values, and where that is cut, by the kind of dtype.
_RUNS = {"O": ((1,), "fields"), "f": ((2, 1), "")}
_INTEGERS = (3, 1), "varints"
_RAW = (1, 1), ""


class Key(NamedTuple):
    """A stored key. The first four fields are the arguments of `_core.locate_values`."""

    map_field: int
    name: bytes
    path: tuple[int, ...] = ()
    cut_at: str = ""
    # The values in a row, or the bytes where they are not cut. 0 keeps the key's entry whole.
    width: int = 0
    # The key that says how many rows each step has. Without one, a step is a row.
    lengths: Key | None = None

    @classmethod
    def whole(cls, part: Part) -> Key:
        return cls(_FEATURE_LISTS if part.feature_list else _CONTEXT, part.key.encode())

    @classmethod
    def divided(cls, part: Part, values: int = 1, lengths: Key | None = None) -> Key:
        """Return the key of `part`, in rows of so many `values`."""
        if part.feature_list:
            return cls.whole(part)._replace(cut_at="fields", width=1)
        path, cut_at = _RAW if part.raw else _RUNS.get(part.dtype.kind, _INTEGERS)
        size = 1 if cut_at else part.dtype.itemsize if part.raw else 4
        return cls(_CONTEXT, part.key.encode(), path, cut_at, values * size, lengths)

    def locate(self, record: bytes) -> Offsets | None:
        return _core.locate_values(record, *self[:4])

    def size(self, bounds: Offsets) -> int:
        """Count what `locate` found, in the unit of `width`."""
        return len(bounds) - 1 if self.cut_at else int(bounds[1] - bounds[0])

    def record_of(self, pieces: list[bytes]) -> bytes:
        """Return a record that holds `pieces` of this key's run. Joined records are one record."""
        size = sum(map(len, pieces))
        head = bytearray()
        for number in (*self.path[::-1], 2):
            head = _field_head(number, len(head) + size) + head
        head = _field_head(1, len(self.name)) + self.name + head
        for number in (1, self.map_field):
            head = _field_head(number, len(head) + size) + head
        return b"".join([head, *pieces])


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
