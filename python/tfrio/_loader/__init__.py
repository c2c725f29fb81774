"""Which record numbers, in what order, to whom."""

from tfrio._loader.base import BaseLoader
from tfrio._loader.config import LoaderConfig, Place
from tfrio._loader.epochs import Epochs
from tfrio._loader.loader import Loader
from tfrio._loader.mix import Mix
from tfrio._loader.passes import check_may_follow_short_pass

__all__ = [
    "BaseLoader",
    "Epochs",
    "Loader",
    "LoaderConfig",
    "Mix",
    "Place",
    "check_may_follow_short_pass",
]
