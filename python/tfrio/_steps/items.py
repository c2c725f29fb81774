"""The items of `windows`: each is decoded from its own few ranges of one record."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias

import numpy as np

from tfrio import _core
from tfrio._arrays import Array, Offsets, rows_of, splits_of, stack_leaves, uniform_splits
from tfrio._errors import DataLossError, ParseError
from tfrio._index import Index
from tfrio._read import Items, Records, located
from tfrio._steps.features import Feature
from tfrio._steps.keys import in_usual_encoding
from tfrio._steps.marks import UNUSUAL, Marks, mark_records
from tfrio._steps.step_index import StepIndexes

_CRC = 2**32 - 1
_ALL = [[0, 1]]
# Shared steps are decoded a few at a time, and copied into place while they are in the cache.
_SHARED_AT_ONCE = 8


class Window(NamedTuple):
    """What an item takes of a feature. A feature of the whole record has the offsets `[0]`."""

    feature: Feature
    offsets: Offsets
    form: Literal["steps", "one step", "whole"]


class _Range(NamedTuple):
    """The bytes between two marks of the record at a position in the Source."""

    position: int
    first_mark: int
    last_mark: int


# What makes up one record: for each of a feature's keys, some ranges.
_Excerpt: TypeAlias = list[list[_Range]]


class _Cut(NamedTuple):
    """One window of some items: each one's steps, and an excerpt that holds no more than those.

    With `picks`, the items share the excerpts. Together those hold each step once, and `picks` says
    where each item's steps are among them.
    """

    steps: list[list[int]]
    valid: Array
    excerpts: list[_Excerpt]
    picks: Offsets | None = None


class Windows(Items):
    """An item for each step of the `records` that have the `numbers`."""

    def __init__(
        self, records: Records, numbers: Offsets, windows: Sequence[Window], index: Index
    ) -> None:
        self._records, self._numbers, self._windows = records, numbers, windows
        # The index does not depend on the order in which the features were named.
        features = sorted((window.feature for window in windows), key=lambda each: each.name)
        firsts = accumulate((len(feature.keys) for feature in features), initial=0)
        self._first_columns = {each.name: n for each, n in zip(features, firsts, strict=False)}

        catalog, identity = records.catalog, [feature.identity for feature in features]
        found = StepIndexes(
            catalog,
            numbers,
            identity,
            partial(mark_records, catalog, features),
            index,
        )
        self._marks = {file: Marks(arrays) for file, arrays in found.arrays.items()}
        self._files, self._rows = found.files, found.rows
        self._first_items = splits_of(found.steps)

    def __len__(self) -> int:
        return int(self._first_items[-1])

    @property
    def fingerprint(self) -> str:
        return f"{self._records.fingerprint}:{self._steps_digest()}"

    @property
    def old_fingerprint(self) -> str:
        return f"{self._records.old_fingerprint}:{self._steps_digest()}"

    def _steps_digest(self) -> str:
        steps = self._numbers.tobytes() + self._first_items.tobytes()
        return hashlib.blake2b(steps, digest_size=8).hexdigest()

    @property
    def schema(self) -> object:
        return {
            feature.name: (feature.spec, len(offsets), form)
            for feature, offsets, form in self._windows
        }

    def locate(self, number: int) -> tuple[str, int]:
        return self._locate(self._positions(number))

    def record(self, number: int) -> bytes:
        return self._records.record(int(self._numbers[self._positions(number)]))

    def records(self, numbers: Offsets) -> NoReturn:
        raise TypeError(
            "windows cannot be copied as records, which would repeat a whole record for each of "
            "its steps; give make=, such as lambda item: item[0]"
        )

    def examples(self, numbers: Offsets) -> list[Any]:
        values, valid = self._decode(numbers, as_batch=False)
        return [
            (
                {name: values[name][row] for name in values},
                {name: valid[name][row] for name in valid},
            )
            for row in range(len(numbers))
        ]

    def batch(self, numbers: Offsets) -> Any:
        return self._decode(numbers, as_batch=True)

    def _positions(self, numbers: Any) -> Any:
        return self._first_items.searchsorted(numbers, "right") - 1

    def _locate(self, position: int) -> tuple[str, int]:
        return self._records.locate(int(self._numbers[position]))

    def _decode(self, numbers: Offsets, *, as_batch: bool) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return each feature's values, stacked or as a list, and its flags."""
        cuts = [self._cut(window, numbers) for window in self._windows]
        # Reading all that the items need at once is what makes remote files quick.
        keys = (key for cut in cuts for excerpt in cut.excerpts for key in excerpt)
        data = self._read(each for key in keys for each in key)
        values, valid = {}, {}
        for window, cut in zip(self._windows, cuts, strict=True):
            name = window.feature.name
            records = [_record_of(window.feature, excerpt, data) for excerpt in cut.excerpts]
            try:
                values[name], valid[name] = _values(window, cut, records, as_batch), cut.valid
            except ParseError as error:
                if as_batch or len(numbers) > 1:  # Alone, the item at fault says where it is from.
                    for number in numbers:
                        self.example(number)
                raise located(error, *self.locate(numbers[0]), name) from None
        return values, valid

    def _cut(self, window: Window, numbers: Offsets) -> _Cut:
        feature, offsets, form = window
        positions = self._positions(numbers)
        firsts, ends = self._first_items[positions, None], self._first_items[positions + 1, None]
        wanted = numbers[:, None] + offsets
        items = wanted.clip(firsts, ends - 1)
        valid = items == wanted if form == "steps" else (items == wanted)[:, 0]
        steps = (items - firsts).tolist()
        if feature.shares_steps and len(distinct := np.unique(items)) < items.size:
            groups = np.split(distinct, range(_SHARED_AT_ONCE, len(distinct), _SHARED_AT_ONCE))
            excerpts = [self._joint(feature, group) for group in groups]
            return _Cut(steps, valid, excerpts, distinct.searchsorted(items))
        pairs = zip(positions.tolist(), steps, strict=True)
        return _Cut(steps, valid, [self._excerpt(feature, *pair) for pair in pairs])

    def _excerpt(self, feature: Feature, position: int, steps: list[int]) -> _Excerpt:
        marks, row = self._marks[self._files.item(position)], self._rows.item(position)
        runs, excerpt = _runs(steps), []
        for column, key in enumerate(feature.keys, self._first_columns[feature.name]):
            mark = marks.columns[column].item
            first, own = (marks.first_steps.item(row) + row, runs) if key.width else (2 * row, _ALL)
            excerpt.append([_Range(position, mark(first + a), mark(first + b)) for a, b in own])
        return excerpt

    def _joint(self, feature: Feature, items: Offsets) -> _Excerpt:
        """Return one excerpt with the own steps of some ascending items, from any records."""
        positions = self._positions(items)
        steps: dict[int, list[int]] = {}
        for position, item in zip(positions.tolist(), items.tolist(), strict=True):
            steps.setdefault(position, []).append(item - self._first_items.item(position))
        excerpts = [self._excerpt(feature, *pair) for pair in steps.items()]
        return [[each for ranges in key for each in ranges] for key in zip(*excerpts, strict=True)]

    def _read(self, wanted: Iterable[_Range]) -> dict[_Range, bytes]:
        data, extents, unusual = {}, {}, {}
        for each in sorted(set(wanted)):
            position, start, end = each.position, each.first_mark >> 32, each.last_mark >> 32
            file = self._files.item(position)
            base = self._marks[file].starts.item(self._rows.item(position))
            if base != UNUSUAL:
                extents[each] = file, base + start, base + end
                continue
            if position not in unusual:
                record = self._records.record(self._numbers.item(position))
                unusual = {position: in_usual_encoding(record)}
            data[each] = unusual[position][start:end]
        if extents:
            contents = self._records.catalog.read_content(*zip(*extents.values(), strict=True))
            data.update(zip(extents, contents, strict=True))
        for (position, first, last), content in data.items():
            is_complete = len(content) == (last >> 32) - (first >> 32)
            if not is_complete or _core.crc32c(content, first & _CRC) != last & _CRC:
                path, number = self._locate(position)
                reason = "a step's checksum is wrong: the file is damaged, or its index is stale"
                raise DataLossError(f"{path}: record {number}: {reason}", path=path, record=number)
        return data


