"""The public names and the command line as plain data, and what counts as breaking them."""

import argparse
import contextlib
import importlib
import inspect
from types import ModuleType, SimpleNamespace
from unittest import mock

from google.protobuf.message import Message

from support import main

# Each public module, with the packages that it needs.
MODULES = {
    "tfrio": [],
    "tfrio.proto": [],
    "tfrio.compat": [],
    "tfrio.arrow": ["pyarrow"],
    "tfrio.spark": ["pyspark"],
    "tfrio.torch": ["torch"],
}
# Public for all their underscores. Python fixes how they are called, so only their presence counts.
_PROTOCOLS = {"__enter__", "__exit__", "__getitem__", "__iter__", "__len__", "__next__"}
_PROTOCOLS |= {"_asdict", "_fields", "_replace"}
_BY_POSITION = ("positional_only", "positional_or_keyword")


def is_ours(value):
    return str(getattr(value, "__module__", "")).partition(".")[0] == "tfrio"


def public_names(name, value=None, ancestors=()):
    """Yield `(dotted name, value)` for a module, its submodules, and their classes' members."""
    value = value if ancestors else importlib.import_module(name)
    yield name, value
    # tf.compat.v1 is tf itself.
    if not any(value is ancestor for ancestor in ancestors):
        for member in sorted(_members(value)):
            found = getattr(value, member, None)
            yield from public_names(f"{name}.{member}", found, (*ancestors, value))


def _members(value):
    if isinstance(value, ModuleType):
        return value.__all__
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if not inspect.isclass(value) or issubclass(value, Message):
        return []
    return {
        name
        for base in filter(is_ours, value.__mro__)
        for name in [*vars(base), *inspect.get_annotations(base)]
        if not name.startswith("_") or name in _PROTOCOLS
    }


def python_surface(module):
    return {name: describe(value) for name, value in public_names(module)}


def describe(value):
    if inspect.isclass(value):
        if issubclass(value, Message):
            return {"fields": [f"{f.name}={f.number}" for f in value.DESCRIPTOR.fields]}
        made = {"parameters": _parameters(value)} if is_ours(value) else {}
        return {"bases": _public_bases(value), **made}
    if inspect.isroutine(value):
        return {"parameters": _parameters(value)}
    if isinstance(value, tuple) and all(map(inspect.isclass, value)):
        return {"classes": [kind.__name__ for kind in value]}
    return {"value": value} if isinstance(value, int | str) else {}


def _public_bases(kind):
    public = {*importlib.import_module("tfrio").__all__, "Dataset"}
    return [
        base.__name__
        for base in kind.__mro__[:-1]
        if (base.__name__ in public if is_ours(base) else not base.__module__.startswith("pybind"))
    ]


def _parameters(function):
    """List `[name, kind, default]`, where the default is a repr, or None if there is none."""
    if inspect.isclass(function) and not any(
        {"__init__", "__new__"} & vars(base).keys() for base in filter(is_ours, function.__mro__)
    ):
        return []
    if function.__name__ in _PROTOCOLS:
        return []
    try:
        signature = inspect.signature(function)
    except ValueError:
        # pybind11 gives a signature only as the first line of the docstring.
        line, made = function.__doc__.partition("\n")[0], {}
        exec(f"from __future__ import annotations\ndef {line}: ...", made)
        signature = inspect.signature(made[function.__name__])
    return [
        [name, p.kind.name.lower(), None if p.default is p.empty else repr(p.default)]
        for name, p in signature.parameters.items()
        if name != "self"
    ]


def command_surface():
    parse = mock.patch.object(
        argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit
    )
    with parse as called, contextlib.suppress(SystemExit):
        main([])
    return dict(describe_command("tfrio", called.call_args.args[0]))


def describe_command(name, parser):
    """Yield an entry for the command, and one for each flag, positional and subcommand."""
    positionals = [action for action in parser._actions if not action.option_strings]

    def spellings(action):
        return action.option_strings or [f"<{positionals.index(action) + 1}>"]

    yield name, {"required": [spellings(a)[-1] for a in parser._actions if a.required]}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command, subparser in action.choices.items():
                yield from describe_command(f"{name} {command}", subparser)
            continue
        entry = {"nargs": action.nargs, "default": repr(action.default)}
        if action.choices is not None:
            entry["choices"] = list(action.choices)
        for flag in spellings(action):
            yield f"{name} {flag}", entry


def breaks(released, current):
    """List what `current` has lost or changed of `released`. Additions are no breaks."""
    found = []
    for name, entry in released.items():
        if name not in current:
            found.append(f"{name} is gone")
            continue
        for aspect, old in entry.items():
            new = current[name].get(aspect)
            if new is None and old is not None:
                found.append(f"{name}: {aspect} was {old}, is gone")
            elif aspect == "parameters":
                found += [f"{name}: {problem}" for problem in _parameter_breaks(old, new)]
            elif not _keeps(aspect, old, new):
                found.append(f"{name}: {aspect} was {old}, is {new}")
    return found


def _keeps(aspect, old, new):
    if aspect == "required":
        return set(new) <= set(old)
    return set(old) <= set(new) if isinstance(old, list) else old == new


def _parameter_breaks(old, new):
    now = {name: (position, kind, default) for position, (name, kind, default) in enumerate(new)}
    for position, (name, kind, default) in enumerate(old):
        if name not in now:
            yield f"{name} is gone"
            continue
        new_position, new_kind, new_default = now.pop(name)
        if new_kind != kind and (kind.startswith("var") or new_kind != "positional_or_keyword"):
            yield f"{name} was {kind}, is {new_kind}"
        elif kind in _BY_POSITION and new_position != position:
            yield f"{name} has moved"
        if default not in (None, new_default):
            yield f"the default of {name} was {default}, is {new_default}"
    for name, (_, kind, default) in now.items():
        if default is None and not kind.startswith("var"):
            yield f"{name} is new and has no default"
