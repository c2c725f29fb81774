"""A place as JSON types, with everything that must stay the same for it to keep its meaning."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Mapping
from typing import Any

from tfrio._arguments import int_at_least
from tfrio._loader.config import OLD_ORDER, ORDER, LoaderConfig, Place
from tfrio._loader.mix import Mix
from tfrio._read import Source

VERSION = 3
# What a setting is where a state does not have it.
_UNSTATED = {"shuffle_window": None, "even": True}


class DataIdentity:
    """What tells the data from any other. Working that out may open files, so it is put off."""

    def __init__(self, data: Source | Mix | str) -> None:
        self._data = data
        self.is_mix = isinstance(data, Mix)

    @functools.cached_property
    def fields(self) -> dict[str, str]:
        """A state's `data` and, for a mix, that of its `sources` alone."""
        return self._fields(lambda source: source._fingerprint)

    def check(self, state: Mapping[str, Any]) -> None:
        if state["version"] == VERSION:
            own = self.fields
        else:
            own = self._fields(lambda source: source._items.old_fingerprint + source._subset_mark)
        if state.get("data") == own["data"]:
            return
        if self.is_mix and state.get("sources") == own["sources"]:
            raise ValueError(
                "the state is from other data: the Mix's weights or length changed. To train for "
                "longer, keep the length and run more epochs, as repeat() does. To change the "
                "weights, load no state and give the loader another seed"
            )
        raise ValueError(
            "the state is from other data: the files, their order, the subset or the mix changed"
        )

    def _fields(self, fingerprint_of: Callable[[Source], str]) -> dict[str, str]:
        if not isinstance(data := self._data, Mix):
            return {"data": data if isinstance(data, str) else fingerprint_of(data)}
        sources = list(map(fingerprint_of, data._sources))
        return {"data": _digest((sources, data._weights, len(data))), "sources": _digest(sources)}


def save(config: LoaderConfig, place: Place, data: DataIdentity) -> dict[str, Any]:
    state: dict[str, Any] = {"version": VERSION, "order": place.order, **data.fields}
    state |= {"epoch": place.epoch, "records": place.records}
    if config.shuffle_window is not None:
        state["stages"] = place.stages
    return state | _settings(config)


def restore(state: Mapping[str, Any], config: LoaderConfig, data: DataIdentity) -> Place:
    """Return the place in `state`, if all else in it agrees with the reader."""
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be a dict from state_dict, not {type(state).__name__}")
    if (version := state.get("version")) not in (1, 2, VERSION):
        raise ValueError(f"expected a loader's state of version 1 to {VERSION}, not {version}")
    data.check(state)
    for name, value in (_UNSTATED | _settings(config)).items():
        if (saved := state.get(name, _UNSTATED.get(name, "another"))) != value:
            raise ValueError(f"the state cannot resume with {name}={value}: it has {saved}")
    needed = ["epoch", "records", *([] if config.shuffle_window is None else ["stages"])]
    if missing := [name for name in needed if name not in state]:
        raise ValueError(f"the state lacks {missing[0]!r}")
    order = state.get("order") if version == VERSION else OLD_ORDER
    if order not in (OLD_ORDER, ORDER):
        raise ValueError(f"expected a state whose order is {OLD_ORDER} or {ORDER}, not {order}")
    epoch, records = (int_at_least(0, name, state[name]) for name in ("epoch", "records"))
    return Place(epoch, records, str(state.get("stages", "")), order)


def _settings(config: LoaderConfig) -> dict[str, Any]:
    names = ["shuffle_buffer", "shuffle", "workers", "worker"]
    if config.shuffle:
        names += ["seed"]
    if config.shuffle_window is not None:
        names += ["shuffle_window"]
    if not config.is_elastic:
        names += ["batch_size", "world_size", "drop_remainder", *([] if config.even else ["even"])]
    return {name: getattr(config, name) for name in names}


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=16).hexdigest()
