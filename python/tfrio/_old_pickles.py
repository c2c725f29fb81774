"""Keeps stored `Ragged` and `Sparse` pickles loading, since a pickle names a class's module."""

import sys
from functools import partial
from types import ModuleType

for _name in ("tfrio._ragged", "tfrio._sparse"):
    sys.modules[_name] = ModuleType(_name)
    vars(sys.modules[_name])["__getattr__"] = partial(getattr, sys.modules["tfrio"])
