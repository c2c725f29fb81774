"""Datasets: recipes for iterators, which start afresh each time that they are iterated."""

from __future__ import annotations

import itertools
import os
import random
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from tfrio._arguments import int_at_least, positive_int
from tfrio._files.paths import File, resolve
from tfrio._read.sequential import read_records
from tfrio.compat import _streams
from tfrio.compat._batching import pad, stack
from tfrio.compat._composite import as_leaf, as_plain
from tfrio.compat._coverage import not_covered
from tfrio.compat._nest import call, map_leaves
from tfrio.compat._tensor import Tensor, convert, wrap
from tfrio.compat.errors import OutOfRangeError

AUTOTUNE = -1

# What AUTOTUNE stands for. They are fixed, so that the order is the same on every machine.
_CYCLE_LENGTH = 8
_PREFETCH = 2


class _SaysWhatIsCovered(type):
    if not TYPE_CHECKING:

        def __getattr__(cls, name: str) -> Any:
            raise not_covered("tf.data.Dataset", name, vars(Dataset))


class Dataset(metaclass=_SaysWhatIsCovered):
    """The part of `tf.data.Dataset` that record pipelines use.

    Functions run eagerly, one element at a time and in order, so the arguments that only tune
    TensorFlow's threads have no effect.
    """

    def __init__(self, elements: Callable[[], Iterable[Any]]) -> None:
        self._elements = elements

    def __iter__(self) -> DatasetIterator:
        return DatasetIterator(self._elements())

    def as_numpy_iterator(self) -> DatasetIterator:
        """Iterate with plain arrays, `bytes`, `Ragged` and `Sparse` in place of tensors."""
        return DatasetIterator(map_leaves(as_plain, element) for element in self._elements())

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """Make an element of each row of a tensor, or of a dict or tuple of tensors."""
        lengths = set()

        def keep(value: Any) -> Tensor:
            tensor = wrap(np.array(convert(value)))
            tensor.flags.writeable = False  # Every pass yields views of it.
            lengths.add(len(tensor))
            return tensor

        kept = map_leaves(keep, tensors)
        if len(lengths) != 1:
            raise ValueError(f"expected tensors of one length, found lengths {sorted(lengths)}")
        rows = range(lengths.pop())
        return Dataset(lambda: (map_leaves(itemgetter(row), kept) for row in rows))

    @staticmethod
    def list_files(
        file_pattern: Any,
        shuffle: bool | None = None,
        seed: int | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Yield the names of the files that match, shuffled unless `shuffle=False`."""
        names = [file.name for file in resolve(_paths(file_pattern))]
        files = Dataset.from_tensor_slices([os.fsencode(path) for path in names])
        return files.shuffle(len(names), seed) if shuffle is None or shuffle else files

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        def apply(element: Any) -> Any:
            result = call(map_func, element)
            return map_leaves(as_leaf, tuple(result) if isinstance(result, list) else result)

        return Dataset(lambda: (apply(element) for element in self._elements()))

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        return Dataset(lambda: (item for item in self._elements() if call(predicate, item)))

    def interleave(
        self,
        map_func: Callable[..., Dataset],
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Make a dataset of each element, and take blocks from `cycle_length` of them in turn."""
        cycle = _tuned("cycle_length", cycle_length, _CYCLE_LENGTH)
        block = _tuned("block_length", block_length, 1)
        return Dataset(
            lambda: _streams.interleaved(
                (iter(call(map_func, element)) for element in self._elements()), cycle, block
            )
        )

    def shuffle(
        self,
        buffer_size: int,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> Dataset:
        size = positive_int("buffer_size", buffer_size)
        base = random.SystemRandom().getrandbits(64) if seed is None else int(seed)
        reshuffle = reshuffle_each_iteration is None or reshuffle_each_iteration
        passes = itertools.count(step=int(reshuffle))
        return Dataset(
            lambda: _streams.shuffled(
                self._elements(), size, random.Random(f"{base} {next(passes)}")
            )
        )

    def repeat(self, count: int | None = None, name: str | None = None) -> Dataset:
        times = _count(count)
        return Dataset(lambda: _streams.repeated(self._elements, times))

    def skip(self, count: int, name: str | None = None) -> Dataset:
        start = _count(count)
        return self.take(0) if start is None else self._slice(start, None)

    def take(self, count: int, name: str | None = None) -> Dataset:
        return self._slice(0, _count(count))

    def shard(self, num_shards: int, index: int, name: str | None = None) -> Dataset:
        step, start = positive_int("num_shards", num_shards), int_at_least(0, "index", index)
        if start >= step:
            raise ValueError(f"index must be less than num_shards, {step}, not {start}")
        return self._slice(start, None, step)

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        return self._group(batch_size, drop_remainder, lambda group: map_leaves(stack, *group))

    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """Batch tensors of different shapes, padded to `padded_shapes` or else to the largest."""
        return self._group(
            batch_size, drop_remainder, lambda group: pad(group, padded_shapes, padding_values)
        )

    def prefetch(self, buffer_size: int | None, name: str | None = None) -> Dataset:
        """Make up to `buffer_size` elements ahead of time, on another thread."""
        if buffer_size == 0:
            return self
        size = _tuned("buffer_size", buffer_size, _PREFETCH)
        return Dataset(lambda: _streams.prefetched(self._elements(), size))

    def _slice(self, start: int, stop: int | None, step: int = 1) -> Dataset:
        return Dataset(lambda: itertools.islice(self._elements(), start, stop, step))

    def _group(self, size: int, drop_remainder: bool, join: Callable[[list[Any]], Any]) -> Dataset:
        size = positive_int("batch_size", size)
        return Dataset(
            lambda: (
                join(group)
                for group in _streams.grouped(self._elements(), size)
                if len(group) == size or not drop_remainder
            )
        )

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise not_covered("tf.data.Dataset", name, vars(Dataset))


class TFRecordDataset(Dataset):
    """The records of files, as scalar tensors. `filenames` may be a dataset of names too."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
    ) -> None:
        compression = as_plain(compression_type) or None
        cycle = _tuned("num_parallel_reads", num_parallel_reads or 1, _CYCLE_LENGTH)
        # An iterator of names, such as `Path.glob` gives, would last for one pass only.
        names = filenames if isinstance(filenames, Dataset) else _paths(filenames)

        def records() -> Iterator[Tensor]:
            readers = (_read(file, compression) for file in _files(names))
            if cycle == 1:
                return itertools.chain.from_iterable(readers)
            return _streams.interleaved(readers, cycle, 1)

        super().__init__(records)


class DatasetIterator:
    """An iterator that also has TensorFlow's two other names for `next`."""

    def __init__(self, elements: Iterable[Any]) -> None:
        self._elements = iter(elements)

    def __iter__(self) -> DatasetIterator:
        return self

    def __next__(self) -> Any:
        return next(self._elements)

    def get_next(self) -> Any:
        for element in self._elements:
            return element
        raise OutOfRangeError("End of sequence")

    next = __next__


def _files(names: Dataset | list[Any]) -> Iterable[File]:
    if isinstance(names, Dataset):  # It may be endless.
        return (file for name in names for file in resolve(_paths(name)))
    return resolve(names)


def _read(file: File, compression_type: Any) -> Iterator[Tensor]:
    reader: Any = read_records(file, compression_type=compression_type)
    for record in reader:
        tensor = wrap(np.array(record, object))
        tensor._origins = (reader._location,)
        yield tensor


def _paths(names: Any) -> list[Any]:
    if isinstance(names, np.ndarray):
        names = names.ravel().tolist()
    if isinstance(names, list | tuple | Iterator) and not hasattr(names, "read"):
        return [path for name in names for path in _paths(name)]
    return [names]


def _count(count: int | None) -> int | None:
    """Return None for no limit, which TensorFlow writes as -1."""
    return None if count is None or count == -1 else int_at_least(0, "count", count)


def _tuned(name: str, value: int | None, automatic: int) -> int:
    return automatic if value is None or value == AUTOTUNE else positive_int(name, value)
