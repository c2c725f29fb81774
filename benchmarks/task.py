"""What a peer is asked to do, and what it hands back to be timed."""

from __future__ import annotations

import functools
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from benchmarks.values import Row, rows_of
from benchmarks.workloads import Columns

Spec: TypeAlias = dict[str, tuple[Any, ...]]
Writing: TypeAlias = Callable[[], None]


@dataclass(frozen=True)
class Task:
    operation: str
    # The features to read or write, as in `workloads`.
    spec: Spec
    batch_size: int
    paths: tuple[str, ...]
    # The index of the first path, under a name that tfrio does not look for.
    index: str
    # A pickle of the same records' columns, and the file to write.
    columns_path: str
    output: str
    records: int
    compression: str = ""
    threads: int = 1
    # Which of its ways to do the operation the peer is to use.
    setting: str = ""

    @property
    def context(self) -> Spec:
        return {name: spec for name, spec in self.spec.items() if spec[0] != "steps"}

    @property
    def feature_lists(self) -> Spec:
        return {name: spec for name, spec in self.spec.items() if spec[0] == "steps"}

    def split(self, values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Separate the context's values from the feature lists'."""
        lists = {name: values[name] for name in self.feature_lists}
        return {name: value for name, value in values.items() if name not in lists}, lists

    def batches(self) -> Iterator[Columns]:
        columns = _load(self.columns_path)
        for start in range(0, self.records, self.batch_size):
            yield {name: value[start : start + self.batch_size] for name, value in columns.items()}

    def rows(self) -> Iterator[Row]:
        return rows_of(_load(self.columns_path))


@functools.lru_cache(maxsize=1)
def _load(path: str) -> Columns:
    with open(path, "rb") as file:
        columns: Columns = pickle.load(file)
    return columns


@dataclass(frozen=True)
class Reading:
    """`open` starts a pass over the data, which yields records or, with `size`, batches."""

    open: Callable[[], Iterable[Any]]
    # Turns a record into a row, or a batch into columns. It is used to check, never while timing.
    values: Callable[[Any], dict[str, Any]] = dict
    size: Callable[[Any], int] | None = None
    # Opening reads nothing and has a fixed cost, which would weigh unfairly on a short run.
    opens_untimed: bool = False

    def ready(self) -> Callable[[], int]:
        """Return one pass, to be timed."""
        return functools.partial(self._count, self.open()) if self.opens_untimed else self

    def __call__(self) -> int:
        """Read everything, and return the number of records."""
        return self._count(self.open())

    def _count(self, items: Iterable[Any]) -> int:
        if self.size:
            return sum(map(self.size, items))
        last = deque(enumerate(items, 1), maxlen=1)
        return last[0][0] if last else 0

    def rows(self) -> Iterator[Row]:
        for item in self.open():
            yield from rows_of(self.values(item)) if self.size else [self.values(item)]
