"""Recognizing a file from a few of its bytes."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

from tfrio._storage.files import File
from tfrio._storage.formats import SAMPLE_SIZE
from tfrio._storage.paths import fetch_ranges
from tfrio._storage.versions import version_of

# A file ends in the checksum of its last record, or if it is compressed, of all its records.
END_SIZE = 64


class FileFingerprint(NamedTuple):
    """A file's size and its first and last bytes, which identify it wherever it is moved."""

    size: int
    head: bytes
    tail: bytes

    @classmethod
    def of(cls, file: File) -> FileFingerprint:
        """The head is long enough to tell the file's format."""
        if version := version_of(file):
            return cls(version.size, *version.read_ends(SAMPLE_SIZE, END_SIZE))
        size = file.size()
        starts, ends = [0, max(size - END_SIZE, 0)], [min(size, SAMPLE_SIZE), size]
        return cls(size, *fetch_ranges([file, file], starts, ends))

    @property
    def digest(self) -> str:
        sample = self.size.to_bytes(8, "little") + self.head[:END_SIZE] + self.tail
        return hashlib.blake2b(sample, digest_size=16).hexdigest()
