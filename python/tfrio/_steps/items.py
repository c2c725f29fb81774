"""The items of `windows`: each is decoded from its own few ranges of one record."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from tfrio import _core
from tfrio._arguments import thread_count
from tfrio._arrays import Array, Offsets, splits_of, stack_leaves
from tfrio._errors import DataLossError, ParseError
from tfrio._index import Index
from tfrio._read import Items, Records, located
from tfrio._steps.features import Feature
from tfrio._steps.keys import in_usual_encoding
from tfrio._steps.step_index import UNUSUAL, StepIndex, find_index

_CRC = 2**32 - 1
_ALL = [[0, 1]]


class Window(NamedTuple):
    """What an item takes of a feature. A feature of the whole record has the offsets `[0]`."""

    feature: Feature
    offsets: Offsets
    form: Literal["steps", "one step", "whole"]


class _Piece(NamedTuple):
    """The bytes between two marks of the record at a position in the Source."""

    position: int
    first_mark: int
    last_mark: int


class _Cut(NamedTuple):
    """One window of some items: each one's steps, and a record that holds no more than those."""

    steps: list[list[int]]
    valid: Array
    records: list[bytes]


class Windows(Items):
    """An item for each step of the `records` that have the `numbers`."""

    def __init__(
        self, records: Records, numbers: Offsets, windows: Sequence[Window], index: Index
    ) -> None:
        self._records, self._numbers, self._windows = records, numbers, windows
        # The index does not depend on the order in which the features were named.
        features = sorted((window.feature for window in windows), key=lambda each: each.name)
        names = [feature.name for feature in features for _ in feature.keys]
        self._first_columns = {feature.name: names.index(feature.name) for feature in features}

        catalog, firsts = records.catalog, splits_of(np.array(records.catalog.counts, np.int64))
        self._files = firsts.searchsorted(numbers, "right") - 1
        order = np.argsort(self._files)
        files, starts = np.unique(self._files[order], return_index=True)
        positions = dict(zip(files.tolist(), np.split(order, starts[1:]), strict=False))

        def find(file: int) -> StepIndex:
            wanted = np.unique(numbers[positions[file]]) - firsts[file]
            return find_index(catalog, file, wanted, features, index)

        found = catalog.fileset.map(find, list(positions), thread_count(None))
        self._indexes = dict(zip(positions, found, strict=True))
        self._rows, steps = np.empty_like(numbers), np.empty_like(numbers)
        for file, own in positions.items():
            self._rows[own] = self._indexes[file].records.searchsorted(numbers[own] - firsts[file])
            steps[own] = self._indexes[file].steps[self._rows[own]]
        self._first_items = splits_of(steps)

    def __len__(self) -> int:
        return int(self._first_items[-1])

    @property
    def fingerprint(self) -> str:
        steps = self._numbers.tobytes() + self._first_items.tobytes()
        return f"{self._records.fingerprint}:{hashlib.blake2b(steps, digest_size=8).hexdigest()}"

    def locate(self, number: int) -> tuple[str, int]:
        return self._locate(self._positions(number))

    def record(self, number: int) -> bytes:
        return self._records.record(int(self._numbers[self._positions(number)]))

    def examples(self, numbers: Offsets) -> list[Any]:
        examples: list[Any] = [({}, {}) for _ in numbers]
        for window, cut in zip(self._windows, self._cut(numbers), strict=True):
            name, decoded = window.feature.name, self._decode(window, cut, numbers)
            for (values, valid), value, flags in zip(examples, decoded, cut.valid, strict=True):
                values[name], valid[name] = value, flags
        return examples

    def batch(self, numbers: Offsets) -> Any:
        values, valid = {}, {}
        for window, cut in zip(self._windows, self._cut(numbers), strict=True):
            feature = window.feature
            valid[feature.name] = cut.valid
            if not len(numbers):
                values[feature.name] = np.empty(cut.valid.shape, feature.spec.dtype)
            elif window.form == "one step":
                values[feature.name] = stack_leaves(list(self._decode(window, cut, numbers)))
            else:
                try:
                    values[feature.name] = feature.decode_batch(cut.records, cut.steps)
                except ParseError:
                    list(self._decode(window, cut, numbers))  # This says which item is at fault.
                    raise
        return values, valid

    def _positions(self, numbers: Any) -> Any:
        return self._first_items.searchsorted(numbers, "right") - 1

    def _locate(self, position: int) -> tuple[str, int]:
        return self._records.locate(int(self._numbers[position]))

    def _decode(self, window: Window, cut: _Cut, numbers: Offsets) -> Iterator[Any]:
        feature = window.feature
        for number, record, steps in zip(numbers, cut.records, cut.steps, strict=True):
            try:
                value = feature.decode(record, steps)
            except ParseError as error:
                raise located(error, *self.locate(number), feature.name) from None
            yield value[0] if window.form == "one step" else value

    def _cut(self, numbers: Offsets) -> list[_Cut]:
        """Read all that the items need at once, which is what makes remote files quick."""
        positions = self._positions(numbers)
        own = (numbers - self._first_items[positions])[:, None]
        last = (self._first_items[positions + 1] - self._first_items[positions] - 1)[:, None]
        cuts, plans = [], []
        for feature, offsets, form in self._windows:
            wanted = own + offsets
            steps = wanted.clip(0, last)
            valid = steps == wanted
            cuts.append(cut := _Cut(steps.tolist(), valid if form == "steps" else valid[:, 0], []))
            plans.append(list(map(partial(self._plan, feature), positions.tolist(), cut.steps)))
        data = self._read(piece for plan in plans for item in plan for key in item for piece in key)
        for (feature, *_), cut, plan in zip(self._windows, cuts, plans, strict=True):
            for item in plan:
                entries = [
                    key.record_of([data[piece] for piece in pieces])
                    for key, pieces in zip(feature.keys, item, strict=True)
                    if pieces[0].first_mark >> 32  # Only a missing key is at offset 0.
                ]
                cut.records.append(b"".join(entries))
        return cuts

    def _plan(self, feature: Feature, position: int, steps: list[int]) -> list[list[_Piece]]:
        """Return the pieces of each of the feature's keys that hold `steps`."""
        index, row = self._indexes[self._files.item(position)], self._rows.item(position)
        runs, plan = _runs(steps), []
        for column, key in enumerate(feature.keys, self._first_columns[feature.name]):
            mark = index.marks[column].item
            first, own = (index.first_steps.item(row) + row, runs) if key.width else (2 * row, _ALL)
            plan.append([_Piece(position, mark(first + a), mark(first + b)) for a, b in own])
        return plan

    def _read(self, pieces: Iterable[_Piece]) -> dict[_Piece, bytes]:
        data, ranges, unusual = {}, {}, {}
        for piece in sorted(set(pieces)):
            position, start, end = piece.position, piece.first_mark >> 32, piece.last_mark >> 32
            file = self._files.item(position)
            base = self._indexes[file].starts.item(self._rows.item(position))
            if base != UNUSUAL:
                ranges[piece] = file, base + start, base + end
                continue
            if position not in unusual:
                record = self._records.record(self._numbers.item(position))
                unusual = {position: in_usual_encoding(record)}
            data[piece] = unusual[position][start:end]
        if ranges:
            contents = self._records.catalog.read_content(*zip(*ranges.values(), strict=True))
            data.update(zip(ranges, contents, strict=True))
        for (position, first, last), content in data.items():
            is_complete = len(content) == (last >> 32) - (first >> 32)
            if not is_complete or _core.crc32c(content, first & _CRC) != last & _CRC:
                path, number = self._locate(position)
                reason = "a step's checksum is wrong: the file is damaged, or its index is stale"
                raise DataLossError(f"{path}: record {number}: {reason}", path=path, record=number)
        return data


def _runs(steps: list[int]) -> list[list[int]]:
    """Return the start and end of each run of consecutive steps."""
    runs: list[list[int]] = []
    for step in steps:
        if runs and runs[-1][1] == step:
            runs[-1][1] += 1
        else:
            runs.append([step, step + 1])
    return runs
