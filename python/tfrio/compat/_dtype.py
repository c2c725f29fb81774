"""TensorFlow's kind of dtype."""

from __future__ import annotations

from typing import Any

from tfrio._arrays import as_dtype


class DType:
    """A dtype that equals NumPy's of the same `name`, and that NumPy takes in its place."""

    def __init__(self, name: str) -> None:
        self.name = name
        # NumPy looks for these two, by its version.
        self.dtype = self.__numpy_dtype__ = as_dtype(name)
        self.as_numpy_dtype = object if name == "string" else self.dtype.type
        self.size = self.dtype.itemsize
        self.is_integer = self.dtype.kind in "iu"
        self.is_floating = self.dtype.kind == "f"

    def __eq__(self, other: Any) -> bool:
        try:
            return other is not None and as_dtype(other) == self.dtype
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        return f"tf.{self.name}"
