"""The writer and the iterator of records, where TensorFlow's differ from tfrio's own."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any

import tfrio
from tfrio import DataLossError
from tfrio._compression import Options, Span, as_options, compression_of
from tfrio._index import FileSet
from tfrio._schema import Features
from tfrio._storage import Paths
from tfrio.compat._dataset import Dataset, flat_paths
from tfrio.compat._tensor import Tensor

_FRAMING_SIZE = 16


class TFRecordWriter(tfrio.TFRecordWriter):
    """Writes `path` in place, and compresses only as `options` say, whatever the name.

    `features`, `sequence_features`, `append`, `atomic`, `index`, `storage_options` and `threads`
    are as for `tfrio.TFRecordWriter`.
    """

    def __init__(
        self,
        path: Any,
        options: Options = None,
        *,
        features: Features | None = None,
        sequence_features: Features | None = None,
        append: bool = False,
        atomic: bool | None = False,
        index: bool = False,
        storage_options: Mapping[str, Any] | None = None,
        threads: int | None = None,
    ) -> None:
        settings = as_options(options)
        if settings.compression_type is None and not append:
            settings = dataclasses.replace(settings, compression_type="")
        if threads is None and not settings.compression_type:
            # Scripts fill the cores themselves, and then a helper thread is only waited for.
            threads = 1
        super().__init__(
            path,
            settings,
            features=features,
            sequence_features=sequence_features,
            append=append,
            atomic=atomic,
            index=index,
            storage_options=storage_options,
            threads=threads,
        )


class DatasetWriter:
    """Writes a dataset of strings to `filename`, compressed as `compression_type` says."""

    def __init__(self, filename: Any, compression_type: Any = None) -> None:
        (self._path,) = flat_paths(filename)
        (self._compression,) = flat_paths(compression_type)

    def write(self, dataset: Dataset) -> None:
        """Write each element of `dataset` as a record, at once, with or without a session."""
        if not isinstance(dataset, Dataset):
            raise TypeError(f"expected a tf.data.Dataset, found {type(dataset).__name__}")
        elements = iter(dataset)
        with TFRecordWriter(self._path, self._compression) as writer:
            for element in elements:
                if not isinstance(element, Tensor) or element.ndim or element.dtype != object:
                    raise TypeError(f"expected a dataset of scalar strings, found {element!r:.80}")
                writer.write(element.item())


class RecordIterator:
    """Yields the records of `path`, whose compression `options` may name.

    After the end or an error, asking again gives the records that a local file has gained since.
    """

    def __init__(self, path: Paths, options: Options = None) -> None:
        self._files = FileSet.of(path, options or None)
        self._count = self._payload_size = 0
        self._last = b""
        self._size_read: int | None = self._size()
        self._records: Any = self._files.records()

    def __iter__(self) -> RecordIterator:
        return self

    def __next__(self) -> bytes:
        try:
            record: bytes = next(self._records)
        except StopIteration:
            if (size := self._size()) in (None, self._size_read):
                raise
            self._records, self._size_read = self._resumed(), size
            return next(self)
        except BaseException:
            self._size_read = None  # The next call tries this record again.
            raise
        self._last = record
        self._count += 1
        self._payload_size += len(record)
        return record

    def close(self) -> None:
        """Close the file, and yield no more."""
        self._records.close()
        self._files = dataclasses.replace(self._files, files=())

    def _size(self) -> int | None:
        """Return None unless there is one local file, which can be opened again."""
        files = self._files.files
        is_regular = len(files) == 1 and files[0].is_local and os.path.isfile(files[0].name)
        return files[0].size() if is_regular else None

    def _resumed(self) -> Iterator[bytes]:
        """Return a reader that has just read the last record again."""
        (file,), number = self._files.files, self._count - 1
        if number < 0:
            return self._files.records()
        if compression_of(file, self._files.compression):
            records = self._files.records()
            last = next(itertools.islice(records, number, None), None)
        else:
            start = self._payload_size - len(self._last) + number * _FRAMING_SIZE
            records = self._files.records(span=Span(start, number, take=None))
            last = next(records, None)
        if last != self._last:
            raise DataLossError(f"{file}: it was replaced while it was read", path=str(file))
        return records
