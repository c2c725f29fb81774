"""The two ways through a dataset: eagerly, and by a session."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

from tfrio import DataLossError, ParseError
from tfrio.compat._deferred import Stream
from tfrio.compat.errors import OutOfRangeError


class DatasetIterator:
    """An iterator that also has TensorFlow's two other names for `next`."""

    def __init__(self, elements: Iterable[Any]) -> None:
        self._elements = iter(elements)

    def __iter__(self) -> DatasetIterator:
        return self

    def __next__(self) -> Any:
        return next(self._elements)

    def get_next(self, name: str | None = None) -> Any:
        for element in self._elements:
            return element
        raise OutOfRangeError("End of sequence")

    next = __next__


class GraphIterator(DatasetIterator):
    """An iterator of TensorFlow 1. Running its `initializer` starts a new pass."""

    is_eager = False

    def __init__(self, dataset: Iterable[Any]) -> None:
        super().__init__(element for one in [dataset] for element in one)  # Starts on first use.
        self._stream = Stream.of(dataset)
        self.initializer = self._stream.restart()

    def get_next(self, name: str | None = None) -> Any:
        """Return a nest of deferred values, with the structure of the first element."""
        if self.is_eager:
            return super().get_next()
        element = self._stream.next()
        # With no first element the structure is unknown. The run meets the same end or error.
        with contextlib.suppress(OutOfRangeError, DataLossError, ParseError, OSError):
            return element.split(element.sample())
        return element


def enable_eager_execution() -> None:
    """Make the `get_next` of a one-shot iterator give tensors. All else is eager already."""
    GraphIterator.is_eager = True


def disable_eager_execution() -> None:
    """Make it give deferred values, as it does by default."""
    GraphIterator.is_eager = False
