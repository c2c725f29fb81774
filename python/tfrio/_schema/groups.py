"""Writing a group of features: taking a list of dicts for it, and keeping its features aligned."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tfrio._arrays import unwrap
from tfrio._schema.base import BoundSpec
from tfrio._schema.nesting import AlignedGroup, Features, flatten


class Groups:
    """The inner dicts of a schema."""

    def __init__(self, features: Features, bound: Mapping[str, BoundSpec]) -> None:
        self._bound = bound
        # The names of the features in each group, at any depth.
        self._members: dict[str, list[str]] = {}
        for name in bound:
            group = name
            while group := group.rpartition("/")[0]:
                self._members.setdefault(group, []).append(name)
        self.alignments = [
            Alignment(name, [bound[f"{name}/{key}"] for key in flatten(group)], group.axes)
            for name, group in _inner_groups(features, "")
            if isinstance(group, AlignedGroup)
        ]

    def flatten(self, values: Mapping[str, Any], row_axes: int) -> dict[str, Any]:
        """Return values by the names of their features. A list of dicts gives a list for each.

        Only along the first `row_axes` axes, of records and steps, may a dict leave a feature out.
        """
        flat: dict[str, Any] = {}
        for name, value in flatten(values, self._bound).items():
            if value is None:
                continue
            is_group = name in self._members and name not in self._bound
            found = self._transpose(name, value, row_axes) if is_group else {name: value}
            if twice := flat.keys() & found.keys():
                raise ValueError(f"the feature {min(twice)!r} is given twice")
            flat |= found
        return flat

    def _transpose(self, group: str, value: Any, row_axes: int) -> dict[str, list[Any]]:
        items = list(value) if isinstance(value, Iterator) else unwrap(value)
        if not isinstance(items, list) and not getattr(items, "ndim", 0):
            raise TypeError(
                f"{group!r} is a group of features, and takes a dict or a list of dicts, "
                f"not {type(value).__name__}"
            )
        rows = [self.flatten({group: item}, row_axes - 1) for item in items]
        names = {name: None for row in rows for name in row} if rows else self._members[group]
        for number, row in enumerate(rows if row_axes <= 0 else ()):
            if len(row) < len(names):
                missing = next(name for name in names if name not in row)
                raise ValueError(f"feature {missing!r} is missing from item {number} of {group!r}")
        return {name: [row.get(name) for row in rows] for name in names}


class Alignment:
    """Checks that the features of an `AlignedGroup` agree, by what is stored for them."""

    def __init__(self, group: str, members: list[BoundSpec], axes: int) -> None:
        self._group, self._axes = group, axes
        divisions = {name: spec._division(name, 1) for name, spec, _ in members}
        self._keys = {name: each.keys for name, each in divisions.items() if each.keys}
        self.stored_keys = {key.stored.key for keys in self._keys.values() for key in keys[:axes]}

    def check(self, record: Mapping[str, Any]) -> None:
        """Check one record, given what it holds under `stored_keys`."""

        def values(key: str) -> Any:
            return () if record.get(key) is None else record[key]

        steps = {
            name: np.size(values(keys[0].stored.key)) // keys[0].width
            for name, keys in self._keys.items()
        }
        self._check_equal(steps, "numbers of steps")
        for axis in range(self._axes - 1):
            lengths = {
                name: np.ravel(values(keys[axis].stored.key)).tolist()
                for name, keys in self._keys.items()
            }
            self._check_equal(lengths, "lengths within its steps")

    def _check_equal(self, found: Mapping[str, Any], what: str) -> None:
        first = next(iter(found), "")
        for name, value in found.items():
            if value != found[first]:
                raise ValueError(
                    f"the features of {self._group!r} have different {what}: "
                    f"{first!r} has {found[first]}, and {name!r} has {value}"
                )


def _inner_groups(features: Features, prefix: str) -> Iterator[tuple[str, Features]]:
    for key, inner in features.items():
        if isinstance(inner, Mapping):
            yield prefix + key, inner
            yield from _inner_groups(inner, f"{prefix}{key}/")
