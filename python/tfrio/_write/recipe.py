"""Turning items into the records of staged shards, in whichever process does the work."""

from __future__ import annotations

import reprlib
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tfrio._compression import TFRecordOptions
from tfrio._errors import add_origin
from tfrio._schema import Features, Storage
from tfrio._storage import Transaction, redacted
from tfrio._write.base import BaseWriter
from tfrio._write.shards import Rolling, RoundRobin, Shard, ShardFiles

_SECONDS_BETWEEN_CHECKS = 2.0
_shortened = reprlib.Repr()
_shortened.maxstring = _shortened.maxother = 200


@dataclass(frozen=True)
class Recipe:
    """All that decides the bytes of a shard, apart from its items, as `write_shards` takes it."""

    make: Callable[[Any], object] | None
    options: TFRecordOptions
    index: bool = False
    features: Features | None = None
    sequence_features: Features | None = None

    def __post_init__(self) -> None:
        if self.make is not None and not callable(self.make):
            raise TypeError(f"make must be a function, not {type(self.make).__name__}")
        # A wrong schema is to show before any process starts.
        if self.features is not None or self.sequence_features is not None:
            Storage(self.features, self.sequence_features)

    def stage(
        self,
        transaction: Transaction,
        name: str,
        items: Iterable[Any],
        *,
        first: int = 0,
        threads: int | None = None,
        sink: Callable[[ShardFiles], Rolling | RoundRobin] = Rolling,
    ) -> list[Shard]:
        """Write `items`, whose numbers count from `first`. By default they make one shard."""
        next_check = _check_is_wanted(transaction)
        files = ShardFiles(transaction, name, self.options, self.index, threads)
        schema = self.features, self.sequence_features
        with BaseWriter(name, sink(files), *schema, needs_close=True) as writer:
            for number, item in _numbered(items, first):
                try:
                    _write(writer, item if self.make is None else self.make(item))
                except Exception as error:
                    add_origin(error, f"item {number}: {redacted(_shortened.repr(item))}")
                    raise
                if time.monotonic() > next_check:
                    next_check = _check_is_wanted(transaction)
        return files.finished


def _numbered(items: Iterable[Any], first: int) -> Iterator[tuple[int, Any]]:
    number = first
    try:
        for item in items:
            yield number, item
            number += 1
    except Exception as error:
        add_origin(error, f"in getting item {number}")
        raise


def _write(writer: BaseWriter, made: Any) -> None:
    if isinstance(made, Mapping):
        writer.write_example(made)
    elif _is_pair(made):
        writer.write_sequence_example(*made)
    elif isinstance(made, Iterator | list):
        for each in made:
            _write(writer, each)
    elif isinstance(made, bytes | bytearray | memoryview) or hasattr(made, "SerializeToString"):
        writer.write(made)
    elif made is not None:
        # An array or a path would pass for a record's bytes.
        raise TypeError(
            "make must give a dict, a (context, feature_lists) pair of dicts, a message, bytes, "
            f"None or an iterator of those, not {type(made).__name__}"
        )


def _is_pair(made: object) -> bool:
    if not isinstance(made, tuple) or len(made) != 2:
        return False
    return all(part is None or isinstance(part, Mapping) for part in made)


def _check_is_wanted(transaction: Transaction) -> float:
    """Stop a task whose run has ended, which not every executor can. Return when to ask again."""
    if not transaction.is_running():
        raise FileNotFoundError(
            f"this process does not find the run in {transaction.folder}: either the run has "
            "ended, or its workers do not share that storage"
        )
    return time.monotonic() + _SECONDS_BETWEEN_CHECKS
