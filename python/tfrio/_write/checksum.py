"""Telling whether a call's arguments are those of an earlier one, in any process."""

from __future__ import annotations

import functools
import inspect
import pickle
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tfrio._compression import fast_zlib


class _Checksum:
    """A file that keeps only the CRC of what is written to it."""

    value = 0

    def write(self, data: Any) -> None:
        raw = data.raw() if isinstance(data, pickle.PickleBuffer) else data
        self.value = fast_zlib().crc32(raw, self.value)


def checksum_of_data(value: object) -> int:
    checksum = _Checksum()
    pickle.dump(value, checksum, protocol=5)
    return checksum.value


def checksum_of_code(value: Any) -> int:
    """Cover what a function or an object does too: its code, and the values that it refers to."""
    owner = value.func if isinstance(value, functools.partial) else value
    checksum = _Checksum()
    _CodePickler(checksum, {"__main__", getattr(owner, "__module__", None)}).dump(value)
    return checksum.value


class _CodePickler(pickle.Pickler):
    """Replaces what pickle keeps only by name, or in an order that differs between processes.

    Only in `modules` does it follow functions to their globals, and classes to their members.
    """

    def __init__(self, file: _Checksum, modules: set[str | None]) -> None:
        super().__init__(file, protocol=5)
        self._modules = {name for name in modules if name and name.partition(".")[0] != "tfrio"}
        self._seen: set[int] = set()

    def persistent_id(self, value: Any) -> object:
        if isinstance(value, set | frozenset):
            return sorted(map(checksum_of_code, value))
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if not isinstance(value, FunctionType | type):
            return None
        name = value.__module__, value.__qualname__
        if id(value) in self._seen:
            return name
        self._seen.add(id(value))
        if isinstance(value, type):
            members = vars(value).items() if value.__module__ in self._modules else ()
            return name, [member for key, member in members if _says_what_it_does(key, member)]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        names = _names(value.__code__) if value.__module__ in self._modules else ()
        referred = [value.__globals__[key] for key in names if key in value.__globals__]
        return name, value.__code__, value.__defaults__, value.__kwdefaults__, cells, referred


def _says_what_it_does(key: str, member: object) -> bool:
    is_constant = not key.startswith("_") and not hasattr(member, "__get__")
    return is_constant or inspect.isfunction(member)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
