"""Decoding records that are already in memory, by a schema."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfrio._arrays import BYTES_LIKE, Array, BytesLike
from tfrio._errors import parse_error
from tfrio._schema.compiler import compile_schema
from tfrio._schema.nesting import Features, as_specs, flatten
from tfrio._schema.specs import FixedLenFeature

Record: TypeAlias = BytesLike | Array
Parsed: TypeAlias = dict[str, Any]


def parse_example(
    serialized: Iterable[Record] | Record,
    features: Features,
    *,
    out: Mapping[str, Any] | None = None,
) -> Parsed:
    """Decode a batch of Examples.

    Args:
        serialized: The records. As in TensorFlow, one record gives results with no batch axis.
        features: A dict from name to spec. An inner dict stands for keys joined with "/".
        out: Arrays to decode into, by name, for numeric features of fixed shape.

    Returns:
        A dict like `features`, of arrays, `Ragged`s and `Sparse`s.

    Raises:
        ParseError: A record is malformed or does not fit the schema.
    """
    serialized = _unwrap(serialized)
    if not _is_record(serialized):
        parsed: Parsed = compile_schema(features).parse(_as_batch(serialized), out and flatten(out))
        return parsed
    if out:
        raise ValueError("out= needs a batch of records, not one record")
    return parse_single_example(serialized, features)


def parse_single_example(serialized: Record, features: Features, *, copy: bool = True) -> Parsed:
    """Decode the one record `serialized` as `parse_example` does, by `features`.

    With `copy=False`, packed floats and raw tensors are read-only views of the record.
    """
    parsed: Parsed = compile_schema(features, single=True).parse_one(_as_record(serialized), copy)
    return parsed


def parse_sequence_example(
    serialized: Iterable[Record],
    context_features: Features | None = None,
    sequence_features: Features | None = None,
) -> tuple[Parsed, Parsed, Parsed]:
    """Decode a batch of SequenceExamples.

    Args:
        serialized: The records.
        context_features: The schema of their contexts, as in `parse_example`.
        sequence_features: The schema of their feature lists.

    Returns:
        `(context, sequences, lengths)`. `lengths` has each record's number of steps, for every
        feature list that is read as an array.

    Raises:
        ParseError: A record is malformed or does not fit the schemas.
    """
    records = _unwrap(serialized)
    if _is_record(records):
        raise TypeError("expected a batch of records; for one, use parse_single_sequence_example")
    records = _as_batch(records)
    schema = compile_schema(context_features, _or_empty(sequence_features))
    if not records:  # TensorFlow misses a required key even in a batch of no records.
        for name, spec in as_specs(context_features).items():
            if isinstance(spec, FixedLenFeature) and spec.default_value is None:
                raise parse_error("it is required, but the batch is empty", feature=name)
    parsed: tuple[Parsed, Parsed, Parsed] = schema.parse(records)
    return parsed


def parse_single_sequence_example(
    serialized: Record,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
) -> tuple[Parsed, Parsed]:
    """Decode the one SequenceExample `serialized` into `(context, sequences)`.

    `context_features`, `sequence_features` and the errors are as in `parse_sequence_example`.
    """
    schema = compile_schema(context_features, _or_empty(sequence_features), single=True)
    parsed: tuple[Parsed, Parsed] = schema.parse_one(_as_record(serialized))
    return parsed


def _or_empty(features: Features | None) -> Features:
    return {} if features is None else features


def _unwrap(serialized: Any) -> Any:
    """Take records out of an eager tensor, or one record out of an array with no axes."""
    if hasattr(serialized, "numpy"):
        serialized = serialized.numpy()
    if isinstance(serialized, np.ndarray):
        if serialized.dtype.kind == "S":
            raise TypeError("an array of dtype S has lost its records' trailing NULs; use object")
        if serialized.ndim == 0:
            return serialized.item()
    return serialized


def _is_record(serialized: Any) -> bool:
    if isinstance(serialized, np.ndarray):
        return serialized.dtype == np.uint8 and serialized.ndim == 1
    return isinstance(serialized, BYTES_LIKE)


def _as_record(serialized: Any) -> Any:
    if type(serialized) is not bytes:
        serialized = _unwrap(serialized)
        if isinstance(serialized, (list, tuple, str, np.ndarray)) and not _is_record(serialized):
            raise TypeError(f"expected the bytes of one record, found {type(serialized).__name__}")
    return serialized


def _as_batch(serialized: Any) -> Sequence[Any]:
    if isinstance(serialized, (list, tuple)):
        return serialized
    if isinstance(serialized, np.ndarray) and serialized.dtype == object and serialized.ndim > 1:
        raise ValueError(f"a batch of records has one axis, not the shape {serialized.shape}")
    if isinstance(serialized, str) or not isinstance(serialized, Iterable):
        raise TypeError(f"expected a batch of records as bytes, found {type(serialized).__name__}")
    return list(serialized)
