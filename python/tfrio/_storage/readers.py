"""File objects over chunks and ranges, for libraries that want one."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from typing import Any

from tfrio._storage.files import File


class ChunkReader(io.RawIOBase):
    """Reads the bytes of `chunks` in order."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


class SeekingReader(ChunkReader):
    """Streams a file that is read from its start, and asks for exact ranges after a seek."""

    def __init__(self, file: File) -> None:
        self.name = str(file)
        self._file, self._position, self._streamed = file, 0, 0
        self._start_stream()

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            offset += self._position if whence == os.SEEK_CUR else self._file.size()
        if offset < 0:
            raise ValueError(f"cannot seek to {offset}")
        self._position = offset
        return offset

    def readinto(self, buffer: Any) -> int:
        if self._position == self._streamed:
            try:
                size = super().readinto(buffer)
            except BaseException:
                # The generator has ended, which the next read must not take for the file's end.
                self._start_stream()
                raise
            self._streamed += size
        else:
            data = self._file.read_range(self._position, self._position + len(buffer))
            size = len(data)
            buffer[:size] = data
        self._position += size
        return size

    def close(self) -> None:
        self._stream.close()
        super().close()

    def _start_stream(self) -> None:
        self._stream = self._file.chunks(self._streamed)
        super().__init__(self._stream)
