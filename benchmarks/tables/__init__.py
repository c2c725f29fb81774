"""Benchmarks that stand alone: each module here is one job, found by its name.

A module has `TITLE`, `UNIT` and `run(bench, table)`, which measures with a `Bench` and names its
main rows with `table.compare`. Peers' processes import the module too, so it imports TensorFlow,
PyTorch and whatever the release lacks inside its functions. `crc32c.py` is a short example.
"""

import importlib
import pkgutil
from types import ModuleType


def modules() -> dict[str, ModuleType]:
    """Return the modules by job name: `two_words` is `two-words`."""
    return {
        name.replace("_", "-"): importlib.import_module(f"{__name__}.{name}")
        for _, name, _ in pkgutil.iter_modules(__path__)
    }
