"""An inferred schema as Python to paste."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from tfrio import FixedLenFeature, FixedLenSequenceFeature, ImageFeature
from tfrio._arrays import dtype_name
from tfrio._read import features_of
from tfrio._survey import Images, Profile, counted, quoted


def schema_code(sample: Profile) -> Iterator[str]:
    """Yield the lines of a module that defines `features`, and any `sequence_features`."""
    features = features_of(sample)
    for (name, is_list), images in sample.images.items():
        specs = (features.sequence_features or {}) if is_list else features
        if name in specs and (spec := _image_spec(specs[name], images)):
            specs[name] = spec
    yield "import tfrio"
    yield ""
    if features.sampled:
        yield f"# From a sample of {counted(features.records, 'record')}; the rest may differ."
    yield from _assignment("features", features)
    if features.sequence_features is not None:
        yield from _assignment("sequence_features", features.sequence_features)


def _image_spec(inferred: Any, images: Images) -> ImageFeature | None:
    """Return the spec that decodes what `inferred` reads as strings, if they are all images."""
    if images.others or not images.heights.count or getattr(inferred, "allow_missing", False):
        return None
    count = getattr(inferred, "shape", [None])
    shape = [*count, images.heights.constant, images.widths.constant, images.channels.constant or 3]
    return ImageFeature(shape, "uint16" if images.has_16_bits else "uint8")


def _assignment(variable: str, specs: Mapping[str, Any]) -> Iterator[str]:
    yield f"{variable} = {{"
    for name, spec in specs.items():
        yield f"    {quoted(name)}: tfrio.{type(spec).__name__}({', '.join(_arguments(spec))}),"
    yield "}"


def _arguments(spec: Any) -> Iterator[str]:
    if isinstance(spec, FixedLenFeature | FixedLenSequenceFeature | ImageFeature):
        yield str(list(spec.shape))
    yield quoted(dtype_name(spec.dtype))
    for flag in ("raw", "allow_missing"):
        if getattr(spec, flag, False):
            yield f"{flag}=True"
