"""Decompressing in bounded memory, up to the last byte before any damage."""

from __future__ import annotations

import contextlib
import functools
import importlib
import zlib
from collections.abc import Callable, Generator, Iterable
from types import ModuleType
from typing import Any, Protocol

from tfrio._compression.options import fast_zlib, full_zlib, window_bits
from tfrio._errors import StreamError
from tfrio._storage import CHUNK_SIZE, Chunks, Compression

_RAW = -zlib.MAX_WBITS
# Two DEFLATE blocks with no content, as their bits (the first lowest) and the number of them.
_EMPTY_FIXED_BLOCK = 0b010, 10
_EMPTY_DYNAMIC_BLOCK = 0x4D5FF10000000000081C004, 91


class Engine(Protocol):
    """Inflates one GZIP or ZLIB stream."""

    def feed(self, data: bytes) -> Generator[bytes, None, bytes | None]:
        """Yield the content of `data`. If the stream ends, return the bytes after it."""


class _Careful:
    """Gives every byte before any damage."""

    def __init__(self, compression: Compression) -> None:
        self._compression = compression
        self._stream = full_zlib().decompressobj(window_bits(compression))

    def feed(self, data: bytes) -> Generator[bytes, None, bytes | None]:
        stream, output = self._stream, b""
        while not stream.eof and (data or len(output) == CHUNK_SIZE):
            checkpoint = stream.copy()
            try:
                output = stream.decompress(data, CHUNK_SIZE)
            except full_zlib().error as error:
                if output := _before_damage(checkpoint, data, CHUNK_SIZE):
                    yield output
                raise stream_error(self._compression, str(error).rpartition(": ")[2]) from None
            if output:
                yield output
            data = stream.unconsumed_tail
        return stream.unused_data if stream.eof else None


class _Fast:
    """Uses isal, which cannot copy its state, so what it decoded just before damage is lost."""

    def __init__(self, compression: Compression) -> None:
        igzip: Any = _igzip()
        wrapper = igzip.DECOMP_GZIP if compression == "GZIP" else igzip.DECOMP_ZLIB
        self._compression, self._error = compression, igzip.error
        self._stream = igzip.IgzipDecompressor(wrapper)

    def feed(self, data: bytes) -> Generator[bytes, None, bytes | None]:
        stream, output = self._stream, b""
        while not stream.eof and (data or len(output) == CHUNK_SIZE):
            try:
                output, data = stream.decompress(data, CHUNK_SIZE), b""
            except self._error as error:
                raise stream_error(self._compression, str(error)) from None
            if output:
                yield output
        return stream.unused_data if stream.eof else None


def inflate(
    chunks: Iterable[bytes],
    compression: Compression,
    engine: Callable[[Compression], Engine] = _Careful,
) -> Chunks:
    """Yield the content of concatenated streams, and raise StreamError where they are damaged."""
    stream = None
    for chunk in chunks:
        data: bytes | None = chunk
        while data:
            stream = stream or engine(compression)
            if (data := (yield from stream.feed(data))) is not None:
                stream = None
    if stream is not None:
        raise stream_error(compression)


def inflate_fast(chunks: Iterable[bytes], compression: Compression) -> Chunks:
    """As `inflate`, for a file that `with_fallback` can read again if it is damaged."""
    return inflate(chunks, compression, _Fast if _igzip() else _Careful)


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
    library, start = full_zlib(), {"zdict": history} if history else {}
    if igzip := _igzip():
        with contextlib.suppress(igzip.error):
            return bytes(igzip.IgzipDecompressor(**start).decompress(aligned, size))
    with contextlib.suppress(library.error):
        return bytes(library.decompressobj(_RAW, **start).decompress(aligned, size))
    return _before_damage(library.decompressobj(_RAW, **start), aligned, size)[:size]


def stream_error(compression: Compression, detail: str = "") -> StreamError:
    fault = f"damaged ({detail})" if detail else "cut short"
    return StreamError(f"the {compression} stream is {fault}")


@functools.cache
def _igzip() -> ModuleType | None:
    """isal's own interface, which takes the GIL back once a call where its `zlib` does often."""
    return None if fast_zlib() is full_zlib() else importlib.import_module("isal.igzip_lib")


def _before_damage(stream: Any, data: bytes | bytearray | memoryview, enough: int) -> bytes:
    """Repeat a call that failed one byte at a time, since a failure returns no output."""
    output = bytearray()
    with contextlib.suppress(full_zlib().error):
        output += stream.decompress(b"")
        for position in range(len(data)):
            if len(output) >= enough:
                break
            output += stream.decompress(data[position : position + 1])
    return bytes(output)


def _padding_up_to(bit: int, first_byte: int) -> bytes:
    """Put empty blocks in place of the bits before `bit`: a library starts only at a whole byte."""
    value, length = _EMPTY_DYNAMIC_BLOCK if bit % 2 else (0, 0)
    block, block_length = _EMPTY_FIXED_BLOCK
    while length % 8 != bit:
        value, length = value | block << length, length + block_length
    return (value | first_byte >> bit << length).to_bytes(length // 8 + 1, "little")
