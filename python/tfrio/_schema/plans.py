"""TRANSITION: the earlier interface of specs, until its last users have left it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tfrio._schema.base import Decoded, Division, EncodedColumn, Spec, StepKey, StoredKey

Part = StoredKey


class Plan(NamedTuple):
    name: str
    spec: Spec
    parts: list[Part]
    assemble: Callable[..., Any]
    store: Callable[[Any, Any, bool], list[Any]]
    takes_threads: bool = False


class CustomSpec(Spec):
    shape: Any
    _plan: Any
    _decode_lists: Any

    @property
    def _is_slow(self) -> bool:
        return True

    def _keys(self, name: str) -> Any:
        return self._plan(name, False).parts

    def _list_keys(self, name: str) -> Any:
        return self._plan(name, True).parts

    def _assemble(self, lists: Sequence[Decoded], single: bool, threads: int) -> Any:
        return self._plan("", False).assemble(self, single, *lists, threads=threads)

    def _store(self, value: Any) -> Any:
        return self._plan("", False).store(self, value, False)

    def _division(self, name: str, count: int) -> Division:
        if len(self.shape) == 3:
            return super()._division(name, count)
        window = self._replace(shape=(None, *self.shape[1:]))
        return Division([StepKey(self._keys(name)[0])], window, self.shape[0])

    def _table_columns(self, keys: list[StoredKey]) -> list[EncodedColumn]:
        if keys[0].feature_list:
            return []
        image, count = self.shape[-3:], len(self.shape) == 4
        return [EncodedColumn(keys[0], self.dtype, image, count, self._decode_lists)]
