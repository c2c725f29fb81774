"""Telling what a file is from its first bytes."""

from __future__ import annotations

import codecs
import re
from typing import Literal, NamedTuple, TypeAlias

from tfrio import _core

Compression: TypeAlias = Literal["", "GZIP", "ZLIB"]

HEADER_SIZE = 12
# Enough to reach the signature of a tar archive, and to tell text from binary.
SAMPLE_SIZE = 512


class Format(NamedTuple):
    """A kind of file that is not a TFRecord file."""

    name: str
    advice: str = ""
    # A folder's reader must not pass over a file that records may be hidden behind.
    may_stand_for_records: bool = False

    def hint(self, compression: Compression = "") -> str:
        subject = f"inside its {compression} compression it" if compression else "it"
        advice = f"; {self.advice}" if self.advice else ""
        return f"not a TFRecord file: {subject} looks like {self.name}{advice}"


def _compressed(name: str) -> Format:
    return Format(f"{name} data", "decompress it first", may_stand_for_records=True)


_CONVERT = "`tfrio convert` turns tables into records"
_SIGNATURES = {
    rb"version https://git-lfs": Format(
        "a Git LFS pointer", "fetch the real file with `git lfs pull`", may_stand_for_records=True
    ),
    rb"PAR1": Format("a Parquet file", _CONVERT),
    rb"ARROW1": Format("an Arrow file"),
    rb"PK(\x03\x04|\x05\x06)": Format("a zip archive", "unpack it first"),
    rb"(?s)[^\0].{256}ustar": Format("a tar archive", "unpack it first"),
    rb"\x1f\x8b\x08": _compressed("GZIP"),
    rb"\x28\xb5\x2f\xfd": _compressed("zstd"),
    rb"\xff\x06\0\0sNaPpY|\x82SNAPPY\0": _compressed("snappy"),
    rb"BZh[1-9]1AY&SY": _compressed("bzip2"),
    rb"\xfd7zXZ\0": _compressed("xz"),
    rb"\x04\x22\x4d\x18": _compressed("LZ4"),
    rb"\x93NUMPY": Format("a NumPy array"),
    rb"\x89HDF\r\n": Format("an HDF5 file"),
    rb"\x89PNG\r\n": Format("a PNG image"),
    rb"\xff\xd8\xff[\xdb\xe0-\xef]": Format("a JPEG image"),
    rb"%PDF-": Format("a PDF document"),
}
_TEXT_SIGNATURES = {
    r"(?i)\s*<(!doctype html|html|head|body)": Format("an HTML page", "was the download refused?"),
    r"\s*<\?xml": Format("XML text", "was the download refused?"),
    r"\s*[{[]": Format("JSON text", _CONVERT),
    r"[^\n]*[,;\t][^\n]*\n[^\n]*[,;\t]": Format("CSV or TSV text", _CONVERT),
}


def detect_compression(head: bytes) -> Compression:
    """A valid record header wins, since a length can look like either stream's signature."""
    if _core.is_record_header(head):
        return ""
    if head.startswith(b"\x1f\x8b\x08"):
        return "GZIP"
    return "ZLIB" if _starts_zlib(head) else ""


def identify(head: bytes) -> Format | None:
    """Name the format that starts with `head`; None for records, sound or not, and the unknown."""
    if not head or _core.is_record_header(head):
        return None
    for signature, found in _SIGNATURES.items():
        if re.match(signature, head):
            return found
    if _starts_zlib(head):
        return _compressed("ZLIB")
    if _starts_snappy_block(head):
        return _compressed("snappy")
    if (text := _as_text(head)) is None:
        return None
    kinds = (found for signature, found in _TEXT_SIGNATURES.items() if re.match(signature, text))
    return next(kinds, Format("text"))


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
    wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    decoder = codecs.getincrementaldecoder("utf-16" if wide else "utf-8-sig")("replace")
    text = decoder.decode(head)
    # A few bytes outside UTF-8 are an older encoding; control characters are binary data.
    if not text or re.search(r"[\0-\x08\x0e-\x1a]", text) or text.count("\ufffd") > len(text) // 4:
        return None
    # The first bytes of a length can be printable, so a short file must end its line.
    return text if len(head) >= 8 or text.endswith(("\n", "}", "]")) else None
