"""Tells the columns of measurements, which float32 may round, from those of ids and times."""

from __future__ import annotations

import array
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from tfrio import _core
from tfrio._arrays import Array

# Float32 holds every integer of up to this many bits, and so of up to this many digits.
EXACT_BITS = 24
EXACT_DIGITS = 7
_GATHERED_AT_ONCE = 1024


class FloatSurvey:
    """Applies the writers' rule for floats to whole columns. The sets hold columns' names."""

    def __init__(self) -> None:
        # A small value has a fraction, which settles the matter.
        self.measured: set[str] = set()
        self.id_like: set[str] = set()
        self._beyond_int64: set[str] = set()
        self._with_nan: set[str] = set()
        self._gathered: defaultdict[str, array.array[float]] = defaultdict(lambda: array.array("d"))

    def add(self, name: str, values: Array) -> None:
        """Take in some float64 values of a column."""
        in_range = np.abs(values) < 2.0**63
        has_fraction, id_like = _core.survey_floats(values[in_range])
        if has_fraction:
            self.measured.add(name)
            return
        if id_like is not None:
            self.id_like.add(name)
        is_nan = np.isnan(values)
        if is_nan.any():
            self._with_nan.add(name)
        if not (is_nan | (in_range & (values == np.rint(values)))).all():
            self._beyond_int64.add(name)

    def gather(self, name: str, values: Iterable[float]) -> None:
        """As `add`, for values that come a few at a time."""
        # The first ones usually settle the matter.
        is_first = name not in self._gathered
        gathered = self._gathered[name]
        gathered.extend(values)
        if is_first or len(gathered) >= _GATHERED_AT_ONCE:
            self.add(name, np.array(gathered))
            del gathered[:]

    def dtype(self, name: str, in_lists: bool = False) -> str:
        """Return the type that keeps a column of floats."""
        if gathered := self._gathered.pop(name, None):
            self.add(name, np.array(gathered))
        if name in self.measured or name not in self.id_like:
            return "float32"
        # Among integers a NaN means no value, which a list cannot hold.
        is_text = name in self._beyond_int64 or (in_lists and name in self._with_nan)
        return "string" if is_text else "int64"
