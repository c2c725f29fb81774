"""Building whole sets of shards from items, in parallel, and resuming after a failure."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import math
import os
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tfrio._arguments import positive_int
from tfrio._compression import Options
from tfrio._read import Source, payloads
from tfrio._schema import Features
from tfrio._storage import Path, Transaction
from tfrio._write import receipts
from tfrio._write.checksum import checksum_of_code, checksum_of_data
from tfrio._write.names import ShardNames
from tfrio._write.recipe import Recipe
from tfrio._write.shards import Rolling, RoundRobin, Shard
from tfrio._write.workers import on_executor, on_processes, share_of_cores

if TYPE_CHECKING:
    from typing_extensions import Self

_MOST_SHARDS_BY_DEFAULT = 1024
_BYTES_A_SHARD_OF_A_STREAM = 256 << 20
_SECONDS_BEFORE_A_BAR = 0.5


def write_shards(
    prefix: Path,
    items: Any,
    make: Callable[[Any], object] | None = None,
    *,
    shards: int | None = None,
    features: Features | None = None,
    sequence_features: Features | None = None,
    options: Options = None,
    index: bool = False,
    processes: int | None = None,
    executor: Executor | None = None,
    resume: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> list[str]:
    """Turn items into records on all cores, and publish them as a whole set of shards.

    Shard k holds the k-th run of the items, in order, and its bytes do not depend on where the work
    runs. The set appears only when every shard is done, in place of all earlier shards of `prefix`.

    Args:
        prefix: A path or a URL, as for `ShardedWriter`.
        items: Anything with a length and indexing. The caller writes any other iterable itself.
        make: Takes an item, and gives a dict, a `(context, feature_lists)` pair, a message, bytes,
            `None` to skip it, or an iterator of those. It may be a closure. Without it the items
            are written as they are, and a `Source`'s records are copied byte for byte.
        shards: How many files to write. By default, about the square root of the number of items.
        features: As for `TFRecordWriter`, and so are `sequence_features`, `options`, `index` and
            `storage_options`.
        processes: By default, this process's share of the cores. With 1, the caller does the work.
        executor: Or any `concurrent.futures.Executor` whose workers can reach `prefix`.
        resume: Reuse the finished shards of a run that failed, where its arguments were the same.

    Returns:
        The paths of the shards.

    Raises:
        Exception: Whatever `make` raises, with the item named. Nothing has been published.
        ValueError: There are no records, and they would replace an earlier set.

    Examples:
        >>> tfrio.write_shards("data/squares", range(100), lambda n: {"square": n * n}, shards=2)
        ['data/squares-00000-of-00002', 'data/squares-00001-of-00002']
    """
    names, shards = ShardNames.parse(prefix, shards, storage_options)
    settings = names.options(options)
    recipe = Recipe(make, settings, bool(index), features, sequence_features)
    with Build(names.transaction(), processes, executor, resume) as build:
        staged = build.stage(items, recipe, shards, label=names.prefix.basename)
        if not any(shard.records for shard in staged) and names.earlier():
            raise ValueError(
                f"the items gave no records, so the shards of {names.prefix} were not replaced; "
                "to make an empty set, delete those first"
            )
        build.transaction.commit(names.destinations(staged, settings), names.earlier)
    return names.paths(len(staged))


class _Run(NamedTuple):
    """The items of one shard. If they could not be cut out, `items` is None."""

    number: int
    numbers: range
    items: Any
    key: str


class Build:
    """Stages sets of shards in a transaction, which the `with` block is to commit.

    A block that fails leaves its finished shards hidden, for a later build to `resume` from.
    """

    def __init__(
        self,
        transaction: Transaction,
        processes: int | None,
        executor: Executor | None,
        resume: bool,
    ) -> None:
        if executor is not None and not isinstance(executor, Executor):
            raise TypeError(
                "executor must be a concurrent.futures.Executor, such as Dask's "
                f"client.get_executor(), not {type(executor).__name__}"
            )
        if executor is not None and processes is not None:
            raise ValueError("give either processes or executor")
        processes = share_of_cores() if processes is None else positive_int("processes", processes)
        self.transaction, self._resume = transaction, resume
        self._processes, self._executor = processes, executor
        self._reusable: dict[str, Shard] = {}

    def __enter__(self) -> Self:
        try:
            self.transaction.start()
            if self._resume:
                self._reusable = receipts.finished_shards(self.transaction.staged_so_far())
            return self
        except BaseException:
            self.transaction.abort()
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        kept: set[str] = set()
        try:
            if error is not None:
                with contextlib.suppress(OSError):
                    kept = receipts.names_to_keep(self.transaction.staged_so_far())
        finally:
            self.transaction.abort(keep=kept.__contains__)

    def stage(self, items: Any, recipe: Recipe, shards: int | None, label: str) -> list[Shard]:
        """Write one set. The arguments are as for `write_shards`, and `label` heads the bar."""
        items = _checked(items)
        if shards is not None:
            shards = positive_int("shards", shards)
        if not hasattr(items, "__len__") or not hasattr(items, "__getitem__"):
            return self._stage_stream(items, recipe, shards, label)
        runs = self._runs(items, recipe, shards or _default_count(len(items)))
        done: dict[int, Shard] = {}
        to_do = []
        for run in runs:
            if run.key in self._reusable:
                done[run.number] = self._reusable.pop(run.key)
            else:
                to_do.append(run)
        reused = len(items) - sum(len(run.numbers) for run in to_do)
        results = self._results(to_do, recipe, None if _can_cut(items) else items)
        with _progress(label, len(items), reused) as advance, contextlib.closing(results):
            for number, shard in results:
                done[number] = shard
                advance(len(runs[number].numbers))
        return [done[number] for number in range(len(runs))]

    def _stage_stream(
        self, items: Iterable[Any], recipe: Recipe, shards: int | None, label: str
    ) -> list[Shard]:
        def counted() -> Iterator[Any]:
            for item in items:
                yield item
                advance(1)

        sink: Any = functools.partial(Rolling, max_bytes=_BYTES_A_SHARD_OF_A_STREAM)
        if shards is not None:
            sink = functools.partial(RoundRobin, count=shards)
        name = receipts.staged_name("stream")
        with _progress(label, None, 0) as advance:
            return recipe.stage(self.transaction, name, counted(), sink=sink)

    def _runs(self, items: Any, recipe: Recipe, count: int) -> list[_Run]:
        cuts = [len(items) * number // count for number in range(count + 1)]
        can_cut = _can_cut(items)
        shared = [
            self._checksum(checksum_of_code, part)
            for part in (recipe.make, dataclasses.replace(recipe, make=None), can_cut or items)
        ]
        runs = []
        for number in range(count):
            numbers = range(cuts[number], cuts[number + 1])
            own = items[numbers.start : numbers.stop] if can_cut else None
            identity = repr((shared, numbers, number, self._checksum(checksum_of_data, own)))
            key = hashlib.blake2b(identity.encode(), digest_size=8).hexdigest()
            runs.append(_Run(number, numbers, own, key))
        return runs

    def _checksum(self, checksum_of: Callable[[Any], int], value: object) -> object:
        try:
            return checksum_of(value)
        except Exception as error:
            if self._reusable:
                reason = f"the arguments cannot be compared with the earlier run's ({error})"
                warnings.warn(f"resume makes shards again, as {reason}", stacklevel=1)
            return os.urandom(8)

    def _results(
        self, runs: list[_Run], recipe: Recipe, whole: Any
    ) -> Generator[tuple[int, Shard], None, None]:
        is_alone = self._executor is None and self._processes == 1
        threads = None if is_alone else 1
        write = functools.partial(_write_run, self.transaction, recipe, whole, threads)
        if is_alone or not runs:
            return (write(run) for run in runs)
        if self._executor is not None:
            return on_executor(write, runs, self._executor)
        return on_processes(write, runs, min(self._processes, len(runs)))


def _write_run(
    transaction: Transaction, recipe: Recipe, whole: Any, threads: int | None, run: _Run
) -> tuple[int, Shard]:
    items: Iterable[Any]
    if whole is None:
        items = run.items
    elif isinstance(whole, Source) and recipe.make is None:
        items = payloads(whole[run.numbers.start : run.numbers.stop])
    elif isinstance(whole, Source) and type(whole).__getitem__ is Source.__getitem__:
        items = whole[run.numbers.start : run.numbers.stop]
    else:
        items = (whole[number] for number in run.numbers)
    name = receipts.staged_name(run.key)
    [shard] = recipe.stage(transaction, name, items, first=run.numbers.start, threads=threads)
    receipts.write_receipt(transaction, name, shard)
    return run.number, shard


def _checked(items: Any) -> Any:
    """Refuse what has a length and indexing, but does not give its items that way."""
    if hasattr(items, "iloc"):
        if items.ndim != 1:
            raise TypeError(
                "items cannot be a pandas frame: give frame.to_dict('records'), "
                "or use tfrio.arrow.write"
            )
        return list(items)
    is_iterable = isinstance(items, Iterable) or hasattr(items, "__getitem__")
    if not is_iterable or isinstance(items, str | bytes | Mapping | set | frozenset):
        raise TypeError(
            f"items must be in an order, as in a list of paths, not a {type(items).__name__}"
        )
    return items


def _can_cut(items: object) -> bool:
    """Tell whether a slice holds only its own items, so that a worker needs no others."""
    return type(items) in (list, tuple, range) or isinstance(items, np.ndarray)


def _default_count(items: int) -> int:
    """Return a power of two, which ranks can share evenly. It must not depend on the cores."""
    return min(1 << max(math.isqrt(items).bit_length() - 1, 0), _MOST_SHARDS_BY_DEFAULT)


@contextlib.contextmanager
def _progress(label: str, total: int | None, done: int) -> Iterator[Callable[[int], object]]:
    """Give the function that advances a bar, which only a terminal or a notebook shows."""
    if "ipykernel" not in sys.modules and not (sys.stderr and sys.stderr.isatty()):
        yield lambda count: None
        return
    from tqdm import tqdm

    bar = tqdm(desc=label, total=total, initial=done, unit=" items", delay=_SECONDS_BEFORE_A_BAR)
    with bar:
        yield bar.update
