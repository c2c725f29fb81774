"""Which record numbers, in what order, to whom."""

from tfrio._loader.epochs import Epochs
from tfrio._loader.loader import Loader, Mix
from tfrio._loader.plan import Place, Plan

__all__ = [
    "Epochs",
    "Loader",
    "Mix",
    "Place",
    "Plan",
]
