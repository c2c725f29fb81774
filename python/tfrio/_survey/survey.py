"""What a sample of records holds: its keys, and their kinds, lengths and presence."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from tfrio import _core
from tfrio._arguments import positive_int
from tfrio._arrays import Array, as_dtype
from tfrio._errors import ParseError, parse_error
from tfrio._index import FileSet
from tfrio._schema import StoredKey

SHAPE_SUFFIX = "_shape"

Context: TypeAlias = "dict[str, Array | None]"
FeatureLists: TypeAlias = "dict[str, list[Array | None]]"

_KINDS = {"i": "int64", "f": "float32", "O": "string"}
_MAX_RANK = 32
# Data sets are often sorted, so a sample is drawn from this many places in the list of files.
_SAMPLE_POINTS = 8
_RECORDS_A_CHECK = 64
# The decoder's check costs time for every known key, also in a record that lacks it.
_MANY_KEYS = 1000
_SPARSE_SHARE = 0.01


@dataclass(slots=True)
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


@dataclass(slots=True)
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

    def only_kind(self, name: str) -> str:
        """Return the kind, or any if it never had one. No schema can read a key of two kinds."""
        if len(self.kinds) > 1:
            (first, (first_path, first_record)), (second, location), *_ = self.kinds.items()
            reason = f"holds {second}, but {first} in record {first_record} of {first_path}"
            raise parse_error(reason, *location, name)
        return next(iter(self.kinds), "string")


@dataclass
class Survey:
    """The keys of `records` records, in the order found. If `sampled`, there were more."""

    records: int = 0
    sampled: bool = False
    features: dict[str, Key] = field(default_factory=lambda: defaultdict(Key))
    feature_lists: dict[str, Key] = field(default_factory=lambda: defaultdict(Key))

    def add(self, record: bytes, path: str, number: int) -> None:
        """A record that is not an Example raises ParseError, and changes nothing."""
        try:
            context, feature_lists = decode_any_example(record)
        except ParseError as error:
            raise parse_error(str(error), path, number) from None
        self._add_decoded(context, feature_lists, (path, number))

    def _add_decoded(
        self, context: Context, feature_lists: FeatureLists, location: tuple[str, int]
    ) -> None:
        self.records += 1
        for name, values in context.items():
            key = self.features[name]
            if values is not None:
                key.present += 1
                key.add_list(values, location)
                key.compare_with_shape(values, context.get(name + SHAPE_SUFFIX))
        for name, steps in feature_lists.items():
            key = self.feature_lists[name]
            key.present += 1
            key.steps.add(len(steps))
            for values in steps:
                key.add_list(values, location)

    def stored_keys(self, without: Collection[str] = ()) -> list[StoredKey]:
        """Return the keys by name, with feature lists last. Those of one value are scalars."""
        return [
            StoredKey(
                name,
                as_dtype(key.only_kind(name)),
                () if key.lengths.constant == 1 and not feature_list else None,
                feature_list=feature_list,
                nullable=True,
            )
            for feature_list, keys in ((False, self.features), (True, self.feature_lists))
            for name, key in sorted(keys.items())
            if name not in without
        ]


def survey_files(files: FileSet, limit: int | None, into: Survey | None = None) -> Survey:
    """Survey up to `limit` records, from the starts of files throughout `files`, or all of them."""
    limit = None if limit is None else positive_int("limit", limit)
    survey = Survey() if into is None else into
    with closing(_sample(files, 1 if limit is None else _SAMPLE_POINTS)) as records:
        for record in itertools.islice(records, limit):
            survey.add(*record)
        survey.sampled = next(records, None) is not None
    return survey


def skim_files(files: FileSet, limit: int | None) -> Survey:
    """Return a survey whose keys read the first `limit` records, and a few from throughout.

    A survey is slow, so records that the decoder finds to fit are left out, and go uncounted.
    """
    # With no limit every record is checked, so the first few need only give the decoder a start.
    survey = survey_files(files, min(limit or _SAMPLE_POINTS, _RECORDS_A_CHECK))
    with closing(_sample(files, 1)) as sample:
        records = itertools.islice(sample, limit)
        while not _is_sparse(survey):
            columns = [key.column(label) for label, key in enumerate(survey.stored_keys())]
            schema = _core.Schema(columns, exhaustive=True) if columns else None
            while chunk := list(itertools.islice(records, _RECORDS_A_CHECK)):
                if schema is None or not _fits(schema, [record for record, _, _ in chunk]):
                    break
            else:
                break
            for record in chunk:
                survey.add(*record)
        for record in records:
            survey.add(*record)
    return survey


def _sample(files: FileSet, points: int) -> Generator[tuple[bytes, str, int], None, None]:
    """Yield every record with its path and number, in turn from `points` places in `files`."""
    bounds = sorted({len(files.files) * point // points for point in range(points + 1)})
    with ExitStack() as stack:
        readers = [
            stack.enter_context(closing(replace(files, files=files.files[start:end]).records()))
            for start, end in itertools.pairwise(bounds)
        ]
        while readers:
            reader = readers.pop(0)
            if (record := next(reader, None)) is not None:
                yield record, *reader._location[:2]
                readers.append(reader)


def _is_sparse(survey: Survey) -> bool:
    keys = [*survey.features.values(), *survey.feature_lists.values()]
    cells = survey.records * len(keys)
    return len(keys) > _MANY_KEYS and sum(key.present for key in keys) < _SPARSE_SHARE * cells


def _fits(schema: _core.Schema, records: list[bytes]) -> bool:
    try:
        schema.parse(records)
    except ParseError:
        return False
    return True


def kind_of(values: Array) -> str:
    return _KINDS[values.dtype.kind]


def decode_any_example(record: bytes) -> tuple[Context, FeatureLists]:
    """Decode an Example or a SequenceExample. A Feature with no kind is None."""
    return _core.decode_with_kinds(record)


def strings_of(record: bytes) -> Iterator[tuple[str | None, int, bytes]]:
    """Yield each string with its key and its place there. Any other record is one, of no key."""
    try:
        context, feature_lists = decode_any_example(record)
    except ParseError:
        yield None, 0, record
        return
    one_step = {name: [values] for name, values in context.items()}
    for name, steps in (*sorted(one_step.items()), *sorted(feature_lists.items())):
        lists = (values for values in steps if values is not None and kind_of(values) == "string")
        for position, string in enumerate(itertools.chain.from_iterable(lists)):
            yield name, position, string
