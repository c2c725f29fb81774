"""Where a writer's blocks of framed records go."""

from __future__ import annotations

import contextlib
from typing import Protocol

from tfrio import _core
from tfrio._arrays import Array
from tfrio._compression import TFRecordOptions
from tfrio._index import Layout, beside, format_lines
from tfrio._storage import INDEX_SUFFIX, File, LocalOutput, NamedFile, open_output
from tfrio._write.backlog import Backlog
from tfrio._write.deflate import Deflater, Piece


class Sink(Protocol):
    """Making one touches no storage. `abort` may follow an exception in any other method."""

    is_atomic: bool

    def start(self) -> None: ...
    def write(self, block: Array) -> None: ...
    def flush(self) -> None: ...
    def commit(self) -> None: ...
    def abort(self) -> None: ...


def index_of(file: File, options: TFRecordOptions) -> File:
    return beside(file) if options.compression_type else file.sibling(INDEX_SUFFIX)


class FileSink:
    """One file, with its compression and its index.

    `existing` is what the file holds, if it is appended to.

    A `staged` file is one of many that are out of the readers' sight. Neither it nor its index
    needs to be atomic, they keep no descriptor, and they share their backlog with the others.
    """

    def __init__(
        self,
        file: File,
        options: TFRecordOptions,
        backlog: Backlog,
        *,
        index: bool,
        atomic: bool = False,
        staged: bool = False,
        existing: Layout | None = None,
    ) -> None:
        self._backlog, self._existing, self._is_staged = backlog, existing, staged
        self._size = existing.ends.size if existing else 0
        self._deflater = None
        if options.compression_type:
            layout = existing if index else None
            self._deflater = Deflater(options, index=index, start=self._size, existing=layout)
        self._data = open_output(file, atomic=atomic, append=existing is not None)
        self._index = open_output(index_of(file, options), atomic=not staged) if index else None
        self._outputs = [self._data, self._index] if self._index else [self._data]
        self._has_ended = False
        self.is_atomic = self._data.is_atomic

    def start(self) -> None:
        # The index comes first, since opening the file may empty it.
        for output in reversed(self._outputs):
            output.start()
        if self._index and self._existing and not self._deflater:
            self._index.writelines(format_lines(self._existing.offsets))
        self._existing = None
        if not self.is_atomic and not self._is_staged:
            self._remove_stale_indexes()
        self._release()

    def write(self, block: Array) -> None:
        if self._deflater:
            self._deflate(self._deflater.add(block.data))
            return
        if isinstance(self._data, LocalOutput) and self._data.is_regular:
            self._backlog.append(self._data, block)
        else:
            self._data.write(block.data)
        if self._index:
            self._index.writelines(format_lines(_core.record_offsets(block.data) + self._size))
        self._size += block.nbytes
        self._release()

    def flush(self) -> None:
        if self._deflater:
            self._deflate(self._deflater.flush())
        self._backlog.wait()
        self._data.flush()

    def end(self) -> None:
        """Start on the last of the work, which `commit` waits for."""
        if self._deflater and not self._has_ended:
            self._deflate(self._deflater.finish())
        self._has_ended = True

    def commit(self) -> None:
        self.end()
        self._backlog.wait()
        if self._index and self._deflater:
            self._index.write(self._deflater.index())
        for output in self._outputs:
            output.prepare()
        # In this order, the file is never beside another version's index.
        if self.is_atomic:
            self._remove_stale_indexes()
        for output in self._outputs:
            output.commit()
        if not self._is_staged:
            self._backlog.close()

    def abort(self) -> None:
        self._backlog.close()
        for output in self._outputs:
            output.abort()

    def _deflate(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            self._backlog.deflate(piece, then=self._store)

    def _store(self, piece: Piece, deflated: bytes) -> None:
        assert self._deflater
        self._data.write(self._deflater.join(piece, deflated))
        self._release()

    def _release(self) -> None:
        for output in self._outputs if self._is_staged else ():
            output.release()

    def _remove_stale_indexes(self) -> None:
        """A plain file's index may be another tool's, so it goes only if it is to be replaced."""
        for index in {beside(self._data.file), self._index and self._index.file}:
            # Readers refuse an index that does not fit, so one that cannot be removed does no harm.
            with contextlib.suppress(OSError):
                if isinstance(index, NamedFile) and index.exists():
                    index.remove()
