"""What a sample of records holds: its keys, and their kinds, lengths and presence."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

from tfrio import _core
from tfrio._arguments import positive_int, read_options
from tfrio._arrays.columns import Array
from tfrio._errors import ParseError, parse_error
from tfrio._files.paths import File
from tfrio._files.segments import open_segments

if TYPE_CHECKING:
    from tfrio._files.compression import Options

SHAPE_SUFFIX = "_shape"

Context: TypeAlias = "dict[str, Array | None]"
FeatureLists: TypeAlias = "dict[str, list[Array | None]]"

_KINDS = {"i": "int64", "f": "float32", "O": "string"}
_EMPTY_EXAMPLES = (b"", b"\n\0", b"\x12\0", b"\n\0\x12\0")
_MAX_RANK = 32
# Data sets are often sorted, so a sample is drawn from this many places in the list of files.
_SAMPLE_POINTS = 8


@dataclass
class Range:
    """The least and the most of some counts. Both are 0 until one is added."""

    least: int = 0
    most: int = 0
    count: int = 0

    def add(self, value: int) -> None:
        self.least = min(self.least, value) if self.count else value
        self.most = max(self.most, value)
        self.count += 1

    @property
    def constant(self) -> int | None:
        return self.most if self.count and self.least == self.most else None


@dataclass
class Key:
    """One key of the context or of the feature lists."""

    # How many records have it. A context Feature with no kind counts as missing.
    present: int = 0
    # "int64", "float32" or "string", each with the path and number of the first record to use it.
    kinds: dict[str, tuple[str, int]] = field(default_factory=dict)
    # The values in a record, or in a step of a feature list.
    lengths: Range = field(default_factory=Range)
    steps: Range = field(default_factory=Range)
    # How many records hold as many values, or as many raw bytes, as `<key>_shape` says.
    fits_shape: int = 0
    fits_shape_as_bytes: int = 0

    def add_list(self, values: Array | None, location: tuple[str, int]) -> None:
        self.lengths.add(0 if values is None else len(values))
        if values is not None:
            self.kinds.setdefault(kind_of(values), location)

    def compare_with_shape(self, values: Array, shape: Array | None) -> None:
        if shape is None or kind_of(shape) != "int64" or len(shape) > _MAX_RANK or any(shape < 0):
            return
        size = math.prod(shape.tolist())
        self.fits_shape += len(values) == size
        if kind_of(values) == "string" and len(values) == 1:
            self.fits_shape_as_bytes += len(values[0]) == size

    def only_kind(self, name: str) -> str | None:
        """Return the kind, or None if it never had one. No schema can read a key of two kinds."""
        if len(self.kinds) > 1:
            (first, (first_path, first_record)), (second, location), *_ = self.kinds.items()
            reason = f"holds {second}, but {first} in record {first_record} of {first_path}"
            raise parse_error(reason, *location, name)
        return next(iter(self.kinds), None)


@dataclass
class Survey:
    """The keys of `records` records, in the order found. If `sampled`, there were more."""

    records: int = 0
    sampled: bool = False
    features: dict[str, Key] = field(default_factory=lambda: defaultdict(Key))
    feature_lists: dict[str, Key] = field(default_factory=lambda: defaultdict(Key))

    def add(self, record: bytes, path: str, number: int) -> bool:
        """Take a record in, and tell whether it has feature lists.

        One that is not an Example raises ParseError and changes nothing.
        """
        try:
            context, feature_lists = decode_any_example(record)
        except ParseError as error:
            raise parse_error(str(error), path, number) from None
        self.records += 1
        for name, values in context.items():
            key = self.features[name]
            if values is not None:
                key.present += 1
                key.add_list(values, (path, number))
                key.compare_with_shape(values, context.get(name + SHAPE_SUFFIX))
        for name, steps in feature_lists.items():
            key = self.feature_lists[name]
            key.present += 1
            key.steps.add(len(steps))
            for values in steps:
                key.add_list(values, (path, number))
        return bool(feature_lists)


def survey_files(
    files: Sequence[File],
    limit: int | None,
    compression_type: Options = None,
    options: _core.ReadOptions | None = None,
) -> Survey:
    """Survey up to `limit` records, from the starts of files throughout `files`, or all of them."""
    if limit is not None:
        limit = positive_int("limit", limit)
    options = options or read_options()
    points = 1 if limit is None else min(_SAMPLE_POINTS, len(files))
    bounds = [len(files) * point // points for point in range(points + 1)] if files else []
    survey = Survey()
    with ExitStack() as stack:
        readers = []
        for start, end in itertools.pairwise(bounds):
            segments = open_segments(list(files[start:end]), compression_type)
            readers.append(stack.enter_context(closing(_core.RecordReader(segments, options))))
        while readers:
            reader = readers.pop(0)
            if (record := next(reader, None)) is None:
                continue
            if survey.records == limit:
                survey.sampled = True
                break
            survey.add(record, *reader._location[:2])
            readers.append(reader)
    return survey


def kind_of(values: Array) -> str:
    return _KINDS[values.dtype.kind]


def decode_any_example(record: bytes) -> tuple[Context, FeatureLists]:
    """Decode an Example or a SequenceExample, and refuse other messages that parse as one."""
    context, feature_lists = _core.decode_with_kinds(record)
    if record not in _EMPTY_EXAMPLES and not _has_a_real_key(context, feature_lists):
        raise ParseError("not an Example or a SequenceExample")
    return context, feature_lists


def _has_a_real_key(context: Mapping[str, Array | None], feature_lists: FeatureLists) -> bool:
    # Protobuf skips the fields that it does not know, so another message may parse to nothing, or
    # to keys that are really its nested messages and have no values.
    return (
        any(values is not None for values in context.values())
        or any(values is not None for steps in feature_lists.values() for values in steps)
        or any(name.isprintable() for name in (*context, *feature_lists))
    )
