"""Sources made of parts of records."""

from tfrio._steps.pack import pack
from tfrio._steps.windows import windows

__all__ = [
    "pack",
    "windows",
]
