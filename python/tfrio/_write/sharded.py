"""Writing records to a set of files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tfrio import _core
from tfrio._arguments import positive_int
from tfrio._arrays.columns import Array
from tfrio._files.compression import Options, as_options
from tfrio._files.files import NamedFile
from tfrio._files.paths import Path, as_file
from tfrio._write.shards import ShardSet, Spool
from tfrio._write.sink import Sink, check_index
from tfrio._write.writer import BaseWriter, storage_for

if TYPE_CHECKING:
    from tfrio._schema.compiler import Features

_UNLIMITED = 2**62
# Records gather until each shard gets a write of a useful size, within a bound on memory.
_GATHERED_PER_SHARD = 32 << 10
_MOST_GATHERED = 32 << 20
# A compressor takes about half a megabyte.
_MOST_COMPRESSORS = 256


class ShardedWriter(BaseWriter):
    """Writes records to `prefix-00000-of-0000N` and so on, with the methods of `TFRecordWriter`.

    With `shards`, records are dealt in turn to that many files. With `max_records`, `max_bytes`
    (counted before compression) or both, they keep their order and fill one file after another.
    The files appear only on a clean `close`, in place of all earlier shards of the same prefix.
    """

    __module__ = "tfrio"

    def __init__(
        self,
        prefix: Path,
        options: Options = None,
        *,
        shards: int | None = None,
        max_records: int | None = None,
        max_bytes: int | None = None,
        features: Features | None = None,
        index: bool = False,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        file, settings = as_file(prefix, storage_options), as_options(options)
        if not isinstance(file, NamedFile):
            raise TypeError("prefix must be a path or a URL, not a file object")
        if file.name.endswith("/") or file.basename in ("", ".", ".."):
            raise ValueError(f"prefix must end in a file name, as in 'data/train': {file.name!r}")
        if (shards is None) == (max_records is None and max_bytes is None):
            raise ValueError("give either shards, or max_records, max_bytes or both")
        count, most_records, most_bytes = (
            _limit("shards", shards),
            _limit("max_records", max_records),
            _limit("max_bytes", max_bytes),
        )
        check_index(settings, index)
        storage = storage_for(features)

        self._shards = ShardSet(file, settings, index)
        sink: Sink
        if shards is None:
            sink = _Rolling(self._shards, most_records, most_bytes)
        else:
            # Each open upload holds a buffer of many megabytes.
            costly = not file.is_local or (settings.compression_type and count > _MOST_COMPRESSORS)
            sink = _Dealing(self._shards, count, Spool(file) if costly else None)
        super().__init__(file.name, sink, storage, needs_close=True, atomic=True)

    @property
    def paths(self) -> list[str]:
        """The files that were written, in order; empty until a clean `close`."""
        return list(self._shards.paths)


def _limit(name: str, value: int | None) -> int:
    return _UNLIMITED if value is None else min(positive_int(name, value), _UNLIMITED)


class _Dealing:
    """Sends record i to shard `i % count`."""

    def __init__(self, shards: ShardSet, count: int, spool: Spool | None) -> None:
        self._shards, self._count, self._spool = shards, count, spool
        self._next = 0
        self._blocks: list[Array] = []
        self._gathered = 0

    def write(self, block: Array) -> None:
        self._blocks.append(block)
        self._gathered += block.nbytes
        if self._gathered >= min(self._count * _GATHERED_PER_SHARD, _MOST_GATHERED):
            self.flush()

    def flush(self) -> None:
        blocks, self._blocks, self._gathered = self._blocks, [], 0
        if not blocks:
            return
        block = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
        destination = self._spool or self._shards
        for hand, part in enumerate(_core.deal_records(block.data, self._count)):
            if part.size:
                destination.write((self._next + hand) % self._count, part)
        self._next = (self._next + len(_core.record_offsets(block.data)) - 1) % self._count

    def commit(self) -> None:
        self.flush()
        for number in range(self._count):
            if self._spool:
                self._spool.drain(number, self._shards)
            self._shards.finish(number)
        if self._spool:
            self._spool.remove()
        self._shards.publish()

    def abort(self) -> None:
        if self._spool:
            self._spool.remove()
        self._shards.abort()


class _Rolling:
    """Fills one shard after another. A record over the limit on bytes gets a shard to itself."""

    def __init__(self, shards: ShardSet, max_records: int, max_bytes: int) -> None:
        self._shards, self._max_records, self._max_bytes = shards, max_records, max_bytes
        self._number = self._records = self._bytes = 0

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
            self._shards.write(self._number, part)
            self._records += count
            self._bytes += part.nbytes
            offsets = offsets[count:]

    def flush(self) -> None:
        """Nothing is held back here."""

    def commit(self) -> None:
        self._shards.finish(self._number)
        self._shards.publish()

    def abort(self) -> None:
        self._shards.abort()
