"""Where a writer's blocks of framed records go."""

from __future__ import annotations

import contextlib
from typing import Protocol

from tfrio import _core
from tfrio._arrays.columns import Array, Offsets
from tfrio._files.compression import Compressor, TFRecordOptions
from tfrio._files.files import INDEX_SUFFIX, File
from tfrio._files.output import open_output


class Sink(Protocol):
    def write(self, block: Array) -> None: ...
    def flush(self) -> None: ...
    def commit(self) -> None: ...
    def abort(self) -> None: ...


class FileSink:
    """One file, with its compression and its index.

    `existing` are the offsets of the records that the file keeps, when it is appended to. An index
    is atomic whether or not the file is, unless both are `hidden` from readers anyway.
    """

    def __init__(
        self,
        file: File,
        options: TFRecordOptions,
        *,
        atomic: bool,
        index: bool,
        existing: Offsets | None = None,
        hidden: bool = False,
    ) -> None:
        self._compressor = Compressor(options) if options.compression_type else None
        # TensorFlow stops reading at an empty stream, so none is ever appended.
        self._stream_is_open = existing is None
        self._size = 0 if existing is None else int(existing[-1])
        self._index = None
        with contextlib.ExitStack() as undo:
            if index:
                self._index = open_output(file.sibling(INDEX_SUFFIX), atomic=not hidden)
                undo.callback(self._index.abort)
                if existing is not None:
                    self._index.write(_core.format_index(existing))
            self._data = open_output(file, atomic=atomic, append=existing is not None)
            undo.pop_all()
        self._outputs = [self._data, self._index] if self._index else [self._data]
        self.is_atomic = self._data.is_atomic

    def write(self, block: Array) -> None:
        self._stream_is_open = True
        self._data.write(self._compressor.compress(block.data) if self._compressor else block.data)
        if self._index:
            self._index.write(_core.format_index(_core.record_offsets(block.data) + self._size))
            self._size += block.nbytes

    def flush(self) -> None:
        if self._compressor and self._stream_is_open:
            self._data.write(self._compressor.flush())
        self._data.flush()

    def release(self) -> None:
        for output in self._outputs:
            output.release()

    def commit(self) -> None:
        if self._compressor and self._stream_is_open:
            self._data.write(self._compressor.finish())
        self._compressor = None
        for output in self._outputs:
            output.commit()

    def abort(self) -> None:
        for output in self._outputs:
            output.abort()


def check_index(options: TFRecordOptions, index: bool) -> None:
    if index and options.compression_type:
        raise ValueError("index=True needs a plain file: a compressed one has no random access")
