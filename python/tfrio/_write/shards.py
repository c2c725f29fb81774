"""Sets of shards, which are written out of sight and then replace the earlier set."""

from __future__ import annotations

import os
import re
import shutil
import tempfile

import numpy as np

from tfrio import _core
from tfrio._arrays import Array
from tfrio._compression import TFRecordOptions
from tfrio._storage import INDEX_SUFFIX, File, NamedFile, OutputSet, shard_suffix
from tfrio._write.backlog import Backlog
from tfrio._write.sink import FileSink, index_of

# Records gather until each shard gets a write of a useful size, within a bound on memory.
_GATHERED_PER_SHARD = 32 << 10
_MOST_GATHERED = 32 << 20
# A compressed shard holds back a third of a megabyte.
_MOST_COMPRESSED = 256


class ShardSet:
    """Shards in a hidden folder beside where they will appear. None keeps a file open."""

    def __init__(
        self,
        prefix: NamedFile,
        extension: str,
        options: TFRecordOptions,
        index: bool,
        threads: int | None,
    ) -> None:
        self._prefix, self._extension = prefix, extension
        self._options, self._has_indexes = options, index
        # The working directory may change before the shards are published.
        self._anchor = prefix.at(os.path.abspath(prefix.path)) if prefix.is_local else prefix
        self.output = OutputSet(self._anchor)
        self._backlog = Backlog(threads, options)
        self._count = 0
        self._open: dict[int, FileSink] = {}
        self.paths: list[str] = []

    def can_keep_open(self, count: int) -> bool:
        """Each open upload holds a buffer of many megabytes."""
        is_small = not self._options.compression_type or count <= _MOST_COMPRESSED
        return self._anchor.is_local and is_small

    def shard(self, number: int) -> FileSink:
        if number not in self._open:
            file, index = self.output.staged(str(number)), self._has_indexes
            sink = FileSink(file, self._options, self._backlog, index=index, staged=True)
            self._open[number], self._count = sink, max(self._count, number + 1)
            sink.start()
        return self._open[number]

    def finish(self, number: int) -> None:
        """End a shard, which is empty if nothing was written to it."""
        self.shard(number).commit()
        del self._open[number]

    def flush(self) -> None:
        self._backlog.wait()

    def publish(self) -> None:
        """Put the finished shards in place of all earlier ones, whatever their count was."""
        self._backlog.close()
        suffixes = [shard_suffix(n, self._count) + self._extension for n in range(self._count)]
        files = {
            self.output.staged(str(number)): self._anchor.sibling(suffix)
            for number, suffix in enumerate(suffixes)
        }
        if self._has_indexes:
            files = {self._index(old): self._index(new) for old, new in files.items()} | files
        self.output.commit(files, self._earlier())
        self.paths = [self._prefix.sibling(suffix).name for suffix in suffixes]

    def abort(self) -> None:
        self._backlog.close()
        for sink in self._open.values():
            sink.abort()
        self.output.abort()

    def _index(self, file: File) -> NamedFile:
        index = index_of(file, self._options)
        assert isinstance(index, NamedFile)
        return index

    def _earlier(self) -> list[NamedFile]:
        shard = rf"{re.escape(self._anchor.basename)}-\d{{5,}}-of-\d{{5,}}"
        shard, index = shard + re.escape(self._extension), re.escape(INDEX_SUFFIX)
        pattern = re.compile(rf"{shard}({index})?|\.{shard}\.\w+{index}")
        entries = self._anchor.parent.children().items()
        return [
            file for file, kind in entries if kind != "folder" and pattern.fullmatch(file.basename)
        ]


class RoundRobin:
    """A sink that sends record i to shard `i % count`.

    If the shards cannot all be open, their records wait in local files until the end.
    """

    is_atomic = True

    def __init__(self, shards: ShardSet, count: int) -> None:
        self._shards, self._count = shards, count
        self._next = self._gathered = 0
        self._blocks: list[Array] = []
        self._spool: str | None = None

    def start(self) -> None:
        self._shards.output.start()
        if not self._shards.can_keep_open(self._count):
            # The system's temporary folder may be small, so it serves only for remote shards.
            hidden = self._shards.output.folder
            self._spool = tempfile.mkdtemp(dir=hidden.path if hidden.is_local else None)

    def write(self, block: Array) -> None:
        self._blocks.append(block)
        self._gathered += block.nbytes
        if self._gathered >= min(self._count * _GATHERED_PER_SHARD, _MOST_GATHERED):
            self._distribute()

    def flush(self) -> None:
        self._distribute()
        self._shards.flush()

    def commit(self) -> None:
        self._distribute()
        for number in () if self._spool else range(self._count):
            self._shards.shard(number).end()
        for number in range(self._count):
            if self._spool:
                self._unspool(number)
            self._shards.finish(number)
        self._remove_spool()
        self._shards.publish()

    def abort(self) -> None:
        self._remove_spool()
        self._shards.abort()

    def _distribute(self) -> None:
        blocks, self._blocks, self._gathered = self._blocks, [], 0
        if not blocks:
            return
        block = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
        parts, self._next = _core.distribute_records(block.data, self._next, self._count)
        for number, part in enumerate(parts):
            if part.size and self._spool:
                with open(f"{self._spool}/{number}", "ab") as file:
                    file.writelines([part.nbytes.to_bytes(8, "little"), part.data])
            elif part.size:
                self._shards.shard(number).write(part)

    def _unspool(self, number: int) -> None:
        with open(f"{self._spool}/{number}", "a+b") as file:
            file.seek(0)
            while size := int.from_bytes(file.read(8), "little"):
                self._shards.shard(number).write(np.frombuffer(file.read(size), np.uint8))
        os.remove(file.name)

    def _remove_spool(self) -> None:
        if self._spool:
            shutil.rmtree(self._spool, ignore_errors=True)


class Rolling:
    """A sink that fills one shard after another. A record over `max_bytes` gets one to itself."""

    is_atomic = True

    def __init__(self, shards: ShardSet, max_records: int, max_bytes: int) -> None:
        self._shards, self._max_records, self._max_bytes = shards, max_records, max_bytes
        self._number = self._records = self._bytes = 0
        self.start, self.flush, self.abort = shards.output.start, shards.flush, shards.abort

    def write(self, block: Array) -> None:
        offsets = _core.record_offsets(block.data)
        while len(offsets) > 1:
            room = offsets[0] + self._max_bytes - self._bytes
            fitting = int(np.searchsorted(offsets, room, side="right")) - 1
            count = min(fitting, self._max_records - self._records)
            if count <= 0 and self._records:
                self._shards.finish(self._number)
                self._number, self._records, self._bytes = self._number + 1, 0, 0
                continue
            count = max(count, 1)
            part = block[offsets[0] : offsets[count]]
            self._shards.shard(self._number).write(part)
            self._records += count
            self._bytes += part.nbytes
            offsets = offsets[count:]

    def commit(self) -> None:
        self._shards.finish(self._number)
        self._shards.publish()
