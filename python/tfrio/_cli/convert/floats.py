"""Watches what float32 makes of a table's numbers."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import numpy.typing as npt

from tfrio._cli.text import warn

_Floats = npt.NDArray[np.float64]


class FloatWatch:
    def __init__(self, accepted: Collection[str]) -> None:
        """The user who asks for float32 knows what it does, so `accepted` get no warning."""
        self._silent = set(accepted)
        self._fractional: set[str] = set()
        self._first_changed: dict[str, float] = {}

    def add(self, name: str, values: npt.ArrayLike) -> _Floats:
        """Round to float32. Refuse a number beyond its range, and warn if one loses a digit."""
        given = np.asarray(values, np.float64)
        with np.errstate(over="ignore"):
            rounded = given.astype(np.float32).astype(np.float64)
        given, kept = given[np.isfinite(given)], rounded[np.isfinite(given)]
        if np.isinf(kept).any():
            raise ValueError(
                f"column {name!r}: {given[np.isinf(kept)][0]} is beyond the range of float32; "
                f"--type {name}=string keeps it as text"
            )
        if (given != np.rint(given)).any():
            self._fractional.add(name)
        given, kept = given[given != kept], kept[given != kept]
        if given.size and name not in self._silent:
            self._first_changed.setdefault(name, given[0])
            if (lost := given[_loses_digits(given, kept)]).size:
                self._warn(name, lost[0])
        return rounded

    def finish(self) -> None:
        """Warn of changed columns of whole numbers. They may be ids, where a final 0 counts too."""
        for name, value in self._first_changed.items():
            if name not in self._silent and self._holds_integers(name, value):
                self._warn(name, value)

    def _holds_integers(self, name: str, value: float) -> bool:
        return name not in self._fractional and abs(value) < 2**63

    def _warn(self, name: str, value: float) -> None:
        self._silent.add(name)
        change, remedy = f"{value} becomes {np.float32(value)!s}", "string"
        if self._holds_integers(name, value):
            change, remedy = f"{value:.0f} becomes {np.float32(value):.0f}", "int64"
        warn(
            f"column {name!r}: float32 cannot hold every digit: {change}; "
            f"--type {name}={remedy} keeps them, and --type {name}=float32 accepts the loss"
        )


def _loses_digits(given: _Floats, kept: _Floats) -> npt.NDArray[np.bool_]:
    """Tell where `kept`, rounded to as many digits as `given` has, is another number."""
    lost = np.ones(given.shape, bool)
    with np.errstate(all="ignore"):
        magnitude = 10 ** np.floor(np.log10(np.abs(given)))
        given, kept = given / magnitude, kept / magnitude
        # Float32 keeps any 6 digits, and beyond 12 the arithmetic here is too coarse.
        for digits in range(6, 13):
            scaled = given * 10 ** (digits - 1)
            has_no_more = np.abs(scaled - np.rint(scaled)) <= np.abs(scaled) * 1e-15
            lost &= ~(has_no_more & (np.abs(kept * 10 ** (digits - 1) - scaled) < 0.501))
            if not lost.any():
                break
    return lost
