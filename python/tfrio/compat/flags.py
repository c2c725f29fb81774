"""`tf.flags`: absl's, which is imported on first use."""

import importlib
import sys
from typing import Any

__all__ = ["FLAGS"]


def __getattr__(name: str) -> Any:
    return getattr(importlib.import_module("absl.flags"), name)


class _ParsedOnUse:
    """absl's FLAGS. As in TensorFlow, reading a flag before `app.run` parses the command line."""

    def __getattr__(self, name: str) -> Any:
        values = __getattr__("FLAGS")
        if name in values and not values.is_parsed():
            values(sys.argv, known_only=True)
        return getattr(values, name)


def _forward(name: str) -> None:
    setattr(_ParsedOnUse, name, lambda _, *a, **k: getattr(__getattr__("FLAGS"), name)(*a, **k))


for _name in ("call", "contains", "delattr", "getitem", "iter", "setattr", "str"):
    _forward(f"__{_name}__")

FLAGS: Any = _ParsedOnUse()
