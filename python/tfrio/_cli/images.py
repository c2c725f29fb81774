"""Finding the images that cannot be decoded, for `tfrio verify --images`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from tfrio import Damage, _image
from tfrio._arguments import thread_count
from tfrio._errors import ImageError
from tfrio._index import FileSet
from tfrio._pool import ordered_map
from tfrio._storage import HEADER_SIZE
from tfrio._survey import strings_of

_FRAME_SIZE = HEADER_SIZE + 4
# A key of text is given up after this many values, or its failures would fill the memory.
_MOST_WITH_NO_IMAGE = 10_000


class _Record(NamedTuple):
    payload: bytes
    path: str
    number: int
    offset: int


class _Finding(NamedTuple):
    # None for a record that is an image itself.
    key: str | None
    position: int
    has_signature: bool
    problem: str | None


@dataclass
class _Key:
    decoded: int = 0
    with_signature: int = 0
    failures: list[tuple[int, Damage]] = field(default_factory=list)

    def holds_images(self) -> bool:
        """Raw bytes may start like an image by chance, and a download may have given text."""
        return self.decoded > 0 or 2 * self.with_signature > len(self.failures)


class ImageCheck:
    """Decodes every string of each key that holds images."""

    def __init__(self) -> None:
        self._keys: defaultdict[str | None, _Key] = defaultdict(_Key)

    @property
    def decoded(self) -> int:
        return sum(key.decoded for key in self._keys.values())

    @property
    def damage(self) -> list[Damage]:
        keys = filter(_Key.holds_images, self._keys.values())
        return [damage for _, damage in sorted(one for key in keys for one in key.failures)]

    def read(self, files: FileSet) -> int:
        """Return the number of records."""
        threads, count = thread_count(None), 0
        checked = ordered_map(
            _check, _records(files), threads, ahead=8 * threads, size=lambda one: len(one.payload)
        )
        with closing(checked):
            for count, (record, findings) in enumerate(checked, 1):
                for finding in findings:
                    self._note(count, record, finding)
        return count

    def _note(self, order: int, record: _Record, finding: _Finding) -> None:
        key = self._keys[finding.key]
        key.with_signature += finding.has_signature
        if finding.problem is None:
            key.decoded += 1
        elif key.decoded or finding.has_signature or len(key.failures) < _MOST_WITH_NO_IMAGE:
            feature = "" if finding.key is None else f"feature {finding.key!r}: "
            image = f"image {finding.position}: " if finding.position else ""
            reason = f"record {record.number}: {feature}{image}{finding.problem}"
            end = record.offset + _FRAME_SIZE + len(record.payload)
            key.failures.append((order, Damage(record.path, record.offset, end, reason)))


def _records(files: FileSet) -> Iterator[_Record]:
    with closing(files.records()) as reader:
        for payload in reader:
            yield _Record(payload, *reader._location)


def _check(record: _Record) -> tuple[_Record, list[_Finding]]:
    strings = strings_of(record.payload)
    return record, [_Finding(key, position, *_judge(data)) for key, position, data in strings]


def _judge(data: bytes) -> tuple[bool, str | None]:
    if _image.format_of(data) is None:
        return False, f"its {len(data):,} bytes, from {data[:8]!r}, are not an image"
    try:
        _image.check(data)
    except ImageError as error:
        return True, str(error)
    return True, None
