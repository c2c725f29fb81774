"""Read and write TFRecord files at the speed of the hardware, without TensorFlow."""

import lazy_loader

# Importing `_errors` gives the core its exception classes.
from tfrio import _errors, _old_pickles  # noqa: F401

__version__ = "0.2.0"

# `__init__.pyi` lists the public names. Each loads on first use, which keeps the import quick.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# `from tfrio import *` must not need the submodules' extras.
_SUBMODULES = {"arrow", "compat", "image", "proto", "spark", "tfds", "torch"}
__all__ = [name for name in _names if name not in _SUBMODULES]
