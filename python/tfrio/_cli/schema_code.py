"""An inferred schema as Python to paste."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from tfrio import FixedLenFeature, FixedLenSequenceFeature
from tfrio._arrays import dtype_name
from tfrio._read import InferredFeatures
from tfrio._survey import counted, quoted


def schema_code(features: InferredFeatures) -> Iterator[str]:
    """Yield the lines of a module that defines `features`, and any `sequence_features`."""
    yield "import tfrio"
    yield ""
    if features.sampled:
        yield f"# From a sample of {counted(features.records, 'record')}; the rest may differ."
    yield from _assignment("features", features)
    if features.sequence_features is not None:
        yield from _assignment("sequence_features", features.sequence_features)


def _assignment(variable: str, specs: Mapping[str, Any]) -> Iterator[str]:
    yield f"{variable} = {{"
    for name, spec in specs.items():
        yield f"    {quoted(name)}: tfrio.{type(spec).__name__}({', '.join(_arguments(spec))}),"
    yield "}"


def _arguments(spec: Any) -> Iterator[str]:
    if isinstance(spec, FixedLenFeature | FixedLenSequenceFeature):
        yield str(list(spec.shape))
    yield quoted(dtype_name(spec.dtype))
    for flag in ("raw", "allow_missing"):
        if getattr(spec, flag, False):
            yield f"{flag}=True"
