"""`import tfrio.compat.v1 as tf`: the same names as `tfrio.compat`."""

from tfrio.compat import *  # noqa: F403
from tfrio.compat import __all__, __getattr__, __version__  # noqa: F401
