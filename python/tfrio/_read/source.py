"""Random access to the records of many files."""

from __future__ import annotations

import functools
import hashlib
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, SupportsIndex, TypeAlias, overload

import numpy as np
import numpy.typing as npt

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, thread_count
from tfrio._arrays import Offsets
from tfrio._index import Catalog, FileSet, Index
from tfrio._read.items import Items, Records, optional_schema
from tfrio._schema import Features, copy_schema, has_images
from tfrio._storage import File, Paths

Indices: TypeAlias = Sequence[SupportsIndex] | npt.NDArray[np.integer[Any]]
Selection: TypeAlias = range | Offsets

# Iteration reads so much at a time, since each read may cost a request or the inflating of a block.
_BYTES_A_READ, _MOST_ITEMS_A_READ = 4 << 20, 4096


class Source:
    """The records of some files, numbered through all of them.

    It is a PyTorch map-style dataset and a Grain source as it is. Threads and forked processes may
    share it, and it can be pickled.

    Args:
        paths: The files, as for `read_records`. They may be compressed or remote, but not pipes.
        features: The schema. Without one, a record is decoded as `decode_example` does.
        sequence_features: The schema of the feature lists, for SequenceExamples.
        index: Where each file's index is. By default it is looked for beside the file, and a file
            that has none is scanned. A folder is looked in too, and keeps the indexes of the files
            that had to be scanned. Paths name one index for each file. `False` scans every file.
        storage_options: As for `read_records`, and so are `check_crc` and `max_record_size`.

    Raises:
        DataLossError: A file is damaged, its index is stale, or it changed after it was opened.
        ParseError: A record that is read does not fit the schema.

    Examples:
        >>> with tfrio.TFRecordWriter("data.tfrecord") as writer:
        ...     writer.write_batch({"id": np.arange(10)})
        >>> source = tfrio.Source("data.tfrecord", {"id": tfrio.FixedLenFeature([], "int64")})
        >>> source[5:].batch([0, 4])["id"].tolist()
        [5, 9]
    """

    def __init__(
        self,
        paths: Paths,
        features: Features | None = None,
        *,
        sequence_features: Features | None = None,
        index: Index = None,
        storage_options: Mapping[str, Any] | None = None,
        check_crc: bool = True,
        max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
    ) -> None:
        # A wrong schema is to show before the scan, which may be long.
        optional_schema(features, sequence_features)
        files = FileSet.of(paths, None, storage_options, check_crc, max_record_size)
        catalog = Catalog(files, index, thread_count(None))
        self._hold(Records(catalog, features, sequence_features), describe_files(files.files))

    @classmethod
    def _of(cls, items: Items, description: str, selection: Selection | None = None) -> Source:
        source = cls.__new__(cls)
        source._hold(items, description, selection)
        return source

    def _hold(self, items: Items, description: str, selection: Selection | None = None) -> None:
        self._items = items
        self._description = description
        # The numbers of the items that this Source has, in its order.
        self._selection = range(len(items)) if selection is None else selection
        self._is_whole = isinstance(self._selection, range) and self._selection == range(len(items))

    @property
    def features(self) -> Features | None:
        """The schema of the items, if they have one. A writer takes it as it is."""
        return copy_schema(self._items.features)

    @property
    def sequence_features(self) -> Features | None:
        """The schema of the feature lists, if the items are SequenceExamples."""
        return copy_schema(self._items.sequence_features)

    def __repr__(self) -> str:
        # Grain compares this with the one in a checkpoint, so it is the same in every process.
        subset = "" if self._is_whole else f", subset {self._selection_digest()}"
        return f"<tfrio.Source of {len(self)} records in {self._description}{subset}>"

    def _repr_html_(self) -> str | None:
        """Show the features and some of the first records, in a notebook."""
        from tfrio._survey import notebook_view

        if not isinstance(items := self._items, Records):
            return None
        numbers = map(int, self._selection)
        return notebook_view(repr(self), ((items.record(n), *items.locate(n)) for n in numbers))

    def __len__(self) -> int:
        return len(self._selection)

    def __iter__(self) -> Iterator[Any]:
        """Yield each record in turn, as `self[i]` gives it."""
        items = self._items
        # A decoded image can be far larger than its record.
        is_large = has_images(items.features, items.sequence_features)
        for positions in self._runs(1 if is_large else _MOST_ITEMS_A_READ):
            yield from self.__getitems__(positions)

    @overload
    def __getitem__(self, index: slice | Indices | npt.NDArray[np.bool_]) -> Source: ...
    @overload
    def __getitem__(self, index: SupportsIndex) -> Any: ...
    def __getitem__(self, index: Any) -> Any:
        """Return one record, decoded as `read_examples` yields it, or a subset.

        Args:
            index: A record's number; or a slice, a sequence of numbers or a boolean mask, which
                give a `Source` over those records and read nothing.
        """
        # A tensor that holds one number has `__index__` whatever its shape.
        if hasattr(index, "__index__") and not getattr(index, "ndim", 0):
            return self._items.example(self._number(operator.index(index)))
        return self._of(self._items, self._description, self._subset(index))

    def __getitems__(self, indices: Indices) -> list[Any]:
        """Return `[self[i] for i in indices]`, read together. PyTorch's DataLoader calls this."""
        if type(self).__getitem__ is not Source.__getitem__:
            return [self[index] for index in indices]
        return self._items.examples(self._numbers(indices))

    def record(self, index: SupportsIndex) -> bytes:
        """Return the payload of the record at `index`."""
        return self._items.record(self._number(operator.index(index)))

    def batch(self, indices: Indices) -> Any:
        """Return the records at `indices`, in that order, as a batch of `read_batches`."""
        return self._items.batch(self._numbers(indices))

    @property
    def _fingerprint(self) -> str:
        return self._items.fingerprint + self._subset_mark

    @functools.cached_property
    def _subset_mark(self) -> str:
        return "" if self._is_whole else f":{self._selection_digest()}"

    def _runs(self, most: int) -> Iterator[range]:
        """Cut the positions into runs that are worth reading together."""
        items, every = self._items, range(len(self))
        length = (
            1 if items.catalog is None else min(_BYTES_A_READ // (items.mean_size + 1) + 1, most)
        )
        return (every[start : start + length] for start in every[::length])

    def _selected(self, positions: Offsets) -> Offsets:
        """Return the items' numbers for `positions`, which are in range."""
        selection = self._selection
        if self._is_whole:
            return positions
        if not isinstance(selection, range):
            return selection[positions]
        # The step of a range with one number or none can be of any size.
        return selection.start + positions * (selection.step if len(selection) > 1 else 0)

    def _selection_digest(self) -> str:
        selection = self._selection
        content = repr(selection).encode() if isinstance(selection, range) else selection.data
        return hashlib.blake2b(content, digest_size=8).hexdigest()

    def _subset(self, index: Any) -> Selection:
        if isinstance(index, slice):
            part = self._selection[index]
            return part if isinstance(part, range) else np.ascontiguousarray(part)
        if isinstance(index, tuple):
            raise TypeError("a Source has one axis: give indices as a list or an array")
        array = np.asarray(index)
        if array.dtype == bool:
            if array.shape != (len(self),):
                raise IndexError(f"a mask of shape {array.shape} does not fit {len(self)} records")
            array = np.flatnonzero(array)
        return self._numbers(array).copy()

    def _number(self, position: int) -> int:
        if not -len(self) <= position < len(self):
            raise IndexError(f"index {position} is out of range for {len(self)} records")
        return int(self._selection[position])

    def _numbers(self, indices: Any) -> Offsets:
        array = np.asarray(indices)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            found = f"{array.dtype} of shape {array.shape}"
            raise TypeError(f"indices must be a flat sequence of integers, not {found}")
        positions = np.ascontiguousarray(array, np.int64)
        # Seen as unsigned, a negative index is large too, so one pass finds both.
        if array.size and positions.view(np.uint64).max() >= len(self):
            self._number(int(array.max()))
            self._number(int(array.min()))
            positions = positions % len(self)
        return self._selected(positions)


def payloads(source: Source) -> Iterator[bytes]:
    """Yield `source.record(i)` for each record in turn."""
    for positions in source._runs(_MOST_ITEMS_A_READ):
        yield from source._items.records(source._numbers(positions))


def describe_files(files: Sequence[File]) -> str:
    """Name some files in a few words, alike in every process."""
    if len(files) == 1:
        return repr(str(files[0]))
    names = repr([file.name for file in files]).encode()
    return f"{len(files)} files, {hashlib.blake2b(names, digest_size=8).hexdigest()}"
