"""The same records as the streams of several kinds of writer."""

import functools
import gzip
import random
import struct
import zlib

from support import frame
from tfrio import TFRecordOptions
from tfrio._write.deflate import Deflater, deflate


@functools.cache
def records(count=3000, seed=0):
    """About 2 MB of words, with noise that DEFLATE stores as it is, and runs that it shortens."""
    rng = random.Random(seed)
    words = [rng.randbytes(rng.randrange(2, 12)) for _ in range(2000)]

    def payload(number):
        if number % 1000 == 400:
            return rng.randbytes(90_000)
        return bytes(70_000) if number == 7 else b"".join(rng.choices(words, k=rng.randrange(180)))

    return [payload(number) for number in range(count)]


def in_pieces(content, compression="GZIP", level=None, **options):
    """Return tfrio's own stream, and the deflater that made it."""
    deflater = Deflater(TFRecordOptions(compression, compression_level=level), **options)
    pieces = deflater.add(content) + deflater.finish()
    return b"".join(deflater.join(piece, deflate(piece)) for piece in pieces), deflater


def bgzf(content):
    def member(part):
        body = zlib.compress(part, 1)[2:-4]
        head = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(body) + 25)
        return head + body + struct.pack("<II", zlib.crc32(part), len(part))

    parts = [content[start : start + 65_280] for start in range(0, len(content), 65_280)]
    return b"".join(map(member, [*parts, b""]))


def tuned(content, *settings):
    stream = zlib.compressobj(*settings)
    return stream.compress(content) + stream.flush()


WRITERS = {
    "gzip": lambda content: gzip.compress(content, 2, mtime=0),
    "zlib": lambda content: zlib.compress(content, 1),
    "stored": lambda content: gzip.compress(content, 0, mtime=0),
    "fixed codes": lambda content: tuned(content, 1, zlib.DEFLATED, 31, 8, zlib.Z_FIXED),
    "small window": lambda content: tuned(content, 1, zlib.DEFLATED, 9, 1),
    "bgzf": bgzf,
    "members": lambda content: b"".join(
        gzip.compress(part, 1, mtime=0) for part in (content[:700_001], b"", content[700_001:])
    ),
    "tfrio": lambda content: in_pieces(content, level=2, index=True)[0],
}


@functools.cache
def stream_of(writer):
    return WRITERS[writer](frame(*records()))


def every_record(source):
    return [source.record(number) for number in range(len(source))]
