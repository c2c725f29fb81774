"""Keeps stored pickles loading. A pickle names a class by its module, and these are gone."""

import sys
from types import ModuleType

_MOVED = {
    "tfrio._ragged": "Ragged",
    "tfrio._sparse": "Sparse",
    "tfrio._recovery": "Report",
    "tfrio._files": None,
    "tfrio._files.verify": "Report",
    "tfrio._files.compression": "TFRecordOptions",
}


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name != _MOVED[self.__name__]:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(sys.modules["tfrio"], name)


sys.modules.update({name: _OldModule(name) for name in _MOVED})
