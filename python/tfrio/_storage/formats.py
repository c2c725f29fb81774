"""Telling what a file is from its first bytes."""

from __future__ import annotations

import codecs
import json
import re
import zlib
from typing import Literal, NamedTuple, TypeAlias

from tfrio import _core

Compression: TypeAlias = Literal["", "GZIP", "ZLIB"]

HEADER_SIZE = 12
# Enough to reach the signature of a tar archive, and to tell text from binary.
SAMPLE_SIZE = 512
# Enough compressed bytes to give a sample.
CONTENT_SAMPLE_SIZE = 4096
_EITHER_WRAPPER = zlib.MAX_WBITS + 32


class Format(NamedTuple):
    """A kind of content that is not records. `kind` is for programs, and `name` for people."""

    kind: str
    name: str
    advice: str = ""
    # A folder's reader must not pass over a file that records may be hidden behind.
    may_stand_for_records: bool = False

    def hint(self, compression: Compression = "") -> str:
        subject = f"inside its {compression} compression it" if compression else "it"
        advice = f"; {self.advice}" if self.advice else ""
        return f"not a TFRecord file: {subject} looks like {self.name}{advice}"


def _compressed(name: str) -> Format:
    return Format(name.lower(), f"{name} data", "decompress it first", True)


_GZIP = b"\x1f\x8b\x08"
_CONVERT = "`tfrio convert` turns tables into records"
_SIGNATURES = {
    rb"version https://git-lfs": Format(
        "lfs", "a Git LFS pointer", "fetch the real file with `git lfs pull`", True
    ),
    rb"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f": Format(
        "arrayrecord", "an ArrayRecord or Riegeli file", "the array_record package reads it", True
    ),
    rb"PAR1": Format("parquet", "a Parquet file", _CONVERT),
    rb"ARROW1": Format("arrow", "an Arrow file"),
    rb"\xff{4}...\0[\x04-\x20]\0\0\0": Format("arrow", "an Arrow stream"),
    rb"PK(\x03\x04|\x05\x06)": Format("zip", "a zip archive", "unpack it first"),
    rb"[^\0].{256}ustar": Format("tar", "a tar archive", "unpack it first"),
    _GZIP: _compressed("GZIP"),
    rb"\x28\xb5\x2f\xfd": _compressed("zstd"),
    rb"\xff\x06\0\0sNaPpY|\x82SNAPPY\0": _compressed("snappy"),
    rb"BZh[1-9]1AY&SY": _compressed("bzip2"),
    rb"\xfd7zXZ\0": _compressed("xz"),
    rb"\x04\x22\x4d\x18": _compressed("LZ4"),
    rb"\x93NUMPY": Format("npy", "a NumPy array"),
    rb"\x89HDF\r\n": Format("hdf5", "an HDF5 file"),
    rb"\x89PNG\r\n": Format("png", "a PNG image"),
    # Four zeros after a short signature are more likely the rest of a damaged record's length.
    rb"\xff\xd8\xff([\xdb\xe0-\xef]|[^\0](?!\0{4}))": Format("jpeg", "a JPEG image"),
    rb"(II\*\0|MM\0\*)(?!\0{4})": Format("tiff", "a TIFF image"),
    rb"GIF8[79]a": Format("gif", "a GIF image"),
    rb"RIFF....WEBP": Format("webp", "a WebP image"),
    rb"RIFF....WAVE": Format("wav", "WAV audio"),
    rb"fLaC[\0\x80]": Format("flac", "FLAC audio"),
    rb"OggS\0": Format("ogg", "Ogg media"),
    rb"\0...ftyp": Format("mp4", "MP4 media"),
    rb"%PDF-": Format("pdf", "a PDF document"),
}
_REFUSED = "was the download refused?"
_TEXT_SIGNATURES = {
    r"(?i)\s*<(!doctype html|html|head|body)": Format("html", "an HTML page", _REFUSED),
    r"\s*<\?xml": Format("xml", "XML text", _REFUSED),
    r"\s*[{[]": Format("json", "JSON text", _CONVERT),
    r"[^\n]*[,;\t][^\n]*\n[^\n]*[,;\t]": Format("csv", "CSV or TSV text", _CONVERT),
}


def is_records(head: bytes) -> bool:
    return _core.is_record_header(head)


def detect_compression(head: bytes) -> Compression:
    """A valid record header wins, since a length can look like either stream's signature."""
    if is_records(head):
        return ""
    if head.startswith(_GZIP):
        return "GZIP"
    return "ZLIB" if _starts_zlib(head) else ""


def identify(head: bytes) -> Format | None:
    """Name the format that starts with `head`; None for records, sound or not, and the unknown."""
    if not head or is_records(head):
        return None
    for signature, found in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return found
    if _starts_zlib(head):
        return _compressed("ZLIB")
    if _starts_snappy_block(head):
        return _compressed("snappy")
    if (text := _as_text(head)) is None:
        return None
    kinds = (found for signature, found in _TEXT_SIGNATURES.items() if re.match(signature, text))
    return next(kinds, Format("text", "text"))


def content_sample(head: bytes) -> bytes:
    """Return the first bytes under any GZIP or ZLIB compression, or none if that is damaged."""
    if not detect_compression(head[:SAMPLE_SIZE]):
        return head[:SAMPLE_SIZE]
    try:
        return zlib.decompressobj(_EITHER_WRAPPER).decompress(head, SAMPLE_SIZE)
    except zlib.error:
        return b""


def _starts_zlib(head: bytes) -> bool:
    if len(head) < 2 or head[0] & 0x8F != 0x08 or head[1] & 0x20 or (head[0] << 8 | head[1]) % 31:
        return False
    # Two bytes prove little: they also start some damaged lengths, and text such as "HK".
    text = _as_text(head)
    return head[4:8] != bytes(4) and (text is None or "\ufffd" in text)


def _starts_snappy_block(head: bytes) -> bool:
    """TensorFlow's and Hadoop's snappy have no signature, only a big-endian size under 16 MiB."""
    # After one or two sizes and a varint, the first literal is the start of a record's length.
    return (
        re.match(rb"(?s)\0(?!\0\0\0)...(\0(?!\0\0\0)...)?[\x80-\xff]{1,3}[\x01-\x7f].{2,6}\0", head)
        is not None
    )


def _as_text(head: bytes) -> str | None:
    encoding = json.detect_encoding(head)
    text = codecs.getincrementaldecoder(encoding)("replace").decode(head)
    # Without a byte order mark, most binary data would pass for UTF-16.
    if encoding.endswith(("-le", "-be")) and not text[:3].isascii():
        return None
    # A few bytes outside UTF-8 are an older encoding; control characters are binary data.
    if not text or re.search(r"[\0-\x08\x0e-\x1a]", text) or text.count("\ufffd") > len(text) // 4:
        return None
    # The first bytes of a length can be printable, so a short file must end its line.
    return text if len(head) >= 8 or text.endswith(("\n", "}", "]")) else None
