"""`tf.compat`: both versions of TensorFlow, and its string helpers."""

import importlib
from typing import Any

import tfrio.compat as v2
from tfrio.compat._coverage import module_getattr


def as_bytes(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> bytes:
    """Return `bytes_or_text` as bytes, which for text are in `encoding`."""
    if isinstance(bytes_or_text, str):
        return bytes_or_text.encode(encoding)
    return bytes(memoryview(bytes_or_text))


def as_text(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> str:
    """Return `bytes_or_text` as text. Bytes are taken to be in `encoding`."""
    return bytes_or_text if isinstance(bytes_or_text, str) else str(bytes_or_text, encoding)


as_str = as_text

__all__ = ["as_bytes", "as_str", "as_text", "v1", "v2"]  # noqa: F822


def __getattr__(name: str) -> Any:
    if name == "v1":  # It copies the names of `tfrio.compat`, which imports this module first.
        return importlib.import_module("tfrio.compat.v1")
    return module_getattr("tf.compat")(name)
