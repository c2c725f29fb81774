"""A set of shards that is written out of sight and then replaces the earlier set."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile

import numpy as np

from tfrio._arrays.columns import Array
from tfrio._files.compression import TFRecordOptions
from tfrio._files.files import INDEX_SUFFIX, LocalFile, NamedFile
from tfrio._files.output import OutputSet
from tfrio._files.paths import shard_suffix
from tfrio._write.sink import FileSink


class ShardSet:
    """Shards in a hidden folder beside where they will appear. None keeps a file open."""

    def __init__(self, prefix: NamedFile, options: TFRecordOptions, index: bool) -> None:
        self._prefix, self._options, self._index = prefix, options, index
        # The working directory may change before the shards are published.
        self._anchor = prefix.at(os.path.abspath(prefix.path)) if prefix.is_local else prefix
        self._output = OutputSet(self._anchor)
        self._output.start()
        self._count = 0
        self._open: dict[int, FileSink] = {}
        self.paths: list[str] = []

    def write(self, number: int, block: Array) -> None:
        sink = self._sink(number)
        sink.write(block)
        sink.release()

    def finish(self, number: int) -> None:
        """End a shard, which is empty if nothing was written to it."""
        self._sink(number).commit()
        del self._open[number]

    def publish(self) -> None:
        """Put the finished shards in place of all earlier ones, whatever their count was."""
        suffixes = [shard_suffix(number, self._count) for number in range(self._count)]
        arrivals = [
            (self._staged(number).sibling(extension), self._anchor.sibling(suffix + extension))
            for extension in ((INDEX_SUFFIX, "") if self._index else ("",))
            for number, suffix in enumerate(suffixes)
        ]
        self._output.commit(dict(arrivals), self._earlier())
        self.paths = [self._prefix.sibling(suffix).name for suffix in suffixes]

    def abort(self) -> None:
        for sink in self._open.values():
            sink.abort()
        self._output.abort()

    def _sink(self, number: int) -> FileSink:
        if number not in self._open:
            self._open[number] = FileSink(
                self._staged(number), self._options, atomic=False, index=self._index, hidden=True
            )
            self._count = max(self._count, number + 1)
        return self._open[number]

    def _staged(self, number: int) -> NamedFile:
        return self._output.staged(str(number))

    def _earlier(self) -> list[NamedFile]:
        name, index = re.escape(self._anchor.basename), re.escape(INDEX_SUFFIX)
        pattern = re.compile(rf"{name}-\d{{5,}}-of-\d{{5,}}({index})?")
        entries = self._anchor.parent.children().items()
        return [
            file for file, kind in entries if kind != "folder" and pattern.fullmatch(file.basename)
        ]


class Spool:
    """Local files that hold blocks for shards that would take too much memory if open at once."""

    def __init__(self, beside: NamedFile) -> None:
        # The system's temporary folder may be small, so it serves only for remote shards.
        path = os.path.abspath(beside.temporary().path) if beside.is_local else tempfile.mkdtemp()
        self._folder = LocalFile(path)
        self._folder.make_folder()

    def write(self, number: int, block: Array) -> None:
        with open(self._path(number), "ab") as file:
            file.write(block.nbytes.to_bytes(8, "little"))
            file.write(block.data)

    def drain(self, number: int, shards: ShardSet) -> None:
        with open(self._path(number), "a+b") as file:
            file.seek(0)
            while size := int.from_bytes(file.read(8), "little"):
                shards.write(number, np.frombuffer(file.read(size), np.uint8))
        os.remove(self._path(number))

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self._folder.remove_folder()

    def _path(self, number: int) -> str:
        return self._folder.child(f".{number}").name
