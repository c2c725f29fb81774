"""The survey is in `tfrio._survey`."""

from tfrio._survey import *  # noqa: F403
