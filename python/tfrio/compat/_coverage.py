"""The answer to a name of TensorFlow's that this package does not have."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NoReturn


def not_covered(owner: str, name: str, names: Iterable[str]) -> AttributeError:
    offered = ", ".join(sorted(name for name in names if not name.startswith("_")))
    return AttributeError(
        f"tfrio.compat has no {owner}.{name}. It covers TensorFlow's record API (tf.train's "
        "messages, tf.io, tf.python_io, tf.data.TFRecordDataset, tf.errors and the dtypes) and "
        "runs eagerly on NumPy arrays; docs/migrating.md says what replaces the rest. "
        f"{owner} has: {offered}"
    )


def module_getattr(owner: str, names: Iterable[str]) -> Callable[[str], NoReturn]:
    """Return the `__getattr__` of the module that stands for `owner` and offers `names`."""

    def refuse(name: str) -> NoReturn:
        raise not_covered(owner, name, names)

    return refuse
