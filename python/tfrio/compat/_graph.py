"""What a script sets up around its session. With no graph or variables, most of it is idle."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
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


class QueueRunner:
    """Stands for the queue `name` in the collection QUEUE_RUNNERS."""

    def __init__(self, name: str) -> None:
        self.name = name

    def create_threads(
        self, sess: Any, coord: Any = None, daemon: bool = False, start: bool = False
    ) -> list[Any]:
        """Return no threads, whatever `sess`, `coord`, `daemon` and `start` are."""
        return []


class Graph:
    """Holds only the runners of the queues that are made while it is the default graph."""

    def __init__(self) -> None:
        self._runners: list[QueueRunner] = []

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Graph]:
        _default_graphs.append(self)
        try:
            yield self
        finally:
            _default_graphs.remove(self)


_default_graphs = [Graph()]


def add_queue_runner(name: str) -> None:
    _default_graphs[-1]._runners.append(QueueRunner(name))


def interactive_session(target: str = "", graph: Any = None, config: Any = None) -> Session:
    """Return `Session(target, graph, config)`, which is the default one until it is closed."""
    return Session(target, graph, config).__enter__()


def group(*inputs: Any, name: str | None = None) -> Deferred:
    """Return what runs all `inputs` and gives None. `name` is unused."""
    return Deferred(lambda *_: None, *inputs)


def get_collection(key: str, scope: str | None = None) -> list[Any]:
    """Return the queues' runners for that `key`, and nothing for another. `scope` is unused."""
    return list(_default_graphs[-1]._runners) if key == GraphKeys.QUEUE_RUNNERS else []


def scope(name: Any, *arguments: Any) -> contextlib.AbstractContextManager[Any]:
    """Return a context that does nothing with `name` and `arguments`."""
    return contextlib.nullcontext(name)


def reset_default_graph() -> None:
    """Forget the queues' runners. Deferred values belong to no graph."""
    _default_graphs[0] = Graph()
