"""Saying what a string of bytes is, and showing the start of it."""

from __future__ import annotations

import itertools
import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from tfrio._image import format_of
from tfrio._storage import SAMPLE_SIZE, identify
from tfrio._survey.phrases import byte_size, quoted

_CHARACTERS_SHOWN = 80
_BYTES_SHOWN = 12
_FIELDS_SHOWN = 8
_LEVELS_SHOWN = 5

# Text is shown as it is, and the last two have no signature to speak of.
_UNSHOWN_KINDS = {"text", "csv", "json", "xml", "html", "lfs", "zlib", "snappy"}
_EXTENSIONS = {"jpeg": "jpg", "gzip": "gz", "bzip2": "bz2", "zstd": "zst", "hdf5": "h5"}
# Escape is not among these, so that text with colour codes is still shown as text.
_BINARY_CHARACTERS = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f]")

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5


class _Format(NamedTuple):
    kind: str
    name: str


def payload_kind(data: bytes) -> str:
    """Name what a record that is not an Example looks like."""
    if known := _known_format(data):
        return known.name
    if _as_text(data) is not None:
        return "text"
    return "protobuf message" if _fields(data) else "binary"


def describe(data: bytes) -> str:
    """Show text as text, and anything else by kind and size."""
    if known := _known_format(data):
        return f"<{known.name}, {byte_size(len(data))}>"
    text = _as_text(data)
    if text is None:
        more = " ..." if len(data) > _BYTES_SHOWN else ""
        return f"<binary, {byte_size(len(data))}: {data[:_BYTES_SHOWN].hex(' ')}{more}>"
    if len(text) > _CHARACTERS_SHOWN:
        return f"{quoted(text[:_CHARACTERS_SHOWN])}... ({byte_size(len(data))})"
    return quoted(text)


def outline(message: bytes, levels: int = _LEVELS_SHOWN) -> Iterator[str]:
    """Yield lines that show a protobuf message of unknown type by its field numbers."""
    fields = _fields(message)
    for field in itertools.islice(fields, _FIELDS_SHOWN):
        nested = field.wire_type == _DELIMITED and payload_kind(field.data) == "protobuf message"
        if nested and levels > 1:
            yield f"{field.field_number}:"
            yield from (f"  {line}" for line in outline(field.data, levels - 1))
        else:
            yield f"{field.field_number}: {_field_value(field)}"
    if len(fields) > _FIELDS_SHOWN:
        yield f"... ({len(fields):,} fields)"


def extension_of(data: bytes) -> str | None:
    """Return the extension of the file that `data` is, if it is one of a known format."""
    found = _known_format(data)
    return _EXTENSIONS.get(found.kind, found.kind) if found else None


def _field_value(field: Any) -> str:
    if field.wire_type == _VARINT:
        return str(field.data - 2**64 if field.data >= 2**63 else field.data)
    if field.wire_type == _FIXED32:
        return f"{struct.unpack('<f', struct.pack('<I', field.data))[0]:.7g}"
    if field.wire_type == _FIXED64:
        return repr(struct.unpack("<d", struct.pack("<Q", field.data))[0])
    return describe(field.data) if field.wire_type == _DELIMITED else "<group>"


def _fields(data: bytes) -> Any:
    """Return the fields of a protobuf message, or none if `data` is not one."""
    from google.protobuf import empty_pb2, message, unknown_fields

    try:
        return unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(data))
    except message.DecodeError:
        return ()


def _known_format(data: bytes) -> _Format | None:
    if kind := format_of(data):
        return _Format(kind, f"{'WebP' if kind == 'webp' else kind.upper()} image")
    found = identify(data[:SAMPLE_SIZE])
    if found is None or found.kind in _UNSHOWN_KINDS:
        return None
    return _Format(found.kind, re.sub(r"^an? ", "", found.name))


def _as_text(data: bytes) -> str | None:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return None
    return None if _BINARY_CHARACTERS.search(text) else text
