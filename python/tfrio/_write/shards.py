"""Sinks that spread records over the staged files of a transaction."""

from __future__ import annotations

import array
import contextlib
import os
import tempfile
from collections.abc import Sequence
from typing import IO, NamedTuple

import numpy as np

from tfrio import _core
from tfrio._arrays import Array
from tfrio._compression import TFRecordOptions
from tfrio._storage import INDEX_SUFFIX, NamedFile, Transaction
from tfrio._write.backlog import Backlog
from tfrio._write.record_file import RecordFile

UNLIMITED = 2**62

# Records gather until each shard gets a write of a useful size, within a bound on memory.
_GATHERED_PER_SHARD = 32 << 10
_MOST_GATHERED = 32 << 20
# A compressed shard holds back a third of a megabyte.
_MOST_COMPRESSED = 256
_SHARE_OF_DESCRIPTORS = 1 / 8


class Shard(NamedTuple):
    """A finished shard, where it is staged. `size` counts framed records, before compression."""

    file: NamedFile
    index_file: NamedFile | None
    records: int
    size: int

    @property
    def files(self) -> list[NamedFile]:
        return [self.file, self.index_file] if self.index_file else [self.file]


class _ShardFile(RecordFile):
    stays_open = True
    records = size = 0

    def write(self, parts: Sequence[Array]) -> None:
        self.records += _records(parts)
        self.size += _size(parts)
        super().write(parts)

    def commit(self) -> None:
        self.finish()
        for output in self._outputs:
            output.commit()

    def release(self) -> None:
        for output in () if self.stays_open else self._outputs:
            output.release()

    _after_write = release


class ShardFiles:
    """Numbered files that are staged as `name-0` and so on, and share one backlog."""

    def __init__(
        self,
        transaction: Transaction,
        name: str,
        options: TFRecordOptions,
        index: bool,
        threads: int | None,
    ) -> None:
        self.transaction, self.options = transaction, options
        self._name, self._has_indexes = name, index
        self.backlog = Backlog(threads, options)
        self._open: dict[int, _ShardFile] = {}
        # If not, each is opened again for each write, which some mounts make costly or refuse.
        self.stay_open = True
        self.finished: list[Shard] = []

    def __getitem__(self, number: int) -> _ShardFile:
        if number not in self._open:
            data, *index = map(self.transaction.output, self._names(number))
            file = _ShardFile(data, index[0] if index else None, self.options, self.backlog)
            file.stays_open, self._open[number] = self.stay_open, file
            file.start()
            file.release()
        return self._open[number]

    def finish_next(self) -> None:
        """End the first unfinished shard, which is empty if nothing was written to it."""
        file = self[number := len(self.finished)]
        file.commit()
        data, *index = map(self.transaction.staged, self._names(number))
        self.finished.append(Shard(data, index[0] if index else None, file.records, file.size))
        del self._open[number]

    def close(self) -> None:
        """End the threads, and let go of any unfinished files."""
        self.backlog.close()
        for file in self._open.values():
            file.abort()

    def _names(self, number: int) -> list[str]:
        name = f"{self._name}-{number}"
        return [name, name + INDEX_SUFFIX] if self._has_indexes else [name]


