"""TFDS's split strings, such as `train[:10%]+test`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from tfrio._arrays import Array
from tfrio._storage import NamedFile, TfdsFolder, TfdsSplit

_BOUND = r"(?:(-?[0-9_.]+)(%|shard)?)?"
_PART = re.compile(rf"([\w-]+)(?:\[(?:{_BOUND}:{_BOUND}|(-?[0-9_]+)shard)\])?")
_EXAMPLES = "'train', 'train[:10%]', 'train[5:-5]', 'train[:2shard]', 'train+test' or 'all'"
# Parts that are not neighbours are listed, at 8 bytes a record.
_MOST_LISTED = 2**29


def select(folder: TfdsFolder, text: str) -> tuple[dict[NamedFile, int], range | Array]:
    """Return the shards that a split string needs with their counts, and its records in them."""
    firsts: dict[tuple[str, int], int] = {}
    shards: dict[NamedFile, int] = {}
    runs: list[range] = []
    total = 0
    for split, wanted in parse(text, folder.splits):
        bounds = accumulate(folder.splits[split].shard_lengths, initial=0)
        for number, (start, end) in enumerate(pairwise(bounds)):
            if not (inside := range(max(start, wanted.start), min(end, wanted.stop))):
                continue
            if (split, number) not in firsts:
                firsts[split, number], total = total, total + end - start
                shards[folder.shard(split, number)] = end - start
            first = firsts[split, number] + inside.start - start
            stop = first + len(inside)
            runs.append(range(runs.pop().start if runs and runs[-1].stop == first else first, stop))
    if len(shards) < len(firsts):
        raise ValueError(f"{folder.root}: the metadata gives two shards of {text!r} the same name")
    if len(runs) < 2:
        return shards, runs[0] if runs else range(0)
    if sum(map(len, runs)) > _MOST_LISTED:
        raise ValueError(f"{text!r} joins more than the limit of {_MOST_LISTED} records")
    return shards, np.concatenate([np.arange(run.start, run.stop) for run in runs])


def parse(text: str, splits: Mapping[str, TfdsSplit]) -> Iterator[tuple[str, range]]:
    """Yield each part's split, and the records that it takes of that."""
    if not isinstance(text, str):
        raise TypeError(f"split must be a str, such as {_EXAMPLES}, not {text!r}")
    for part in map(str.strip, text.split("+")):
        if part in splits or part == "all":
            for name in [part] if part in splits else splits:
                yield name, range(sum(splits[name].shard_lengths))
        elif not (match := _PART.fullmatch(part)) or part.endswith("[:]"):
            raise ValueError(f"cannot read the split {part!r}; write one such as {_EXAMPLES}")
        elif match[1] == "all":
            raise ValueError(f"'all' cannot be sliced, as in {part!r}; slice each split")
        elif match[1] not in splits:
            raise ValueError(f"there is no split {match[1]!r}; the splits are {list(splits)}")
        else:
            try:
                yield match[1], _records(splits[match[1]].shard_lengths, *match.groups()[1:])
            except ValueError as error:
                raise ValueError(f"split {part!r}: {error}") from None


def _records(
    lengths: Sequence[int], start: str, start_unit: str, stop: str, stop_unit: str, shard: str
) -> range:
    count, unit = sum(lengths), start_unit or stop_unit
    if shard:
        start, stop, unit = shard, str(int(shard) + 1), "shard"

    def position(bound: str) -> int:
        if unit == "shard":
            return sum(lengths[: int(bound)])
        if unit == "%" and abs(float(bound)) > 100:
            raise ValueError("a percentage must be from -100 to 100")
        number = round(float(bound) * count / 100) if unit == "%" else int(bound)
        if abs(number) > count:
            raise ValueError(f"{bound} is out of range for {count} records")
        return number + count if number < 0 else number

    # TFDS counts a last shard of 0 from the end, so that `[-1shard]` is the last one.
    to_the_end = not stop or (unit == "shard" and int(stop) == 0)
    return range(position(start) if start else 0, count if to_the_end else position(stop))
