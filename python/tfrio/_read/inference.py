"""Choosing a schema that reads the records of a survey."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE
from tfrio._compression import Options
from tfrio._errors import DamageHandler
from tfrio._index import FileSet
from tfrio._schema import FixedLenFeature, FixedLenSequenceFeature, RaggedFeature, ShapedFeature
from tfrio._storage import Paths
from tfrio._survey import SHAPE_SUFFIX, Key, Survey, survey_files

DEFAULT_LIMIT = 1000


class InferredFeatures(dict[str, Any]):
    """A `features` dict, with the rest of what `infer_features` found."""

    #: The specs of the feature lists, or None if the records are plain Examples.
    sequence_features: dict[str, Any] | None = None
    #: How many records were looked at.
    records: int = 0
    #: Whether there are more records, which may have other keys or lengths.
    sampled: bool = False


def infer_features(
    paths: Paths,
    *,
    limit: int | None = DEFAULT_LIMIT,
    compression_type: Options = None,
    storage_options: Mapping[str, Any] | None = None,
    check_crc: bool = True,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
    on_damage: DamageHandler | None = None,
) -> InferredFeatures:
    """Return a schema that reads a sample of the records.

    A key that is always there with one length is a `FixedLenFeature`, one that fits the
    `<name>_shape` beside it a `ShapedFeature`, and any other a `RaggedFeature`. If records were
    left unread and some key was at times missing, no scalar is taken to be required.

    `paths`, `compression_type`, `storage_options`, `check_crc`, `max_record_size` and `on_damage`
    are as in `read_records`.

    Args:
        limit: How many records to look at, or None for all.

    Returns:
        A dict of specs. Its `sequence_features` has those of any feature lists, `records` says
        how many were looked at, and `sampled` whether there are more.

    Raises:
        ParseError: A key holds two kinds of list, or a record is not an Example.
    """
    files = FileSet.of(
        paths, compression_type, storage_options, check_crc, max_record_size, on_damage
    )
    return features_of(survey_files(files, limit))


def features_of(survey: Survey) -> InferredFeatures:
    features = InferredFeatures()
    features.records, features.sampled = survey.records, survey.sampled
    # A table with empty cells in some columns tends to have rarer ones in others, which a sample
    # misses. A default would invent values, so its scalars are read as lists that may be empty.
    may_have_gaps = survey.sampled and any(
        key.present < survey.records for key in survey.features.values()
    )
    shape_keys = set()
    # A name sorts before its shape's, which the tensor then takes over.
    for name, key in sorted(survey.features.items()):
        if name not in shape_keys:
            features[name] = _context_spec(name, key, survey.records, may_have_gaps)
            if isinstance(features[name], ShapedFeature):
                shape_keys.add(name + SHAPE_SUFFIX)
    if survey.feature_lists:
        features.sequence_features = {
            name: _feature_list_spec(name, key, survey.records)
            for name, key in sorted(survey.feature_lists.items())
        }
    return features


def _context_spec(name: str, key: Key, records: int, may_have_gaps: bool) -> Any:
    dtype = key.only_kind(name)
    if key.fits_shape == records:
        return ShapedFeature(dtype)
    # Only for one-byte elements does the size tell the type; wider ones stay strings.
    if key.fits_shape_as_bytes == records:
        return ShapedFeature("uint8", raw=True)
    length = key.lengths.constant
    if key.present == records and length and not (may_have_gaps and length == 1):
        return FixedLenFeature(_shape(key), dtype)
    return RaggedFeature(dtype)


def _feature_list_spec(name: str, key: Key, records: int) -> Any:
    dtype = key.only_kind(name)
    if key.lengths.constant:
        return FixedLenSequenceFeature(_shape(key), dtype, allow_missing=key.present < records)
    return RaggedFeature(dtype)


def _shape(key: Key) -> list[int]:
    return [] if key.lengths.most == 1 else [key.lengths.most]