def _record_of(feature: Feature, excerpt: _Excerpt, data: dict[_Range, bytes]) -> bytes:
    return b"".join(
        [
            key.record_of([data[each] for each in ranges])
            for key, ranges in zip(feature.keys, excerpt, strict=True)
            if ranges[0].first_mark >> 32  # Only a missing key is at offset 0.
        ]
    )


def _values(window: Window, cut: _Cut, records: list[bytes], as_batch: bool) -> Any:
    feature, is_one_step = window.feature, window.form == "one step"
    if not records:
        return np.empty(cut.valid.shape, feature.spec.dtype)
    if cut.picks is not None:
        values = _placed((step for each in records for step in feature.decode(each, [])), cut.picks)
    elif as_batch:
        values = feature.decode_batch(records, cut.steps)
    else:
        values = list(map(feature.decode, records, cut.steps))
    if not is_one_step:
        return values
    if isinstance(values, np.ndarray):
        return values[:, 0]
    values = [value[0] for value in values]
    return stack_leaves(values) if as_batch else values


def _placed(steps: Iterable[Any], picks: Offsets) -> Any:
    """Copy each step to the places that pick it. Return an array, or if shapes differ, a list."""
    flat = picks.ravel()
    users = rows_of(flat.argsort().tolist(), splits_of(np.bincount(flat)))
    stacked: Any = None
    others: dict[int, Any] = {}
    for step, places in zip(steps, users, strict=True):
        if stacked is None and not isinstance(step, list):
            stacked = np.empty((len(flat), *step.shape), step.dtype)
        if stacked is not None and getattr(step, "shape", None) == stacked.shape[1:]:
            stacked[places] = step
        else:
            others |= {place: copy.deepcopy(step) for place in places}
    if not others:
        return stacked.reshape(*picks.shape, *stacked.shape[1:])
    placed = [others[place] if place in others else stacked[place] for place in range(len(flat))]
    return list(map(stack_leaves, rows_of(placed, uniform_splits(*picks.shape))))


def _runs(steps: list[int]) -> list[list[int]]:
    """Return the start and end of each run of consecutive steps."""
    runs: list[list[int]] = []
    for step in steps:
        if runs and runs[-1][1] == step:
            runs[-1][1] += 1
        else:
            runs.append([step, step + 1])
    return runs
