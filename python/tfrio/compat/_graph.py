"""What a script sets up around its session. With no graph or variables, most of it is idle."""

from __future__ import annotations

import contextlib
from types import SimpleNamespace
from typing import Any

from tfrio.compat._deferred import Deferred, Session

GraphKeys = SimpleNamespace(QUEUE_RUNNERS="queue_runners")


class Settings(SimpleNamespace):
    """Takes any `settings`, at any depth. They tune TensorFlow's runtime, and have no effect."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return vars(self).setdefault(name, Settings())


class Graph:
    def as_default(self) -> contextlib.AbstractContextManager[Graph]:
        return contextlib.nullcontext(self)


def interactive_session(target: str = "", graph: Any = None, config: Any = None) -> Session:
    """Return `Session(target, graph, config)`, which is the default one until it is closed."""
    return Session(target, graph, config).__enter__()


def group(*inputs: Any, name: str | None = None) -> Deferred:
    """Return what runs all `inputs` and gives None. `name` is unused."""
    return Deferred(lambda *_: None, *inputs)


def get_collection(key: str, scope: str | None = None) -> list[Any]:
    """Return an empty list for any `key` and `scope`: a queue needs no runner."""
    return []


def scope(name: Any, *arguments: Any) -> contextlib.AbstractContextManager[Any]:
    """Return a context that does nothing with `name` and `arguments`."""
    return contextlib.nullcontext(name)


def reset_default_graph() -> None:
    """Do nothing: deferred values belong to no graph."""
