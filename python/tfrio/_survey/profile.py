"""A survey that also looks at the values: numbers' ranges, images' sizes, and a few records."""

from __future__ import annotations

import math
import random
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tfrio import _image
from tfrio._arrays import Array
from tfrio._errors import ParseError
from tfrio._survey.payloads import payload_kind
from tfrio._survey.survey import Context, FeatureLists, Range, Survey, decode_any_example

_RECORDS_KEPT = 8
_NUMBERS_KEPT = 2048
_ARRAYS_AT_ONCE = 64
_NUMBERS_AT_ONCE = 2**14
_BINS = 24
_PNG_BIT_DEPTH = slice(24, 25)


class Summary(NamedTuple):
    """The first three cover the finite values, and are None if there are none."""

    min: float | None
    max: float | None
    mean: float | None
    nans: int
    infinities: int


class Numbers:
    """The numbers of one key. Its memory is bounded, so its histogram is that of a sample."""

    def __init__(self) -> None:
        self._waiting: list[Array] = []
        self._waiting_size = 0
        self._least, self._most = math.inf, -math.inf
        self._total, self._count, self._nans, self._infinities = 0.0, 0, 0, 0
        self._sample = np.empty(0)

    def add(self, values: Array) -> None:
        self._waiting.append(values)
        self._waiting_size += len(values)
        if len(self._waiting) >= _ARRAYS_AT_ONCE or self._waiting_size >= _NUMBERS_AT_ONCE:
            self._take_in()

    def summary(self) -> Summary:
        self._take_in()
        if not self._count:
            return Summary(None, None, None, self._nans, self._infinities)
        mean = self._total / self._count
        return Summary(self._least, self._most, mean, self._nans, self._infinities)

    def histogram(self) -> list[int]:
        """Return the counts in equal bins from the least value to the most."""
        self._take_in()
        if not self._count:
            return []
        extent = self._most - self._least
        # A bin for each class, if the numbers may be labels.
        bins = min(extent + 1, _BINS) if isinstance(extent, int) else _BINS
        places = (self._sample - self._least) / (extent or 1)
        return list(np.histogram(places.clip(0, 1), bins, (0, 1))[0].tolist())

    def _take_in(self) -> None:
        if not self._waiting:
            return
        values = np.concatenate(self._waiting)
        self._waiting, self._waiting_size = [], 0
        finite, nans = values[np.isfinite(values)], int(np.isnan(values).sum())
        self._nans += nans
        self._infinities += len(values) - len(finite) - nans
        if not len(finite):
            return
        self._least = min(self._least, finite.min().item())
        self._most = max(self._most, finite.max().item())
        self._total += float(finite.sum(dtype=np.float64))
        earlier, self._count = self._count, self._count + len(finite)
        if self._count > _NUMBERS_KEPT:
            # Each value so far is as likely to be in the sample as any other.
            rng = np.random.default_rng(earlier)
            new = rng.binomial(_NUMBERS_KEPT, len(finite) / self._count)
            self._sample = rng.permutation(self._sample)[: _NUMBERS_KEPT - new]
            finite = rng.choice(finite, new)
        self._sample = np.append(self._sample, finite)


@dataclass
class Images:
    """The strings of one key, as far as they are images."""

    formats: Counter[str] = field(default_factory=Counter)
    heights: Range = field(default_factory=Range)
    widths: Range = field(default_factory=Range)
    channels: Range = field(default_factory=Range)
    has_16_bits: bool = False
    others: int = 0

    def add(self, strings: Array) -> None:
        for data in strings:
            if (format := _image.format_of(data)) is None:
                self.others += 1
                continue
            self.formats[format] += 1
            self.has_16_bits |= format == "png" and data[_PNG_BIT_DEPTH] == b"\x10"
            # The sizes stay unknown if the header is broken, or needs Pillow and there is none.
            with suppress(ParseError, ImportError):
                sides = self.heights, self.widths, self.channels
                for side, length in zip(sides, _image.shape(data), strict=True):
                    side.add(length)


class Specimen(NamedTuple):
    path: str
    number: int
    record: bytes


@dataclass
class Profile(Survey):
    """Takes any record. A feature list's key in `numbers` and `strings` has True beside it."""

    # How many records are Examples, SequenceExamples, text and so on.
    payloads: Counter[str] = field(default_factory=Counter)
    numbers: dict[tuple[str, bool], Numbers] = field(default_factory=lambda: defaultdict(Numbers))
    strings: dict[tuple[str, bool], Images] = field(default_factory=lambda: defaultdict(Images))
    specimens: list[Specimen] = field(default_factory=list)
    _random: random.Random = field(default_factory=lambda: random.Random(0))

    @property
    def images(self) -> dict[tuple[str, bool], Images]:
        return {key: images for key, images in self.strings.items() if images.formats}

    def add_any(self, record: bytes, path: str, number: int) -> None:
        try:
            context, feature_lists = decode_any_example(record)
        except ParseError:
            self.payloads[payload_kind(record)] += 1
        else:
            self.payloads["SequenceExample" if feature_lists else "Example"] += 1
            self._add_decoded(context, feature_lists, (path, number))
        if (place := self._random.randrange(self.payloads.total())) < _RECORDS_KEPT:
            if len(self.specimens) == _RECORDS_KEPT:
                del self.specimens[place]
            self.specimens.append(Specimen(path, number, record))

    def _add_decoded(
        self, context: Context, feature_lists: FeatureLists, location: tuple[str, int]
    ) -> None:
        super()._add_decoded(context, feature_lists, location)
        for name, values in context.items():
            self._add_values((name, False), values)
        for name, steps in feature_lists.items():
            for values in steps:
                self._add_values((name, True), values)

    def _add_values(self, key: tuple[str, bool], values: Array | None) -> None:
        if values is not None:
            (self.strings[key] if values.dtype == object else self.numbers[key]).add(values)
