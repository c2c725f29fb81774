"""Writing records to a set of files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfrio._arguments import positive_int
from tfrio._compression import Options, as_options
from tfrio._schema import Features
from tfrio._storage import NamedFile, Path, as_file, split_sharded
from tfrio._write.shards import Rolling, RoundRobin, ShardSet
from tfrio._write.sink import Sink
from tfrio._write.writer import BaseWriter

_UNLIMITED = 2**62


class ShardedWriter(BaseWriter):
    """Writes records to `prefix-00000-of-0000N` and so on, with the methods of `TFRecordWriter`.

    The files appear only on a clean `close`, in place of all earlier shards of the same prefix.
    `options`, `features`, `index`, `storage_options` and `threads` are as for `TFRecordWriter`.

    Args:
        prefix: A path or a URL. `train@4.gz` means four shards whose names end in `.gz`.
        shards: Send records in turn to this many files.
        max_records: Or keep their order, and start a new file after this many.
        max_bytes: Or after this many bytes, counted before compression. Both limits may be given.

    Raises:
        OSError: The folder cannot be written to.
        ValueError: There is neither a number of shards nor a limit, or there are both.
    """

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
        threads: int | None = None,
    ) -> None:
        file, extension = as_file(prefix, storage_options), ""
        if not isinstance(file, NamedFile):
            raise TypeError("prefix must be a path or a URL, not a file object")
        has_limit = max_records is not None or max_bytes is not None
        named = split_sharded(file.path)
        if named and not has_limit and shards in (None, named[1]):
            path, shards, extension = named
            file = file.at(path)
        if file.name.endswith("/") or file.basename in ("", ".", ".."):
            raise ValueError(f"prefix must end in a file name, as in 'data/train': {str(file)!r}")
        if (shards is not None) == has_limit:
            raise ValueError("give either shards, or max_records, max_bytes or both")

        self._shards = ShardSet(file, extension, as_options(options), index, threads)
        sink: Sink
        if has_limit:
            limits = _limit("max_records", max_records), _limit("max_bytes", max_bytes)
            sink = Rolling(self._shards, *limits)
        else:
            sink = RoundRobin(self._shards, _limit("shards", shards))
        super().__init__(str(file), sink, features, needs_close=True)

    @property
    def paths(self) -> list[str]:
        """The files that were written, in order; empty until a clean `close`."""
        return list(self._shards.paths)


def _limit(name: str, value: int | None) -> int:
    return _UNLIMITED if value is None else min(positive_int(name, value), _UNLIMITED)
