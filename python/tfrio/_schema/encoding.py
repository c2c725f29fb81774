"""Encoding one record."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfrio import _core
from tfrio._schema.compiler import cached, identity_of
from tfrio._schema.nesting import Features
from tfrio._schema.storage import Storage


def encode_example(values: Mapping[str, Any], features: Features | None = None) -> bytes:
    """Return the bytes of an Example.

    Args:
        values: A scalar, a list or an array for each key, or None to leave it out. Integers become
            an Int64List, floats a FloatList and strings a BytesList.
        features: A schema that the values are checked against and stored by.

    Raises:
        TypeError: A value is of a type that cannot be stored, or not by its spec.
        ValueError: A value is out of range, masked, of the wrong shape, or required and missing.
    """
    if features is not None:
        # Unrelated calls share it, so one's warning must not silence another's.
        storage = cached(identity_of(features), lambda: Storage(features, warn_once=False))
        values = storage.example(values)
    return _core.encode(values)


def encode_sequence_example(
    context: Mapping[str, Any] | None, feature_lists: Mapping[str, Any] | None
) -> bytes:
    """Return the bytes of a SequenceExample. Values and errors are as in `encode_example`.

    Args:
        context: A value for each key.
        feature_lists: For each key, a list or an array with a value for each step.
    """
    return _core.encode(
        {} if context is None else context, {} if feature_lists is None else feature_lists
    )
