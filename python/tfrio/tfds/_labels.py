"""Features whose values are classes with names."""

from __future__ import annotations

import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tfrio._arrays import unwrap
from tfrio._schema import Division, Spec, StoredKey


def checked_names(path: str, names: Any) -> list[str]:
    """Return names that a file with one on each line gives back unchanged."""
    if not isinstance(names, Iterable) or isinstance(names, str | bytes | Mapping | set):
        raise TypeError(f"labels[{path!r}] must be a list of names, not {reprlib.repr(names)}")
    if not (listed := list(names)):
        raise ValueError(f"labels[{path!r}] has no names")
    for name in listed:
        if not isinstance(name, str):
            raise TypeError(f"labels[{path!r}] must hold str, not {name!r}")
        if not name or name != name.strip() or "\n" in name or "\r" in name:
            raise ValueError(
                f"labels[{path!r}]: a name must be one line with no space around it, not {name!r}"
            )
    [(commonest, count)] = Counter(listed).most_common(1)
    if count > 1:
        raise ValueError(f"labels[{path!r}] has the name {commonest!r} more than once")
    return list(map(str, listed))


class Labelled(Spec):
    """Stores classes by `spec`, given their numbers or their names. -1 is TFDS's "no class"."""

    spec: Spec
    names: tuple[str, ...]
    _numbers: dict[str, int]

    def __init__(self, spec: Spec, names: Iterable[str]) -> None:
        super().__init__(spec=spec, names=tuple(names))
        vars(self)["_numbers"] = {name: number for number, name in enumerate(self.names)}

    def _arguments(self) -> dict[str, Any]:
        return {"spec": self.spec, "names": self.names}

    def _keys(self, name: str) -> list[StoredKey]:
        return self.spec._keys(name)

    def _division(self, name: str, count: int) -> Division:
        return self.spec._division(name, count)

    def _store(self, value: Any) -> list[Any]:
        stored = self.spec._store(self._numbered(value))
        numbers = np.ravel(stored[0])
        if len(wrong := numbers[(numbers < -1) | (numbers >= len(self.names))]):
            raise ValueError(f"{wrong[0]} is none of its {len(self.names)} classes")
        return stored

    def _numbered(self, value: Any) -> Any:
        items = unwrap(value)
        if isinstance(items, np.ndarray) and items.dtype.kind in "OSUT":
            items = items.tolist()
        if isinstance(items, list):
            return list(map(self._numbered, items))
        if not isinstance(items, str | bytes):
            return value
        name = items.decode() if isinstance(items, bytes) else items
        if name not in self._numbers:
            raise ValueError(f"{name!r} is none of its classes, {reprlib.repr(self.names)}")
        return self._numbers[name]
