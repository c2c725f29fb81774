"""Ending the writers that a program leaves open, and telling whether that program has failed."""

from __future__ import annotations

import contextlib
import sys
import threading
import traceback
import weakref
from typing import Any


def last_uncaught() -> BaseException | None:
    """Return the exception that last ended the program, or a notebook's cell."""
    return getattr(sys, "last_value", None)


def note_failure_of_child() -> None:
    """Make the failure of a `multiprocessing` child show as an uncaught exception.

    Newer Pythons run finalizers after they have handled it, when only a local variable tells of it.
    """
    for frame, _ in traceback.walk_stack(sys._getframe()):
        place = frame.f_globals.get("__name__"), frame.f_code.co_name
        if place == ("multiprocessing.process", "_bootstrap"):
            if code := frame.f_locals.get("exitcode"):
                sys.last_value = SystemExit(code)
            return


def drop_at_exit(writer: Any) -> None:
    # Finalizers run at exit in reverse order, so this precedes that of a remote session.
    weakref.finalize(writer, _drop_if_alive, weakref.ref(writer))
    # A child of `multiprocessing` may end without running those, but runs finalizers of its own.
    if (children := sys.modules.get("multiprocessing.util")) and children.process.parent_process():
        children.Finalize(writer, _drop_if_alive, [weakref.ref(writer)], exitpriority=0)


def _drop_if_alive(reference: weakref.ref[Any]) -> None:
    if (writer := reference()) is not None and writer._is_open:
        error = sys.exc_info()[1]
        writer._drop(None if isinstance(error, SystemExit) and not error.code else error)


# This is the only hook that runs while that variable exists. An exiting Python refuses it.
with contextlib.suppress(RuntimeError):
    threading._register_atexit(note_failure_of_child)  # type: ignore[attr-defined]
