"""What the names of files say of them: which set of shards each is in, and which split."""

from __future__ import annotations

import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from tfrio._errors import Damage, DamageHandler
from tfrio._storage.files import NamedFile, not_found

# A larger number after `-of-` is no count of shards.
MOST_SHARDS = 999_999

_SHARDED = re.compile(r"(.+)@([1-9][0-9]*)(\.[^/@]*)?", re.DOTALL)
_SHARD = re.compile(r"(.*\D|)(\d+)([-_]of[-_]0*(\d{1,6}))(\..*|(?<=\d{5})[-_].*|)", re.DOTALL)
# What compressing, saving or downloading a file again adds to its name.
_COPY_SUFFIXES = (
    *(".gz", ".gzip", ".zz", ".zlib", ".bak", ".old", ".orig", "~"),
    *(".tmp", ".part", ".partial", ".crdownload", "_.gstmp"),
)
_SHARDS_NAMED = 3
_TFDS_SHARD = re.compile(r"[^-]+-(.+)\.tfrecord-\d+-of-\d+")
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TRAINING = re.compile(r"trn|train(ing|val)?(set|data)?")
_HELD_OUT = re.compile(
    r"(mini)?(test(ing|dev)?|tst|val(id(ation|ate)?)?|eval(uation)?|dev|h[eo]ld(out)?)(set|data)?"
)


class Shard(NamedTuple):
    """A file whose name is `prefix`, `number`, `count_text` (`-of-00008`) and `ending`."""

    file: NamedFile
    prefix: str
    number: str
    count_text: str
    set_size: int
    ending: str


def shard_suffix(number: int, count: int) -> str:
    return f"-{number:05d}-of-{count:05d}"


def split_sharded(name: str) -> tuple[str, int, str] | None:
    """Return the prefix, count and extension of a name such as `train@8.gz`."""
    parts = _SHARDED.fullmatch(name)
    return (parts[1], int(parts[2]), parts[3] or "") if parts else None


def is_shard(file: NamedFile) -> bool:
    return _SHARD.fullmatch(file.basename) is not None


def shard_sets(files: Iterable[NamedFile]) -> list[list[Shard]]:
    """Group the files that are shards by their sets. Two sets of one prefix are a ValueError."""
    prefixed: dict[tuple[str, str], list[Shard]] = defaultdict(list)
    for file in files:
        if parts := _SHARD.fullmatch(file.basename):
            shard = Shard(file, parts[1], parts[2], parts[3], int(parts[4]), parts[5])
            prefixed[file.name.rpartition("/")[0], shard.prefix].append(shard)
    sets: dict[tuple[str, str, str], dict[str, list[Shard]]] = defaultdict(dict)
    for (folder, prefix), alike in prefixed.items():
        for shards in _sets_of_one_prefix(alike):
            sets[prefix, shards[0].count_text, shards[0].ending][folder] = shards
    found: list[list[Shard]] = []
    for folders in sets.values():
        # One set may be spread over several folders. If a number repeats, each has its own.
        together = list(itertools.chain.from_iterable(folders.values()))
        found += [together] if _are_distinct(together) else folders.values()
    return found


def _sets_of_one_prefix(shards: list[Shard]) -> list[list[Shard]]:
    sets: dict[tuple[str, str], list[Shard]] = defaultdict(list)
    for shard in shards:
        sets[shard.count_text, shard.ending].append(shard)
    if len(sets) == 1:
        return [shards]
    if len({count for count, _ in sets}) == 1 and _are_distinct(shards):
        # Each name has an ending of its own, such as a hash or its number of records.
        shared = os.path.commonprefix([shard.ending[::-1] for shard in shards])[::-1]  # noqa: RUF071
        return [[shard._replace(ending=f"*{shared}") for shard in shards]]
    # Sets may differ in a word before the extension, as in -of-00002_images.tfrecord.
    labelled: dict[str, Shard] = {}
    for shard, *_ in sets.values():
        if (first := labelled.setdefault(shard.ending.partition(".")[0], shard)) is not shard:
            raise ValueError(
                f"{first.file} and {shard.file.basename} are of two sets of shards with one "
                "prefix, which may hold the same records; remove one set, or choose one with a "
                f"pattern such as '{shard.prefix}*{shard.count_text}{shard.ending}'"
            )
    return list(sets.values())


