"""Datasets: recipes for iterators, which start afresh each time that they are iterated."""

from __future__ import annotations

import functools
import itertools
import logging
import os
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tfrio._arguments import int_at_least, positive_int
from tfrio._arrays import map_leaves
from tfrio._storage import resolve
from tfrio.compat import _streams, gfile
from tfrio.compat._batching import pad, slices_of, stack
from tfrio.compat._composite import as_plain, as_tensors
from tfrio.compat._coverage import Partial
from tfrio.compat._deferred import Deferred
from tfrio.compat._iterators import DatasetIterator, GraphIterator
from tfrio.compat._tensor import Tensor, convert, record_tensor, records_tensor, wrap
from tfrio.compat.errors import OpError

AUTOTUNE = -1

# What AUTOTUNE stands for. They are fixed, so that the order is the same on every machine.
CYCLE_LENGTH = 8
_PREFETCH = 2


class Dataset(Partial, owner="tf.data.Dataset"):
    """The part of `tf.data.Dataset` that record pipelines use.

    `elements` starts a pass. Functions run eagerly, one element at a time and in order, so the
    arguments that only tune TensorFlow's threads or label its graph are unused.
    """

    # Records stay `Located` tuples, which are cheaper than tensors, until they are looked at.
    _holds_records = False

    def __init__(self, elements: Callable[[], Iterable[Any]]) -> None:
        self._items = elements

    def __iter__(self) -> DatasetIterator:
        return DatasetIterator(self._elements())

    def make_one_shot_iterator(self, shared_name: str | None = None) -> GraphIterator:
        """Return an iterator for `Session.run`, with an `initializer`. `shared_name` is unused."""
        return GraphIterator(self)

    make_initializable_iterator = make_one_shot_iterator

    def as_numpy_iterator(self) -> DatasetIterator:
        """Iterate with plain arrays, `bytes`, `Ragged` and `Sparse` in place of tensors."""
        return DatasetIterator(map(functools.partial(map_leaves, as_plain), self._elements()))

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """Make an element of each row of `tensors`, one or a nest of them. `name` is unused."""

        def keep(value: Any) -> Tensor:
            tensor = wrap(np.array(convert(value)))
            tensor.flags.writeable = False  # Every pass yields views of it.
            return tensor

        return Dataset(slices_of(map_leaves(keep, tensors)))

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any,
        output_shapes: Any = None,
        args: Iterable[Any] | None = None,
    ) -> Dataset:
        """Yield what `generator(*args)` does, as the nest `output_types` says.

        `output_shapes` is unused.
        """
        arguments = [convert(value).numpy() for value in args or ()]

        def tensor(dtype: Any, value: Any) -> Tensor:
            return convert(value, dtype) if dtype == "string" else wrap(np.array(value, dtype))

        return Dataset(lambda: (map_leaves(tensor, output_types, x) for x in generator(*arguments)))

    @staticmethod
    def zip(*datasets: Any, name: str | None = None) -> Dataset:
        """Take an element of each of a nest of `datasets`, until one ends. `name` is unused."""

        def elements() -> Iterator[Any]:
            iterators = map_leaves(iter, datasets[0] if len(datasets) == 1 else datasets)
            return map(_next_of_each, itertools.repeat(iterators))

        return Dataset(elements)

    @staticmethod
    def list_files(
        file_pattern: Any,
        shuffle: bool | None = None,
        seed: int | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Yield the names that match `file_pattern`, one or a list, as `gfile.glob` finds them.

        They are shuffled by `seed`, or with `shuffle=False` sorted. `name` is unused.
        """
        patterns = flat_paths(file_pattern)
        # Where TensorFlow finds nothing, tfrio's own rules may: `train@8`, or a name with brackets.
        names = gfile.glob(patterns) or [file.name for file in resolve(patterns)]
        files = Dataset.from_tensor_slices(sorted(map(os.fsencode, names)))
        return files.shuffle(len(names), seed) if shuffle is None or shuffle else files

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Return `transformation_func(self)`."""
        return transformation_func(self)

    def with_options(self, options: Any, name: str | None = None) -> Dataset:
        """Return this dataset: `options` and `name` are unused."""
        return self

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Call `map_func` on each. `num_parallel_calls`, `deterministic` and `name` are unused."""

        def mapped(element: Any) -> Any:
            result = _call(map_func, element)
            return as_tensors(tuple(result) if isinstance(result, list) else result)

        return Dataset(lambda: map(mapped, self._elements()))

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """Keep the elements for which `predicate` is true. `name` is unused."""
        return Dataset(lambda: filter(functools.partial(_call, predicate), self._elements()))

    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Leave out the elements that raise one of `tf.errors`. `log_warning` logs each error.

        Damage to a file leaves out the rest of that file. `name` is unused.
        """

        def survivors(items: Iterator[Any]) -> Iterator[Any]:
            while True:
                try:
                    yield from items
                    return
                except OpError as error:
                    if log_warning:
                        logging.getLogger("tensorflow").warning("Ignored an error: %s", error)

        # The pass starts outside, so that a wrong path does not pass for an empty dataset.
        return self._rearranged(
            lambda: _streams.resumable(functools.partial(survivors, iter(self._items())))
        )

    def enumerate(self, start: int = 0, name: str | None = None) -> Dataset:
        """Yield `(number, element)`, counting from `start`. `name` is unused."""
        numbers = Dataset(lambda: (convert(n, np.int64) for n in itertools.count(int(start))))
        return Dataset.zip(numbers, self)

    def flat_map(self, map_func: Callable[..., Dataset], name: str | None = None) -> Dataset:
        """Chain the datasets that `map_func` makes of the elements. `name` is unused."""
        return self.interleave(map_func, 1)

    def interleave(
        self,
        map_func: Callable[..., Dataset],
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Make datasets by `map_func`, and take `block_length` from `cycle_length` of them in turn.

        `num_parallel_calls`, `deterministic` and `name` are unused.
        """
        cycle = tuned("cycle_length", cycle_length, CYCLE_LENGTH)
        block = tuned("block_length", block_length, 1)

        def source(element: Any) -> Iterator[Any]:
            dataset: Dataset = _call(map_func, element)
            return iter(dataset)

        return Dataset(lambda: _streams.interleaved(map(source, self._elements()), cycle, block))

    def shuffle(
        self,
        buffer_size: int,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> Dataset:
        """Draw by `seed` from a buffer of `buffer_size` elements. `name` is unused.

        Each pass has its own order, unless `reshuffle_each_iteration` is false.
        """
        size = positive_int("buffer_size", buffer_size)
        base = random.SystemRandom().getrandbits(64) if seed is None else int(seed)
        reshuffle = reshuffle_each_iteration is None or reshuffle_each_iteration
        passes = itertools.count(step=int(reshuffle))
        return self._rearranged(
            lambda: _streams.shuffled(self._items(), size, random.Random(f"{base} {next(passes)}"))
        )

    def repeat(self, count: int | None = None, name: str | None = None) -> Dataset:
        """Make `count` passes, or go on for ever. `name` is unused."""
        times = _count(count)
        return self._rearranged(lambda: _streams.repeated(self._items, times))

    def cache(self, filename: str = "", name: str | None = None) -> Dataset:
        """Keep the first whole pass in memory. `filename` and `name` are unused."""
        passes: list[list[Any]] = []

        def items() -> Iterator[Any]:
            source, seen = iter(passes[0] if passes else self._items()), []

            def generate() -> Iterator[Any]:
                for item in source:
                    seen.append(item)
                    # A later function may change the dict that it is given.
                    yield item if self._holds_records else as_tensors(item)
                passes[:] = [seen]

            return _streams.resumable(generate)

        return self._rearranged(items)

    def skip(self, count: int, name: str | None = None) -> Dataset:
        """Leave out the first `count` elements, or all for -1. `name` is unused."""
        start = _count(count)
        return self.take(0) if start is None else self._strided(start, 1)

    def take(self, count: int, name: str | None = None) -> Dataset:
        """Keep the first `count` elements, or all for -1. `name` is unused."""
        if (limit := _count(count)) is None:
            return self
        return self._rearranged(lambda: _streams.taken(self._items(), limit))

    def shard(self, num_shards: int, index: int, name: str | None = None) -> Dataset:
        """Keep one element in `num_shards`, starting at `index`. `name` is unused."""
        step, start = positive_int("num_shards", num_shards), int_at_least(0, "index", index)
        if start >= step:
            raise ValueError(f"index must be less than num_shards, {step}, not {start}")
        return self._strided(start, step)

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Stack `batch_size` elements at a time. `drop_remainder` drops a short last batch.

        `num_parallel_calls`, `deterministic` and `name` are unused.
        """
        join = records_tensor if self._holds_records else lambda group: map_leaves(stack, *group)
        return _grouped(self._items, batch_size, drop_remainder, join)

    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """Pad with `padding_values`, to `padded_shapes` or else to the largest, and batch.

        `batch_size`, `drop_remainder` and `name` are as in `batch`.
        """
        join = functools.partial(pad, shapes=padded_shapes, fills=padding_values)
        return _grouped(self._elements, batch_size, drop_remainder, join)

    def unbatch(self, name: str | None = None) -> Dataset:
        """Yield the rows of each element. `name` is unused."""

        def rows(batch: Any) -> Iterator[Any]:
            return slices_of(batch)()

        return Dataset(lambda: _streams.flattened(map(rows, self._elements())))

    def prefetch(self, buffer_size: int | None, name: str | None = None) -> Dataset:
        """Make up to `buffer_size` elements ahead of time, on another thread. `name` is unused."""
        if buffer_size == 0:
            return self
        size = tuned("buffer_size", buffer_size, _PREFETCH)
        return self._rearranged(lambda: _streams.prefetched(self._items(), size))

    def _elements(self) -> Iterable[Any]:
        return map(record_tensor, self._items()) if self._holds_records else self._items()

    def _rearranged(self, items: Callable[[], Iterable[Any]]) -> Dataset:
        dataset = Dataset(items)
        dataset._holds_records = self._holds_records
        return dataset

    def _strided(self, start: int, step: int) -> Dataset:
        return self._rearranged(lambda: _streams.strided(self._items(), start, step))


def _call(function: Callable[..., Any], element: Any) -> Any:
    """Call a user's function on an element. A plain tuple is spread over its arguments."""
    try:
        return function(*element) if type(element) is tuple else function(element)
    except StopIteration as error:  # It would pass for the end of the dataset.
        raise RuntimeError("a dataset's function raised StopIteration") from error


def _next_of_each(iterators: Any) -> Any:
    """Advance all of a nest of iterators even if one fails, so that they stay in step."""
    errors: list[Exception] = []

    def advance(iterator: Iterator[Any]) -> Any:
        try:
            return next(iterator)
        except StopIteration:
            raise
        except Exception as error:
            errors.append(error)

    element = map_leaves(advance, iterators)
    if errors:
        raise errors[0]
    return element


def _grouped(
    items: Callable[[], Iterable[Any]], size: int, drop_remainder: bool, join: Callable[..., Any]
) -> Dataset:
    size = positive_int("batch_size", size)
    return Dataset(lambda: map(join, _streams.grouped(items(), size, drop_remainder)))


def flat_paths(names: Any) -> list[Any]:
    if isinstance(names, Deferred):
        raise TypeError(
            "file names cannot be fed or deferred: make a dataset for each list of names"
        )
    if isinstance(names, np.ndarray):
        names = names.ravel().tolist()
    if isinstance(names, (list, tuple, Iterator)) and not hasattr(names, "read"):
        return [path for name in names for path in flat_paths(name)]
    return [names]


def _count(count: int | None) -> int | None:
    """Return None for no limit, which TensorFlow writes as -1."""
    return None if count is None or count == -1 else int_at_least(0, "count", count)


def tuned(name: str, value: int | None, automatic: int) -> int:
    return automatic if value is None or value == AUTOTUNE else positive_int(name, value)
