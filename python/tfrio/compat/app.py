"""`tf.app`."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from tfrio.compat import flags
from tfrio.compat._coverage import module_getattr

__all__ = ["flags", "run"]
__getattr__ = module_getattr("tf.app")


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> None:
    """Parse the flags in `argv`, and exit with what `main` returns for the other arguments.

    By default they are the command line and the script's own `main`.
    """
    from absl import app

    parse = functools.partial(flags.FLAGS, known_only=True)
    app.run(main or sys.modules["__main__"].main, argv, flags_parser=parse)
