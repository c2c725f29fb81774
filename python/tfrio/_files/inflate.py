"""Decompressing in bounded memory, up to the last byte before any damage."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from tfrio._errors import StreamError
from tfrio._files.compression import fast_zlib, full_zlib, window_bits
from tfrio._files.files import CHUNK_SIZE, Chunks
from tfrio._files.formats import Compression


def inflate(chunks: Iterable[bytes], compression: Compression) -> Chunks:
    """Yield the content of concatenated streams, and raise StreamError where they are damaged."""
    return _inflate(chunks, compression, full_zlib(), salvage=True)


def inflate_rereadable(read: Callable[[], Iterable[bytes]], compression: Compression) -> Chunks:
    """As `inflate`, but faster, for input that `read` can give a second time."""
    delivered = 0
    with contextlib.suppress(StreamError):
        for chunk in _inflate(read(), compression, fast_zlib(), salvage=False):
            delivered += len(chunk)
            yield chunk
        return
    # The fast library drops what it had decoded in the call that failed, so go over it again.
    for chunk in inflate(read(), compression):
        if delivered < len(chunk):
            yield chunk[max(delivered, 0) :]
        delivered -= len(chunk)


def _inflate(
    chunks: Iterable[bytes], compression: Compression, library: ModuleType, *, salvage: bool
) -> Chunks:
    stream = None
    for data in chunks:
        output_waits = False
        while data or output_waits:
            stream = stream or library.decompressobj(window_bits(compression))
            checkpoint = stream.copy() if salvage else None
            try:
                output = stream.decompress(data, CHUNK_SIZE)
            except library.error as error:
                if checkpoint and (output := _before_damage(checkpoint, data, library)):
                    yield output
                detail = str(error).rpartition(": ")[2]
                raise StreamError(f"the {compression} stream is damaged ({detail})") from None
            if output:
                yield output
            if stream.eof:
                data, output_waits, stream = stream.unused_data, False, None
            else:
                data, output_waits = stream.unconsumed_tail, len(output) == CHUNK_SIZE
    if stream is not None:
        raise StreamError(f"the {compression} stream is cut short")


def _before_damage(stream: Any, data: bytes, library: ModuleType) -> bytes:
    """Repeat a call that failed one byte at a time, since a failure returns no output."""
    output = bytearray()
    with contextlib.suppress(library.error):
        output += stream.decompress(b"")
        for position in range(len(data)):
            output += stream.decompress(data[position : position + 1])
    return bytes(output)
