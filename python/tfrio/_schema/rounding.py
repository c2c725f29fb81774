"""Warnings for values that a FloatList's 32 bits change, where the caller would not expect it."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrio._arrays import FLOAT32, STRING, Array, Lists, Ragged, cast_floats, unwrap
from tfrio._schema.plans import Plan
from tfrio._schema.specs import Spec

# Float32 holds every whole number up to the first. Beyond the second, a float was never an integer.
_ALWAYS_EXACT = 2**24
_LARGEST_INTEGER = 2**64
_FIRST_LOOK = 4


class Rounding:
    """One writer's warnings, of which with `once` there is at most one for each feature."""

    def __init__(self, *, once: bool = True) -> None:
        self._once = once
        self._warned: set[str] = set()

    def store_float64(self, plan: Plan, spec: Spec, value: Any, batch: bool) -> list[Any]:
        """Store a value by the plan of a float64 spec, and warn if rounding changes it."""
        stored, *others = plan.store(spec, value, batch)
        exact: Any = stored.values if isinstance(stored, Lists) else stored
        rounded = cast_floats(exact, FLOAT32)
        is_changed = plan.name not in self._warned and np.count_nonzero(rounded != exact)
        if is_changed and not np.array_equal(rounded, exact, equal_nan=True):
            remedy = "use RawFeature, or name float32 in the spec"
            self._warn(plan.name, "its float64 values", remedy)
        return [stored._replace(values=rounded) if isinstance(stored, Lists) else rounded, *others]

    def check_columns(self, columns: Mapping[str, Any]) -> None:
        """`check_column` for a batch that has no schema."""
        # The encoder refuses what is no dict.
        for name, column in columns.items() if hasattr(columns, "items") else ():
            if type(column) is not np.ndarray or column.dtype.char in "dO":
                self.check_column(name, column)

    def check_column(self, name: str, column: Any) -> None:
        """Warn if a column holds only whole numbers and gaps, and float32 changes one."""
        if name in self._warned or (values := _floats(column)) is None:
            return
        large = values[(values > _ALWAYS_EXACT) | (values < -_ALWAYS_EXACT)]
        if len(large := large[np.abs(large) <= _LARGEST_INTEGER]) == 0:
            return
        if (large.astype(FLOAT32) != large).any() and _are_whole(values):
            remedy = "store them as integers (in pandas, a column with gaps needs the dtype Int64)"
            self._warn(name, "its whole numbers beyond 2**24", remedy)

    def _warn(self, name: str, values: str, remedy: str) -> None:
        message = f"feature {name!r}: a FloatList holds float32, which changes {values}; {remedy}"
        warnings.warn(message, stacklevel=2)
        if self._once:
            self._warned.add(name)


def _floats(column: Any) -> Array | None:
    """Return a column's float64 values, unless a glance shows that they need no check."""
    if isinstance(column, (Lists, Ragged)):
        column = column.values if isinstance(column, Lists) else column.flat_values
    elif hasattr(column, "to_numpy"):  # It is pandas', Polars' or Arrow's.
        dtype = str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
        column = unwrap(column) if dtype.startswith(("float64", "double")) else None
    is_array = type(column) is np.ndarray
    if isinstance(column, (list, tuple)) or (is_array and column.dtype == STRING and column.ndim):
        first = next((value for value in column if value is not None), None)
        is_whole = isinstance(first, float) and (first.is_integer() or not math.isfinite(first))
        is_large = isinstance(first, int) and abs(first) > _ALWAYS_EXACT
        # Integers beside a NaN are stored as floats too.
        if (is_whole and not _are_small(column)) or (is_large and float in set(map(type, column))):
            column = np.array([value for value in column if isinstance(value, (int, float))])
    if type(column) is not np.ndarray or column.dtype.char != "d":
        return None
    return column.reshape(-1) if _are_whole(column.flat[:_FIRST_LOOK]) else None


def _are_small(items: Any) -> bool:
    """Tell whether even their norm, which is quick to find, is in the exact range."""
    try:
        return math.hypot(*items) <= _ALWAYS_EXACT
    except Exception:  # Any class may be among them.
        return False


def _are_whole(values: Array) -> bool:
    return not (np.floor(values) < values).any()