class Rolling:
    """A sink that fills one shard after another. A record over `max_bytes` gets one to itself."""

    is_atomic = True

    def __init__(
        self, files: ShardFiles, max_records: int = UNLIMITED, max_bytes: int = UNLIMITED
    ) -> None:
        self._files, self._max_records, self._max_bytes = files, max_records, max_bytes
        self.backlog = files.backlog

    def start(self) -> None:
        pass

    def write(self, parts: Sequence[Array]) -> None:
        file = self._files[len(self._files.finished)]
        # Few blocks end a shard, and the others need not be joined.
        size, records = file.size + _size(parts), file.records + _records(parts)
        if size <= self._max_bytes and records <= self._max_records:
            file.write(parts)
            return
        block = _joined(parts)
        offsets = _core.record_offsets(block.data)
        while len(offsets) > 1:
            file = self._files[len(self._files.finished)]
            room = offsets[0] + self._max_bytes - file.size
            fitting = int(np.searchsorted(offsets, room, side="right")) - 1
            count = min(fitting, self._max_records - file.records)
            if count <= 0 and file.records:
                self._files.finish_next()
                continue
            count = max(count, 1)
            file.write([block[offsets[0] : offsets[count]]])
            offsets = offsets[count:]

    def flush(self) -> None:
        self.backlog.wait()

    def commit(self, error: BaseException | None) -> None:
        self._files.finish_next()
        self._files.close()

    def abort(self) -> None:
        self._files.close()


class RoundRobin:
    """A sink that sends record i to shard `i % count`."""

    is_atomic = True

    def __init__(self, files: ShardFiles, count: int) -> None:
        self._files, self._count, self.backlog = files, count, files.backlog
        self._next = self._gathered = 0
        self._blocks: list[Array] = []
        self._spool: _Spool | None = None

    def start(self) -> None:
        folder = self._files.transaction.folder
        is_compressed = bool(self._files.options.compression_type)
        # Each open upload holds a buffer of many megabytes.
        if not folder.is_local or (is_compressed and self._count > _MOST_COMPRESSED):
            # The system's temporary folder may be small, so it serves only for remote shards.
            self._spool = _Spool(folder.path if folder.is_local else None, self._count)
        elif self._count > os.sysconf("SC_OPEN_MAX") * _SHARE_OF_DESCRIPTORS:
            self._files.stay_open = False

    def write(self, parts: Sequence[Array]) -> None:
        self._blocks += parts
        self._gathered += _size(parts)
        if self._gathered >= min(self._count * _GATHERED_PER_SHARD, _MOST_GATHERED):
            self._distribute()

    def flush(self) -> None:
        self._distribute()
        self.backlog.wait()

    def commit(self, error: BaseException | None) -> None:
        self._distribute()
        for number in () if self._spool else range(self._count):
            self._files[number].end()
        for number in range(self._count):
            if self._spool:
                self._spool.copy(number, self._files[number])
            self._files.finish_next()
        self.abort()

    def abort(self) -> None:
        self._files.close()
        if self._spool:
            self._spool.close()

    def _distribute(self) -> None:
        blocks, self._blocks, self._gathered = self._blocks, [], 0
        if not blocks:
            return
        block = _joined(blocks)
        parts, self._next = _core.distribute_records(block.data, self._next, self._count)
        for number, part in enumerate(parts):
            if part.size and self._spool:
                self._spool.add(number, part)
            elif part.size:
                self._files[number].write([part])


class _Spool:
    """A nameless local file, where records wait if their shards cannot all be open."""

    def __init__(self, folder: str | None, shards: int) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        # For each shard, where its blocks start and how long they are, in turn.
        self._extents = [array.array("q") for _ in range(shards)]

    def add(self, shard: int, block: Array) -> None:
        self._extents[shard].extend([self._file.tell(), block.nbytes])
        self._file.write(block.data)
        # Left in the buffer, these bytes would be written again by a forked child.
        self._file.flush()

    def copy(self, shard: int, destination: RecordFile) -> None:
        extents = self._extents[shard]
        for start, size in zip(extents[::2], extents[1::2], strict=True):
            self._file.seek(start)
            destination.write([np.frombuffer(self._file.read(size), np.uint8)])

    def close(self) -> None:
        # After a failed write, closing tries that write again.
        with contextlib.suppress(OSError):
            self._file.close()


def _joined(parts: Sequence[Array]) -> Array:
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def _size(parts: Sequence[Array]) -> int:
    return sum(part.nbytes for part in parts)


def _records(parts: Sequence[Array]) -> int:
    return sum(len(_core.record_offsets(part.data)) - 1 for part in parts)