def _are_distinct(shards: Sequence[Shard]) -> bool:
    return len({shard.number for shard in shards}) == len(shards)


def refuse_copies(files: Sequence[NamedFile], sets: Sequence[Sequence[Shard]]) -> None:
    """Raise a ValueError if records would be read twice, as from `a` and from `a.gz`."""
    # Each lone file and each set, by the name that it would have as one file.
    wholes = {file.name: file for file in files}
    for shard in itertools.chain.from_iterable(sets):
        wholes.pop(shard.file.name, None)
    for first, *_ in sets:
        name = first.file.parent.child(first.prefix.rstrip("-_.") + first.ending).name
        if (other := wholes.setdefault(name, first.file)) != first.file:
            raise _same_records(other, first.file)
    for name in (name for name in wholes if name.endswith(_COPY_SUFFIXES)):
        suffix = next(filter(name.endswith, _COPY_SUFFIXES))
        if original := wholes.get(name.removesuffix(suffix)):
            raise _same_records(original, wholes[name])


def _same_records(one: NamedFile, other: NamedFile) -> ValueError:
    return ValueError(
        f"{one} and {other.basename} are named as two copies of the same records; remove one, "
        "choose one with a pattern, or list both"
    )


def absent_names(present: Sequence[Shard]) -> Iterator[str]:
    """Yield the names of the shards that a set lacks, with * for what cannot be known."""
    _, prefix, _, count_text, size, ending = present[0]
    numbers = {int(shard.number) for shard in present}
    width = min(len(shard.number) for shard in present)
    # Some writers count from 1.
    first = int(size in numbers)
    absent = (number for number in range(first, first + size) if number not in numbers)
    return (f"{prefix}{number:0{width}d}{count_text}{ending}" for number in absent)


def report_missing(beside: Shard, names: Iterable[str], report: DamageHandler | None) -> None:
    """Report the shards of one set that are missing, if any are. With no `report`, raise."""
    if not (some := list(itertools.islice(names, _SHARDS_NAMED + 1))):
        return
    listed = ", ".join(some[:_SHARDS_NAMED]) + ", ..." * (len(some) > _SHARDS_NAMED)
    first = beside.file.parent.child(some[0])
    reason = f"a set of {beside.set_size} shards is missing {listed}"
    if report is None:
        raise not_found(
            f"{reason}; to read part of it, quote a narrower pattern, or in Python pass a list",
            first,
        )
    report(Damage(str(first), 0, 0, reason))


def is_split_name(word: str) -> bool:
    return bool(_TRAINING.fullmatch(word.lower()) or _HELD_OUT.fullmatch(word.lower()))


def refuse_several_splits(folder: NamedFile, files: Sequence[NamedFile], is_tfds: bool) -> None:
    """Raise a ValueError if reading all `files` would train on records that are held out."""
    shards = (_TFDS_SHARD.fullmatch(file.basename) for file in files) if is_tfds else ()
    if len(splits := sorted({shard[1] for shard in shards if shard})) > 1:
        raise ValueError(
            f"{folder} is a TFDS data set with the splits {', '.join(splits)}; choose one with "
            f"tfrio.tfds.load, or with a pattern such as '*-{splits[-1]}.tfrecord*'"
        )
    unlike = list({_NUMBER.sub("0", file.name): file for file in files}.values())
    words = [Counter(map(str.lower, _WORD.findall(file.name))) for file in unlike]
    # A word that all the names have, as in test_data/, tells none of them apart.
    shared = reduce(and_, words)
    training, held_out = None, None
    for file, own in zip(unlike, words, strict=True):
        if any(map(_TRAINING.fullmatch, own - shared)):
            training = training or file
        elif any(map(_HELD_OUT.fullmatch, own - shared)):
            held_out = held_out or file
    if training and held_out:
        raise ValueError(
            f"{folder} holds both training and held-out records ({training} and {held_out}); "
            "choose with a pattern such as '*train*' or a list, or read all with '**'"
        )
