"""Writing records to a set of files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tfrio._arguments import positive_int
from tfrio._arrays import Array
from tfrio._compression import Options
from tfrio._schema import Features
from tfrio._storage import Path
from tfrio._write.base import BaseWriter
from tfrio._write.names import ShardNames
from tfrio._write.record_file import Sink
from tfrio._write.shards import UNLIMITED, Rolling, RoundRobin, ShardFiles


class ShardedWriter(BaseWriter):
    """Writes records to `prefix-00000-of-0000N` and so on, with the methods of `TFRecordWriter`.

    The files appear when the writer is closed or dropped, in place of all earlier shards of the
    same prefix. An exception discards them.

    Args:
        prefix: A path or a URL. `train@4.gz` means four GZIP shards whose names end in `.gz`.
        shards: Send records in turn to this many files.
        max_records: Or keep their order, and start a new file after this many.
        max_bytes: Or after this many bytes, counted before compression. Both limits may be given.
        options: As for `TFRecordWriter`, and so are `features`, `sequence_features`, `index`,
            `storage_options` and `threads`.

    Raises:
        OSError: The folder cannot be written to.
        ValueError: There is neither a number of shards nor a limit, or there are both.

    Examples:
        >>> with tfrio.ShardedWriter("data/train", shards=2) as writer:
        ...     writer.write_batch({"label": np.arange(100)})
        >>> writer.paths
        ['data/train-00000-of-00002', 'data/train-00001-of-00002']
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
        sequence_features: Features | None = None,
        index: bool = False,
        storage_options: Mapping[str, Any] | None = None,
        threads: int | None = None,
    ) -> None:
        names, shards = ShardNames.parse(prefix, shards, storage_options)
        has_limit = max_records is not None or max_bytes is not None
        if (shards is not None) == has_limit:
            raise ValueError(
                "give either a number of shards, as shards=N or as prefix@N, "
                "or else max_records, max_bytes or both"
            )
        settings = names.options(options)
        files = ShardFiles(names.transaction(), "shard", settings, index, threads)
        sink: Sink
        if has_limit:
            sink = Rolling(
                files, _limit("max_records", max_records), _limit("max_bytes", max_bytes)
            )
        else:
            sink = RoundRobin(files, _limit("shards", shards))
        self._set = _PublishedSet(sink, files, names)
        super().__init__(str(names.prefix), self._set, features, sequence_features)

    @property
    def paths(self) -> list[str]:
        """The files that were written, in order; empty until they are published."""
        return list(self._set.paths)


class _PublishedSet:
    """A sink that runs the transaction of another, which fills `files`."""

    is_atomic = True

    def __init__(self, sink: Sink, files: ShardFiles, names: ShardNames) -> None:
        self._sink, self._files, self._names = sink, files, names
        self.backlog = sink.backlog
        self.paths: list[str] = []

    def start(self) -> None:
        self._files.transaction.start()
        self._sink.start()

    def write(self, parts: Sequence[Array]) -> None:
        self._sink.write(parts)

    def flush(self) -> None:
        self._sink.flush()

    def commit(self, error: BaseException | None) -> None:
        self._sink.commit(error)
        shards, names = self._files.finished, self._names
        destinations = names.destinations(shards, self._files.options)
        self._files.transaction.commit(destinations, names.earlier)
        self.paths = names.paths(len(shards))

    def abort(self) -> None:
        self._sink.abort()
        self._files.transaction.abort()


def _limit(name: str, value: int | None) -> int:
    return UNLIMITED if value is None else min(positive_int(name, value), UNLIMITED)
