"""Keeps the pickles of earlier releases loading. A pickle names a class by its module."""

import importlib
import sys
from functools import partial
from types import ModuleType

# For each module that is gone, the classes that pickles look for there, and where they are now.
_MOVED = {
    "tfrio._io": {},
    "tfrio._io.files": {"LocalFile": "tfrio._files.files"},
    "tfrio._io.remote": {"RemoteFile": "tfrio._files.remote"},
    "tfrio._ragged": {"Ragged": "tfrio"},
    "tfrio._recovery": {"Report": "tfrio"},
    "tfrio._sparse": {"Sparse": "tfrio"},
}


def _find(old_module: str, name: str) -> object:
    if name not in _MOVED[old_module]:
        raise AttributeError(f"module {old_module!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MOVED[old_module][name]), name)


for _name in _MOVED:
    sys.modules[_name] = ModuleType(_name)
    vars(sys.modules[_name])["__getattr__"] = partial(_find, _name)
