"""Encoding one record."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfrio import _core
from tfrio._schema.nesting import Features
from tfrio._schema.storage import Storage


def encode_example(values: Mapping[str, Any], features: Features | None = None) -> bytes:
    """Encode an Example from a dict of scalars, lists and arrays. `None` leaves a key out.

    Integers become an Int64List, floats a FloatList and strings a BytesList. With `features`, the
    values are checked against that schema and stored as it says.
    """
    return _core.encode(values if features is None else Storage(features).example(values))


def encode_sequence_example(
    context: Mapping[str, Any] | None, feature_lists: Mapping[str, Any] | None
) -> bytes:
    """Encode a SequenceExample. A feature list has a value for each step, along its first axis."""
    return _core.encode(
        {} if context is None else context, {} if feature_lists is None else feature_lists
    )
