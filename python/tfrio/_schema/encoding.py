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
        ValueError: A value is out of range, masked, of the wrong shape, or required and missing;
            or it is a float that looks like an id or a time, which float32 would change.

    Examples:
        >>> record = tfrio.encode_example({"label": 3, "tokens": [7, 8]})
        >>> tfrio.decode_example(record)["tokens"].tolist()
        [7, 8]
    """
    return _core.encode(values if features is None else _storage(features, None).example(values))


def encode_sequence_example(
    context: Mapping[str, Any] | None,
    feature_lists: Mapping[str, Any] | None,
    features: Features | None = None,
    sequence_features: Features | None = None,
) -> bytes:
    """Return the bytes of a SequenceExample. Values and errors are as in `encode_example`.

    Args:
        context: A value for each key.
        feature_lists: For each key, a list or an array with a value for each step.
        features: The schema of the context.
        sequence_features: The schema of the feature lists.
    """
    context = {} if context is None else context
    feature_lists = {} if feature_lists is None else feature_lists
    if features is None and sequence_features is None:
        return _core.encode(context, feature_lists)
    storage = _storage(features, sequence_features)
    return _core.encode(*storage.sequence_example(context, feature_lists))


def _storage(features: Features | None, sequence_features: Features | None) -> Storage:
    key = identity_of(features), identity_of(sequence_features)
    return cached(key, Storage, features, sequence_features)
