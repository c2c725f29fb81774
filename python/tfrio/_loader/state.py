"""A place as JSON types, with everything that must stay the same for it to keep its meaning."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfrio._arguments import int_at_least
from tfrio._loader.plan import Place, Plan

# Version 1 has none of these, and is written whenever it can say everything.
_NEW_SETTINGS = {"shuffle_window": None, "even": True}


def save(plan: Plan, place: Place, data: str, is_whole_files: bool) -> dict[str, Any]:
    """`data` is the fingerprint of the records, which may be a subset or a mix instead."""
    fixed = _fixed(plan)
    version = 1 if is_whole_files and fixed.keys().isdisjoint(_NEW_SETTINGS) else 2
    state = {"version": version, "data": data, "epoch": place.epoch, "records": place.records}
    return state | ({} if plan.shuffle_window is None else {"stages": place.stages}) | fixed


def restore(state: Mapping[str, Any], own: Mapping[str, Any]) -> Place:
    """Return the place in `state`, if all else in it agrees with the reader's `own` state."""
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be a dict from state_dict, not {type(state).__name__}")
    if (version := state.get("version")) not in (1, 2):
        raise ValueError(f"expected a loader's state of version 1 or 2, not {version}")
    if state.get("data") != own["data"]:
        raise ValueError(
            "the state is from other data: the files, their order, the subset or the mix changed"
        )
    settings = {name: own[name] for name in own if name not in (*Place._fields, "version")}
    for name, value in (settings | {n: own.get(n, v) for n, v in _NEW_SETTINGS.items()}).items():
        if (saved := state.get(name, _NEW_SETTINGS.get(name, "another"))) != value:
            raise ValueError(f"the state cannot resume with {name}={value}: it has {saved}")
    if version != own["version"]:
        raise ValueError(f"expected a loader's state of version {own['version']}, not {version}")
    if missing := [name for name in own if name not in state]:
        raise ValueError(f"the state lacks {missing[0]!r}")
    epoch, records = (int_at_least(0, name, state[name]) for name in ("epoch", "records"))
    return Place(epoch, records, str(state.get("stages", "")))


def _fixed(plan: Plan) -> dict[str, Any]:
    names = ["shuffle_buffer", "shuffle", "workers", "worker"]
    if plan.shuffle:
        names += ["seed"]
    if plan.shuffle_window is not None:
        names += ["shuffle_window"]
    if not plan.is_elastic:
        names += ["batch_size", "world_size", "drop_remainder", *([] if plan.even else ["even"])]
    return {name: getattr(plan, name) for name in names}
