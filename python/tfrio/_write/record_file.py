"""Where a writer's blocks of framed records go."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from tfrio import _core
from tfrio._arrays import Array
from tfrio._compression import TFRecordOptions
from tfrio._index import Layout, beside, format_lines
from tfrio._storage import INDEX_SUFFIX, File, NamedFile, OutputFile
from tfrio._write.backlog import Backlog
from tfrio._write.deflate import Deflater, Piece


class Sink(Protocol):
    """Takes blocks, in parts that hold whole records. Making one touches no storage.

    `abort` may follow an exception in any other method.
    """

    # Whether an exception aborts it. If not, `commit` is given the exception.
    is_atomic: bool
    backlog: Backlog

    def start(self) -> None: ...
    def write(self, parts: Sequence[Array]) -> None: ...
    def flush(self) -> None: ...
    def commit(self, error: BaseException | None) -> None: ...
    def abort(self) -> None: ...


def index_of(file: File, options: TFRecordOptions) -> NamedFile:
    return beside(file) if options.compression_type else file.sibling(INDEX_SUFFIX)


class RecordFile:
    """Compresses blocks into one output, and writes their index to another.

    `existing` is what the file holds, if it is appended to.
    """

    def __init__(
        self,
        data: OutputFile,
        index: OutputFile | None,
        options: TFRecordOptions,
        backlog: Backlog,
        existing: Layout | None = None,
    ) -> None:
        self._data, self._index, self.backlog, self._existing = data, index, backlog, existing
        self._outputs = [data, index] if index else [data]
        self._size = existing.ends.size if existing else 0
        self._deflater = None
        if options.compression_type:
            layout = existing if index else None
            self._deflater = Deflater(options, index=bool(index), start=self._size, existing=layout)
        self._has_ended = False

    def start(self) -> None:
        # The index comes first, since opening the file may empty it.
        for output in reversed(self._outputs):
            output.start()
        if self._index and self._existing and not self._deflater:
            self._index.writelines(format_lines(self._existing.offsets))
        self._existing = None

    def write(self, parts: Sequence[Array]) -> None:
        for part in parts:
            if self._deflater:
                self._deflate(self._deflater.add(part.data))
            elif self._index:
                self._index.writelines(format_lines(_core.record_offsets(part.data) + self._size))
                self._size += part.nbytes
        if not self._deflater:
            self._append(parts)

    def flush(self) -> None:
        if self._deflater:
            self._deflate(self._deflater.flush())
        self.backlog.wait()
        self._data.flush()

    def end(self) -> None:
        """Start on the last of the work, which `finish` waits for."""
        if self._deflater and not self._has_ended:
            self._deflate(self._deflater.finish())
        self._has_ended = True

    def finish(self) -> None:
        """Write the last bytes to both outputs, which are then ready to commit."""
        self.end()
        self.backlog.wait()
        if self._index and self._deflater:
            self._index.write(self._deflater.index())

    def abort(self) -> None:
        self.backlog.close()
        for output in self._outputs:
            output.abort()

    def _append(self, parts: Sequence[Array]) -> None:
        self.backlog.append(self._data, parts, then=self._after_write)

    def _after_write(self) -> None:
        """Called when bytes have reached the output."""

    def _deflate(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            self.backlog.deflate(piece, then=self._store)

    def _store(self, piece: Piece, deflated: bytes) -> None:
        assert self._deflater
        self._data.write(self._deflater.join(piece, deflated))
        self._after_write()
