"""TRANSITION."""

from tfrio._schema.base import Decoded

__all__ = ["Decoded"]
