"""Named arrays that describe a file, stored apart from it. docs/format.md gives the bytes."""

from __future__ import annotations

import hashlib
import json
import struct
import zlib
from collections.abc import Callable, Container, Iterable, Mapping
from typing import TypeAlias

import numpy as np

from tfrio import _core
from tfrio._arrays import Array
from tfrio._errors import DataLossError
from tfrio._storage import INDEX_SUFFIX, File, FileFingerprint, NamedFile

# Flat arrays, of int64 or of uint8.
Arrays: TypeAlias = Mapping[str, Array]
# Gives the pieces of an int64 array that is too large to hold whole, anew each time it is called.
Pieces: TypeAlias = Callable[[], Iterable[Array]]

RECORDS = "records"

_MAGIC = b"\x89TFRIDX\n"
_VERSION = 1
# The magic, the version, and the CRC-32C of all that follows.
_HEADER = struct.Struct("<8sII")
# A name has 255 bytes at most, and a character takes up to four.
_CHARACTERS_KEPT = 40


def beside(file: File) -> File:
    """Name a file's sidecar, so that no folder's reader and no pattern of shards takes it."""
    if not isinstance(file, NamedFile):
        return file.sibling(INDEX_SUFFIX)
    folder, slash, name = file.path.rpartition("/")
    return file.at(f"{folder}{slash}.{name}.{RECORDS}{INDEX_SUFFIX}")


def within(folder: NamedFile, file: File, kind: str = RECORDS) -> NamedFile:
    """Name a file's sidecar in a folder of indexes, where its namesakes may have theirs too."""
    place = str(file).partition("?")[0] if _is_web(file) else str(file)
    key = hashlib.blake2b(place.encode(errors="surrogateescape"), digest_size=8).hexdigest()
    name = place.rpartition("/")[2][:_CHARACTERS_KEPT]
    return folder.child(f"{name}.{key}.{kind}{INDEX_SUFFIX}")


def read(index: File) -> bytes:
    return b"".join(index.chunks())


def is_sidecar(head: bytes) -> bool:
    return head.startswith(_MAGIC)


def pack(kind: str, ends: FileFingerprint, arrays: Mapping[str, Array | Pieces]) -> bytes:
    stored = {name: _pack_array(array) for name, array in arrays.items()}
    entries = [[name, dtype, len(data)] for name, (dtype, data) in stored.items()]
    directory = json.dumps({"kind": kind, "file": ends.digest, "arrays": entries})
    body = b"".join([directory.encode(), b"\n", *(data for _, data in stored.values())])
    return _HEADER.pack(_MAGIC, _VERSION, _core.crc32c(body)) + body


def unpack(
    data: bytes, kind: str, ends: FileFingerprint, only: Container[str] | None = None
) -> Arrays:
    """Return the arrays, or raise ValueError with the reason why they cannot be used."""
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
        subject = directory["kind"], directory["file"]
        arrays, rest = {}, memoryview(stored)
        for name, dtype, size in directory["arrays"]:
            if only is None or name in only:
                arrays[name] = _unpack_array(rest[:size], dtype)
            rest = rest[size:]
    except (ValueError, TypeError, KeyError, RecursionError, zlib.error):
        raise ValueError("it is damaged (its arrays cannot be read)") from None
    if subject != (kind, ends.digest):
        raise ValueError("it is stale: the file has changed, or the index is another's")
    return arrays


def misfit(
    file: File, index: File, reason: object, remedy: str = "Run build_index again, or delete it"
) -> DataLossError:
    return DataLossError(
        f"{file}: the index {index} does not fit this file: {reason}. {remedy}",
        path=str(file),
    )


def _is_web(file: File) -> bool:
    """Only there does a question mark start a query, which is no part of the file's name."""
    return file.name.rpartition("::")[2].startswith(("http://", "https://"))


def _pack_array(array: Array | Pieces) -> tuple[str, bytes]:
    if not callable(array) and array.dtype == np.uint8:
        return "uint8", array.tobytes()
    stream, parts = zlib.compressobj(3), []
    # With the numbers' first bytes together, then their second and so on, most become runs of 0.
    for byte in range(8):
        for piece in array() if callable(array) else [array]:
            plane = np.ascontiguousarray(piece, "<i8").view(np.uint8)[byte::8]
            parts.append(stream.compress(plane.tobytes()))
    return "int64", b"".join([*parts, stream.flush()])


def _unpack_array(stored: memoryview, dtype: str) -> Array:
    if dtype == "uint8":
        return np.frombuffer(stored, np.uint8)
    planes = np.frombuffer(zlib.decompress(stored), np.uint8).reshape(8, -1)
    return np.frombuffer(planes.T.tobytes(), "<i8")
