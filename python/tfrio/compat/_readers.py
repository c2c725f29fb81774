"""The datasets that read files."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from tfrio._compression import open_content
from tfrio._index import FileSet
from tfrio._storage import File
from tfrio.compat import _streams
from tfrio.compat._composite import as_plain
from tfrio.compat._dataset import CYCLE_LENGTH, Dataset, flat_paths, tuned
from tfrio.compat._tensor import Located


class FileDataset(Dataset):
    """The strings that `_read` finds in each file."""

    _holds_records = True
    _read: Callable[[File, Any], Iterator[Located]]

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
    ) -> None:
        compression = as_plain(compression_type) or None
        cycle = tuned("num_parallel_reads", num_parallel_reads or 1, CYCLE_LENGTH)
        # An iterator of names, such as `Path.glob` gives, would last for one pass only.
        names = filenames if isinstance(filenames, Dataset) else flat_paths(filenames)

        def readers_of(paths: Any) -> Iterator[Iterator[Located]]:
            found = FileSet.of(flat_paths(paths), compression)
            return map(self._read, found.files, itertools.repeat(found.compression))

        def records() -> Iterator[Located]:
            if isinstance(names, Dataset):  # They are looked up as they come: it may be endless.
                readers = _streams.flattened(map(readers_of, names))
            else:
                readers = readers_of(names)
            if cycle == 1:
                return _streams.flattened(readers)
            return _streams.interleaved(readers, cycle, 1)

        super().__init__(records)


class TFRecordDataset(FileDataset):
    """The records of `filenames`, which may be a dataset of names too, as scalar tensors.

    `compression_type` is as in `tfrio.read_records`. `num_parallel_reads` files take turns.
    `buffer_size` and `name` are unused.
    """

    @staticmethod
    def _read(file: File, compression: Any) -> Iterator[Located]:
        records = FileSet((file,), compression).records()
        return zip(records, itertools.repeat(str(file)), itertools.count())


class TextLineDataset(FileDataset):
    """The lines of files, as scalar tensors. As in TensorFlow, they lose their carriage returns.

    `filenames`, `compression_type`, `buffer_size`, `num_parallel_reads` and `name` are as in
    `TFRecordDataset`, but compression must be named.
    """

    @staticmethod
    def _read(file: File, compression: Any) -> Iterator[Located]:
        path = str(file)
        with open_content(file, compression=compression or "") as lines:
            for number, line in enumerate(lines):
                yield line.translate(None, b"\r\n"), path, number
