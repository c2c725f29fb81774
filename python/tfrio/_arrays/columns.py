"""The flat forms in which the decoder returns columns and the encoder takes them."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from tfrio import _core

Array: TypeAlias = npt.NDArray[Any]
Offsets: TypeAlias = npt.NDArray[np.int64]
Shape: TypeAlias = tuple[int, ...]


class Strings(NamedTuple):
    """Strings with no Python object each: the i-th is `data[offsets[i]:offsets[i + 1]]`."""

    data: npt.NDArray[np.uint8]
    offsets: Offsets


class Lists(NamedTuple):
    """The lists of one key in a batch: a list a record, or in a feature list, a list a step.

    List i is `values[splits[i]:splits[i + 1]]`; with no `splits`, all lists are equally long. In a
    feature list, record r holds the lists `steps[r]:steps[r + 1]`. `present` says which records
    have the key. The decoder's offsets start at 0; the encoder needs `splits`, and takes any start.
    """

    values: Array | Strings
    splits: Offsets | None
    steps: Offsets | None = None
    present: npt.NDArray[np.bool_] | None = None


_core.set_column_hooks(Lists, Strings)
