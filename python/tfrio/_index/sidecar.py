"""Named arrays that describe a file, stored apart from it. docs/format.md gives the bytes."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import struct
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import TypeAlias

import numpy as np

from tfrio import _core
from tfrio._arrays import Array
from tfrio._errors import DataLossError
from tfrio._storage import INDEX_SUFFIX, File, FileFingerprint, NamedFile

# Flat arrays, of int64 or of uint8.
Arrays: TypeAlias = Mapping[str, Array]
# Gives the slices of an int64 array that is too large to hold whole, anew each time it is called.
Slices: TypeAlias = Callable[[], Iterable[Array]]

RECORDS = "records"
REBUILD = "Run build_index again, or delete it"

_MAGIC = b"\x89TFRIDX\n"
_VERSION = 1
# The magic, the version, and the CRC-32C of all that follows.
_HEADER = struct.Struct("<8sII")
# A name has 255 bytes at most, and a character takes up to four.
_CHARACTERS_KEPT = 40


def beside(file: File) -> NamedFile:
    """Name a file's sidecar, so that no folder's reader and no pattern of shards takes it."""
    return file.sibling(f".{RECORDS}{INDEX_SUFFIX}", prefix=".")


def within(folder: NamedFile, file: File, kind: str = RECORDS) -> NamedFile:
    """Name a file's sidecar in a folder of indexes, where its namesakes may have theirs too."""
    return _keyed(folder, file.basename, str(file.address), kind)


def formerly_within(folder: NamedFile, file: File, kind: str) -> NamedFile:
    """Return the name that tfrio 0.1 gave a sidecar, in which a URL's query had no part."""
    place = re.sub(r"(://[^/:?#]*):[^/?#]*@", r"\1:***@", file.name)
    if place.rpartition("::")[2].startswith(("http://", "https://")):
        place = place.partition("?")[0]
    return _keyed(folder, place.rpartition("/")[2], place, kind)


def read(index: File) -> bytes:
    return b"".join(index.chunks())


def is_sidecar(head: bytes) -> bool:
    return head.startswith(_MAGIC)


def pack(kind: str, ends: FileFingerprint, arrays: Mapping[str, Array | Slices]) -> bytes:
    stored = {name: _pack_array(array) for name, array in arrays.items()}
    entries = [[name, dtype, len(data)] for name, (dtype, data) in stored.items()]
    directory = json.dumps({"kind": kind, "file": ends.digest, "arrays": entries})
    body = b"".join([directory.encode(), b"\n", *(data for _, data in stored.values())])
    return _HEADER.pack(_MAGIC, _VERSION, _core.crc32c(body)) + body


def unpack(
    data: bytes, kind: str, ends: FileFingerprint | None, only: Container[str] | None = None
) -> Arrays:
    """Return the arrays, or raise ValueError with the reason why they cannot be used.

    With no `ends`, they may describe any version of the file.
    """
    if len(data) < _HEADER.size or not is_sidecar(data):
        raise ValueError("it is damaged, or is no index of tfrio's")
    _, version, checksum = _HEADER.unpack_from(data)
    if version != _VERSION:
        raise ValueError(f"it has version {version}: it is damaged, or needs a newer tfrio")
    if _core.crc32c(memoryview(data)[_HEADER.size :]) != checksum:
        raise ValueError("it is damaged (its checksum is wrong)")
    try:
        line, stored = data[_HEADER.size :].split(b"\n", 1)
        directory = json.loads(line)
        found_kind, digest = directory["kind"], directory["file"]
        arrays, rest = {}, memoryview(stored)
        for name, dtype, size in directory["arrays"]:
            if only is None or name in only:
                arrays[name] = _unpack_array(rest[:size], dtype)
            rest = rest[size:]
    except (ValueError, TypeError, KeyError, RecursionError, zlib.error):
        raise ValueError("it is damaged (its arrays cannot be read)") from None
    if found_kind != kind or (ends and digest != ends.digest):
        raise ValueError("it is stale: the file has changed, or the index is another's")
    return arrays


@contextlib.contextmanager
def blaming(index: File, file: File, remedy: str = REBUILD) -> Iterator[None]:
    """Turn the ValueError that says why an index cannot be used into a DataLossError."""
    try:
        yield
    except ValueError as reason:
        message = f"{file}: the index {index} does not fit this file: {reason}. {remedy}"
        raise DataLossError(message, path=str(file)) from None


def _keyed(folder: NamedFile, name: str, place: str, kind: str) -> NamedFile:
    key = hashlib.blake2b(place.encode(errors="surrogateescape"), digest_size=8).hexdigest()
    # A URL can have an escaped slash in its name.
    name = name[:_CHARACTERS_KEPT].replace("/", "_")
    return folder.child(f"{name}.{key}.{kind}{INDEX_SUFFIX}")


def _pack_array(array: Array | Slices) -> tuple[str, bytes]:
    if not callable(array) and array.dtype == np.uint8:
        return "uint8", array.tobytes()
    stream, parts = zlib.compressobj(3), []
    # With the numbers' first bytes together, then their second and so on, most become runs of 0.
    for byte in range(8):
        for part in array() if callable(array) else [array]:
            plane = np.ascontiguousarray(part, "<i8").view(np.uint8)[byte::8]
            parts.append(stream.compress(plane.tobytes()))
    return "int64", b"".join([*parts, stream.flush()])


def _unpack_array(stored: memoryview, dtype: str) -> Array:
    if dtype == "uint8":
        return np.frombuffer(stored, np.uint8)
    planes = np.frombuffer(zlib.decompress(stored), np.uint8).reshape(8, -1)
    return np.frombuffer(planes.T.tobytes(), "<i8")
