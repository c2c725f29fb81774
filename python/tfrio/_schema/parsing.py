"""Decoding records that are already in memory, by a schema."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tfrio._arrays.columns import Array
from tfrio._arrays.values import BYTES_LIKE
from tfrio._errors import parse_error
from tfrio._schema.compiler import compile_schema
from tfrio._schema.nesting import Features, as_specs, flatten
from tfrio._schema.specs import FixedLenFeature

if TYPE_CHECKING:
    from typing_extensions import Buffer

Parsed: TypeAlias = dict[str, Any]


def parse_example(
    serialized: Iterable[Buffer] | Buffer,
    features: Features,
    *,
    out: Mapping[str, Array] | None = None,
) -> Parsed:
    """Decode a batch of Examples into a dict of arrays, `Ragged`s and `Sparse`s.

    `out` maps names of numeric features of fixed shape to the arrays to decode them into. As in
    TensorFlow, one record in place of a batch gives results without the batch axis.
    """
    serialized = _unwrap(serialized)
    if not _is_record(serialized):
        parsed: Parsed = compile_schema(features).parse(_as_batch(serialized), out and flatten(out))
        return parsed
    if out:
        raise ValueError("out= needs a batch of records, not one record")
    return parse_single_example(serialized, features)


def parse_single_example(serialized: Buffer, features: Features, *, copy: bool = True) -> Parsed:
    """Decode one Example.

    With `copy=False`, packed floats and raw tensors are read-only views of `serialized`.
    """
    parsed: Parsed = compile_schema(features, single=True).parse_one(_as_record(serialized), copy)
    return parsed


def parse_sequence_example(
    serialized: Iterable[Buffer],
    context_features: Features | None = None,
    sequence_features: Features | None = None,
) -> tuple[Parsed, Parsed, dict[str, Array]]:
    """Decode a batch of SequenceExamples into `(context, sequences, lengths)`.

    `lengths` has each record's number of steps, for every feature list that is read as an array.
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
    parsed: tuple[Parsed, Parsed, dict[str, Array]] = schema.parse(records)
    return parsed


def parse_single_sequence_example(
    serialized: Buffer,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
) -> tuple[Parsed, Parsed]:
    """Decode one SequenceExample into `(context, sequences)`."""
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


def _as_batch(serialized: Any) -> Sequence[Buffer]:
    if isinstance(serialized, (list, tuple)):
        return serialized
    if isinstance(serialized, np.ndarray) and serialized.dtype == object and serialized.ndim > 1:
        raise ValueError(f"a batch of records has one axis, not the shape {serialized.shape}")
    if isinstance(serialized, str) or not isinstance(serialized, Iterable):
        raise TypeError(f"expected a batch of records as bytes, found {type(serialized).__name__}")
    return list(serialized)
