"""Decompressing in bounded memory, up to the last byte before any damage."""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from tfrio._errors import StreamError
from tfrio._files.compression import fast_zlib, full_zlib, window_bits
from tfrio._files.files import CHUNK_SIZE, Chunks
from tfrio._files.formats import Compression

# Two DEFLATE blocks with no content, as their bits (the first lowest) and the number of them.
_EMPTY_FIXED_BLOCK = 0b010, 10
_EMPTY_DYNAMIC_BLOCK = 0x4D5FF10000000000081C004, 91


def inflate(chunks: Iterable[bytes], compression: Compression) -> Chunks:
    """Yield the content of concatenated streams, and raise StreamError where they are damaged."""
    return _inflate(chunks, compression, full_zlib(), salvage=True)


def inflate_fast(chunks: Iterable[bytes], compression: Compression) -> Chunks:
    """As `inflate`, but what was decoded just before any damage is lost."""
    return _inflate(chunks, compression, fast_zlib(), salvage=False)


def with_fallback(content: Chunks, start_again: Callable[[], Chunks]) -> Chunks:
    """Yield `content`. If it raises StreamError, take the rest from a second, careful pass."""
    delivered = 0
    with contextlib.suppress(StreamError), contextlib.closing(content):
        for chunk in content:
            delivered += len(chunk)
            yield chunk
        return
    for chunk in start_again():
        if delivered < len(chunk):
            yield chunk[max(delivered, 0) :]
        delivered -= len(chunk)


def inflate_from(bit: int, data: memoryview | bytearray, history: bytes, size: int) -> bytes:
    """Inflate `size` bytes, or those before any damage, from a DEFLATE block at `bit` of `data`."""
    if not size:
        return b""
    aligned = b"".join([_padding_up_to(bit, data[0]), data[1:]]) if bit else data
    try:
        content: bytes = _raw_stream(fast_zlib(), history).decompress(aligned, size)
    except fast_zlib().error:
        return _before_damage(_raw_stream(zlib, history), aligned, zlib, size)[:size]
    return content


def stream_error(compression: Compression, detail: str = "") -> StreamError:
    fault = f"damaged ({detail})" if detail else "cut short"
    return StreamError(f"the {compression} stream is {fault}")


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
                if checkpoint and (output := _before_damage(checkpoint, data, library, CHUNK_SIZE)):
                    yield output
                raise stream_error(compression, str(error).rpartition(": ")[2]) from None
            if output:
                yield output
            if stream.eof:
                data, output_waits, stream = stream.unused_data, False, None
            else:
                data, output_waits = stream.unconsumed_tail, len(output) == CHUNK_SIZE
    if stream is not None:
        raise stream_error(compression)


def _before_damage(stream: Any, data: Any, library: ModuleType, enough: int) -> bytes:
    """Repeat a call that failed one byte at a time, since a failure returns no output."""
    output = bytearray()
    with contextlib.suppress(library.error):
        output += stream.decompress(b"")
        for position in range(len(data)):
            if len(output) >= enough:
                break
            output += stream.decompress(data[position : position + 1])
    return bytes(output)


def _raw_stream(library: ModuleType, history: bytes) -> Any:
    return library.decompressobj(-zlib.MAX_WBITS, **({"zdict": history} if history else {}))


def _padding_up_to(bit: int, first_byte: int) -> bytes:
    """Put empty blocks in place of the bits before `bit`: a library starts only at a whole byte."""
    value, length = _EMPTY_DYNAMIC_BLOCK if bit % 2 else (0, 0)
    block, block_length = _EMPTY_FIXED_BLOCK
    while length % 8 != bit:
        value, length = value | block << length, length + block_length
    return (value | first_byte >> bit << length).to_bytes(length // 8 + 1, "little")
