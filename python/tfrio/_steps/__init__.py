"""Sources made of parts of records."""

from tfrio._steps.features import SteppedSpec
from tfrio._steps.windows import windows

__all__ = [
    "SteppedSpec",
    "windows",
]
